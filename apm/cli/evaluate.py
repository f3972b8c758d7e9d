"""`apm evaluate`: run a study on a user's table, and print its verdict."""

import gc
import os
from argparse import Namespace

from apm.cli.config_overrides import format_fit_command, get_file_source, make_evaluate_config
from apm.cli.messages import describe_table, print_notices
from apm.datasets.sources import DownloadOptions
from apm.engine.build_directory import BuildDirectory
from apm.engine.job_log import log_job
from apm.errors import UserError
from apm.io.result_tables import read_csv
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.config import Config
from apm.studies.driver import StudyDriver, StudyOutcome
from apm.studies.evaluate.definition import EvaluateStudy
from apm.studies.evaluate.large_tables import (
    limit_repetition_count,
    list_baseline_notes,
    select_fast_baseline,
)
from apm.studies.evaluate.scoring import SCORINGS, Scoring
from apm.studies.evaluate.thresholds import check_positive_class
from apm.studies.private_workspace import make_private_workspace, open_private_workspace
from apm.studies.publishing import OverwriteGuard
from apm.studies.study import PAGE_FILE
from apm.utils.messages import replace_control_characters

_VERDICT_FILE = "verdict.txt"


def run_command(options: Namespace) -> None:
    config = make_evaluate_config(options)
    source = get_file_source(config)
    workspace = make_private_workspace(options.out)
    # The file is read first, so that an error in it ends the command before any output.
    table = source.read(DownloadOptions(workspace.downloads_directory))
    metadata = table.metadata
    assert metadata is not None
    if config.evaluate.positive_class is not None:
        check_positive_class(config.evaluate.positive_class, table.class_names)
    if not options.repetitions:
        config = limit_repetition_count(config, metadata.row_count)
    config = select_fast_baseline(config, metadata)
    study = EvaluateStudy(config, "evaluate")
    input_paths = [path for item in study.spec.sources for path in item.list_files()]
    guard = OverwriteGuard(options.out, _VERDICT_FILE, input_paths, "--out")
    guard.check(study.list_outputs().list_all_files())
    print_notices(
        *describe_table(metadata),
        f"Running {config.evaluate.repetitions} repetitions of each method.",
        *list_baseline_notes(config, metadata),
        "",
    )

    gc.freeze()  # Garbage collections then skip all that was imported.
    log_path = workspace.root / "evaluate.log"
    core_count = options.cores or os.process_cpu_count() or 1
    with open_private_workspace(workspace), log_job(log_path):
        build = BuildDirectory(workspace.builds_directory / study.name / "build")
        driver = StudyDriver(workspace, study, build, log_path=log_path)
        outcome = driver.run(options.out, core_count, guard=guard, tables={repr(source): table})
    if outcome.error_message:
        raise UserError(outcome.error_message)
    _print_results(options, config, outcome, SCORINGS[table.task])


def _print_results(
    options: Namespace, config: Config, outcome: StudyOutcome, scoring: Scoring
) -> None:
    print((options.out / _VERDICT_FILE).read_text(encoding="utf-8"))
    if outcome.failure_summary:
        print(f"{outcome.failure_summary}\n")
    print(f"Report: {options.out / PAGE_FILE}")
    summary = read_csv(options.out / "summary.csv")
    if (
        summary["against_guessing"]
        .isin([ComparisonOutcome.BETTER, ComparisonOutcome.CANNOT_TELL])
        .any()
    ):
        command = format_fit_command(options, summary["method"].iloc[0], config)
        print(f"\nTo fit the method with the lowest {scoring.primary_title} on all rows:")
        print(replace_control_characters(command))
