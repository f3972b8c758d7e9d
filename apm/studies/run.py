"""Running a study from Python."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from joblib import effective_n_jobs

from apm.config.model import validate_config
from apm.config.studies import StudyConfig
from apm.datasets.metadata import ColumnRole
from apm.engine.job_log import log_job
from apm.errors import UserError
from apm.report.leaks import format_leak_warnings
from apm.studies.benchmark.definition import BenchmarkStudy
from apm.studies.config import Config, check_study_config, load_config, replace_entries
from apm.studies.driver import StudyDriver, StudyOutcome
from apm.studies.private_workspace import make_private_workspace, open_private_workspace
from apm.studies.publishing import OverwriteGuard
from apm.studies.python_arguments import (
    InMemoryTable,
    convert_datasets,
    convert_methods,
    convert_value,
)
from apm.studies.results import StudyResults
from apm.studies.results_index import INDEX_FILE
from apm.utils.messages import suggest_name
from apm.utils.workspace import Workspace


def run_study(
    datasets: Mapping[str, Any] | Sequence[Any],
    methods: Mapping[str, Any] | Sequence[Any],
    *,
    output_directory: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    report: bool = True,
    **settings: Any,
) -> StudyResults:
    """Fit each method on the same splits of each data set, and return the scores.

    Runs are stored in `output_directory`, so another call fits only what is new or has changed.

    Parameters
    ----------
    datasets : dict or list
        By name: a pair `(X, y)`, a path, a built-in data set's name, or a config entry. An entry
        can have `data`, a DataFrame or a pair, instead of `file`. A list is as in a config.
    methods : dict or list
        By name: an estimator instance or class, a built-in method's name, an import path, or a
        config entry, whose values may be objects. Classes may be defined in a notebook or script.
    output_directory : str or path, default=None
        Where to write the results. By default the scores and predictions are in a temporary
        directory, which is deleted with the returned object, and there is no report.
    n_jobs : int, default=-1
        The number of runs at a time, each on one core. -1 means all cores.
    report : bool, default=True
        Whether to write the tables, the figures and `report.html`, besides the scores.
    **settings
        The other keys of a study, such as `splits`, `metrics` and `task`, and top-level keys
        of the config, such as `seed`, `mirror` and `dask`.

    Returns
    -------
    StudyResults

    Raises
    ------
    UserError
        If an argument is invalid, or if no run succeeded. Other failed runs are in `failures`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from apm import run_study
    >>> results = run_study(
    ...     datasets={"iris": load_iris(return_X_y=True, as_frame=True)},
    ...     methods={"bayes": GaussianNB(), "forest": "forest"},
    ...     splits={"kind": "k-fold", "folds": 5},
    ... )
    >>> results.scores.groupby("method").size().to_dict()
    {'bayes': 5, 'forest': 5}
    """
    core_count = effective_n_jobs(n_jobs)
    if output_directory is not None:
        directory = Path(output_directory).expanduser()
        return _run_in_directory(datasets, methods, settings, directory, core_count, report)

    temporary_directory = Path(tempfile.mkdtemp(prefix="apm-"))
    try:
        results = _run_in_directory(
            datasets, methods, settings, temporary_directory / "study", core_count, report=False
        )
    except BaseException:
        shutil.rmtree(temporary_directory, ignore_errors=True)
        raise
    weakref.finalize(results, shutil.rmtree, temporary_directory, ignore_errors=True)
    return results


def _run_in_directory(
    datasets: Any,
    methods: Any,
    settings: Mapping[str, Any],
    directory: Path,
    core_count: int,
    report: bool,
) -> StudyResults:
    workspace = make_private_workspace(directory)
    study, tables = _define_study(datasets, methods, settings, directory.resolve().name, workspace)
    input_paths = [path for source in study.spec.sources for path in source.list_files()]
    guard = OverwriteGuard(directory, INDEX_FILE, input_paths, "output_directory")
    guard.check(study.list_outputs().list_all_files())

    log_path = workspace.logs_directory / "study.log"
    with open_private_workspace(workspace), log_job(log_path):
        for table in tables:
            table.write()
        driver = StudyDriver(workspace, study, log_path=log_path)
        outcome = driver.run(directory, core_count, include_report=report, guard=guard)
        for notice in _list_data_notices(outcome):
            driver.notify(notice)
    if outcome.error_message:
        raise UserError(outcome.error_message)
    return StudyResults(directory)


def _define_study(
    datasets: Any, methods: Any, settings: Mapping[str, Any], name: str, workspace: Workspace
) -> tuple[BenchmarkStudy, list[InMemoryTable]]:
    raw_section: dict[str, object] = {}
    overrides: dict[str, object] = {}
    for key, value in settings.items():
        if key in StudyConfig.model_fields:
            raw_section[key] = convert_value(list(value) if isinstance(value, tuple) else value)
        elif key in Config.model_fields:
            overrides[key] = convert_value(str(value) if isinstance(value, PathLike) else value)
        else:
            hint = suggest_name(key, [*StudyConfig.model_fields, *Config.model_fields])
            raise UserError(f"run_study has no argument {key!r}. {hint}")

    config = load_config(overrides)
    raw_section["methods"], method_entries = convert_methods(methods, config.methods)
    config = replace_entries(config, "methods", method_entries)
    raw_section["datasets"], tables = convert_datasets(
        datasets, config.datasets, settings.get("target"), workspace.tables_directory
    )
    section = validate_config(StudyConfig.model_validate, raw_section)
    check_study_config(config, section, prefix="")
    return BenchmarkStudy(config, name, section, prefix=""), tables


def _list_data_notices(outcome: StudyOutcome) -> list[str]:
    """Return the reader's decisions that affect the scores. The caller may not open the report."""
    notices: list[str] = []
    for name, metadata in outcome.metadata.items():
        notices.extend(
            f"{name}: {text}" for text in format_leak_warnings(metadata, as_options=False)
        )
        notices.extend(
            f"{name}: the column {column.name!r} ({column.type}) is not a feature. See `keep`."
            for column in metadata.columns
            if column.role is ColumnRole.UNUSED
        )
    return notices
