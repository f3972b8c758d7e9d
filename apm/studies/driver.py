"""The three steps of every study: plan, execute and report.

Snakemake calls each step as a job of its own. `StudyDriver.run` calls all three in one process.
Each step imports what it needs, so that worker processes start during those imports.
"""

import logging
import pickle
import shutil
import sys
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from tqdm import tqdm

from apm.datasets.metadata import DatasetMetadata
from apm.datasets.sources import DownloadOptions
from apm.engine.build_directory import BuildDirectory
from apm.engine.job_manifest import JobRequirements
from apm.engine.progress import ProgressWriter
from apm.engine.progress_bar import show_progress
from apm.engine.records import RunStatus
from apm.engine.run_store import RunStore
from apm.engine.workers.pool import WorkerPool
from apm.studies.publishing import OverwriteGuard, publish_results
from apm.studies.results_index import STORE_DIRECTORY
from apm.studies.study import PAGE_FILE, Study
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.workspace import Workspace

if TYPE_CHECKING:
    from apm.datasets.table import Table
    from apm.engine.plan import Plan

logger = logging.getLogger(__name__)


class StudyOutcome(NamedTuple):
    metadata: Mapping[str, DatasetMetadata]
    failure_summary: str | None
    error_message: str | None  # why the study as a whole has failed


class StudyDriver:
    """`log_path` receives the workers' output. `notice_prefix` starts each line on stderr."""

    def __init__(
        self,
        workspace: Workspace,
        study: Study,
        build: BuildDirectory | None = None,
        *,
        log_path: Path | None = None,
        notice_prefix: str = "",
    ) -> None:
        self.study = study
        self.build = build or study.resolve_build(workspace)
        self._workspace = workspace
        self._store = RunStore(workspace.store_directory)
        self._pool = workspace.register(WorkerPool(workspace.module_directory, log_path))
        self._notice_prefix = notice_prefix

    @classmethod
    def from_build(
        cls, workspace: Workspace, build: BuildDirectory, log_path: Path, notice_prefix: str
    ) -> Self:
        """Continue a study that another process has planned."""
        study = pickle.loads(build.study_path.read_bytes())
        return cls(workspace, study, build, log_path=log_path, notice_prefix=notice_prefix)

    def run(
        self,
        output_directory: Path,
        core_count: int,
        *,
        include_report: bool = True,
        guard: OverwriteGuard | None = None,
        tables: Mapping[str, Table] = {},
    ) -> StudyOutcome:
        """Take all steps in this process, and show their progress.

        `tables` are those that the caller has already read, by the `repr` of their source.
        """
        shutil.rmtree(self.build.path, ignore_errors=True)
        with show_progress([self.build]):
            jobs = self.plan(core_count, prestart_count=core_count, tables=tables)
            for job_index, job in enumerate(jobs):
                thread_count = min(core_count, job.max_thread_count)
                self._notify_duration(job, thread_count)
                self.execute(job_index, thread_count)
            return self.report(
                output_directory, core_count, include_report=include_report, guard=guard
            )

    def plan(
        self,
        core_count: int,
        max_job_count: int = 1,
        *,
        prestart_count: int = 1,
        tables: Mapping[str, Table] = {},
    ) -> list[JobRequirements]:
        """Read the data, and partition the runs that the store lacks into jobs."""
        spec = self.study.spec
        config = self.study.config
        expected_run_count = sum(
            len(experiment.sources) * len(experiment.methods) * (experiment.splits.repeats or 2)
            for experiment in spec.experiments
        )
        self._pool.start(min(prestart_count, expected_run_count) if config.dask.is_local else 1)
        from apm.engine.jobs import list_pending_runs, make_manifest, partition_runs
        from apm.engine.planner import Planner

        self.build.remove_other_builds(self._workspace)
        planner = Planner(spec, self._workspace, self._pool, self.notify)
        options = DownloadOptions(self._workspace.downloads_directory, config.mirror)
        plan = planner.make_plan(options, core_count, tables)
        self.study.check_plan(plan)
        pending = list_pending_runs(plan, self._store)
        plan.jobs = partition_runs(plan, pending, max_job_count, config.runs_per_job)

        manifest = make_manifest(plan)
        self.build.path.mkdir(parents=True, exist_ok=True)
        self.build.study_path.write_bytes(pickle.dumps(self.study))
        self.build.plan_path.write_bytes(pickle.dumps(plan))
        manifest.write(self.build.jobs_path)
        return manifest.jobs

    def execute(self, job_index: int, thread_count: int, *, show_bar: bool = False) -> None:
        """Fit one job's runs, and add them to the store."""
        from apm.engine.job_runner import JobRunner

        plan = self.read_plan()
        progress = ProgressWriter(self.build, job_index)
        runner = JobRunner(self._workspace, self._pool, progress, self.notify)
        runner.execute(plan, plan.jobs[job_index], self.study.config.dask, thread_count, show_bar)

    def report(
        self,
        output_directory: Path,
        core_count: int = 1,
        *,
        include_report: bool = True,
        guard: OverwriteGuard | None = None,
    ) -> StudyOutcome:
        """Compute the ensembles. Write the scores and, if `include_report`, the report.

        With a `guard`, a study that has failed leaves `output_directory` unchanged.
        """
        spec = self.study.spec
        has_user_metric = any(metric.function for metric in spec.list_metrics())
        if has_user_metric or any(source.list_references() for source in spec.sources):
            self._pool.start(1)
        from apm.engine.failure_table import LEFT_OUT_STATUS
        from apm.engine.record_collection import RecordCollector
        from apm.studies.reporting import ResultWriter
        from apm.studies.results_store import export_runs
        from apm.studies.score_files import write_parquet_files

        self.build.checksums_path.unlink(missing_ok=True)
        staging_directory = self.build.path / "report"
        shutil.rmtree(staging_directory, ignore_errors=True)
        plan = self.read_plan()
        records = RecordCollector(spec, plan, self._store, self._pool).collect(core_count)
        writer = ResultWriter(self.study, plan, records, self._store, self._pool, staging_directory)
        writer.write_scores()
        summary = writer.write_report() if include_report else None
        if self.study.is_builtin:
            scores_directory = self._workspace.results_directory / "scores" / self.study.name
            (task,) = plan.tasks
            write_parquet_files(writer.scores, task, scores_directory)
        outcome = StudyOutcome(
            writer.metadata, writer.format_failures(), writer.get_error_message()
        )
        if outcome.error_message and guard is not None:
            return outcome
        results_store = RunStore(staging_directory / STORE_DIRECTORY)
        export_runs(records, self._store, results_store, spec.predictions_mb, self.notify)
        publish_results(plan, staging_directory, output_directory, guard)

        paragraphs = [summary, outcome.failure_summary, f"Report: {output_directory / PAGE_FILE}"]
        self.build.summary_path.write_text("\n\n".join(filter(None, paragraphs)) + "\n", "utf-8")
        self.build.error_path.write_text(outcome.error_message or "", "utf-8")
        # Any other failure is worth retrying, but a timeout would only happen again.
        is_final = writer.failures["status"].isin([RunStatus.TIMEOUT, LEFT_OUT_STATUS])
        if include_report and is_final.all():
            all_records = chain.from_iterable(records.values())
            self.build.mark_complete(self._store.list_prediction_files(all_records))
        return outcome

    def read_plan(self) -> Plan:
        return pickle.loads(self.build.plan_path.read_bytes())

    def notify(self, message: str) -> None:
        """Log one line, and print it above any progress bar."""
        logger.info(message)
        tqdm.write(self._notice_prefix + replace_control_characters(message), sys.stderr)

    def _notify_duration(self, job: JobRequirements, thread_count: int) -> None:
        max_minutes = round(job.cpu_seconds / thread_count / 60)  # The estimate is an upper bound.
        if max_minutes > 2:
            cores = format_count(thread_count, "core")
            self.notify(f"Expect {max_minutes // 3} to {max_minutes} minutes on {cores}.")
