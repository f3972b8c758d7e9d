"""Executing a job: its runs go to Dask, and each result is stored as it arrives."""

from collections.abc import Callable
from dataclasses import replace

from tqdm import tqdm

from apm.config.execution import DaskConfig
from apm.config.methods import DEFAULT_RESOURCES
from apm.engine.dependencies import compute_imports_id
from apm.engine.jobs import estimate_cpu_seconds, estimate_memory_mb
from apm.engine.plan import Job, Plan, PlannedGroup
from apm.engine.progress import Progress, ProgressWriter
from apm.engine.records import RunId, RunResult
from apm.engine.run_group import RunGroup
from apm.engine.run_store import RunStore, RunWriter
from apm.engine.workers.pool import WorkerPool
from apm.utils.messages import truncate_message
from apm.utils.workspace import Workspace


class JobRunner:
    def __init__(
        self,
        workspace: Workspace,
        pool: WorkerPool,
        progress: ProgressWriter,
        notify: Callable[[str], None],
    ) -> None:
        self._workspace = workspace
        self._store = RunStore(workspace.store_directory)
        self._pool = pool
        self._progress = progress
        self._notify = notify
        self._reported_failures: set[tuple[str, str]] = set()  # method names with statuses

    def execute(
        self, plan: Plan, job: Job, dask_config: DaskConfig, thread_count: int, show_bar: bool
    ) -> None:
        planned_groups = [plan.groups[runs.group_index] for runs in job]
        workload = self._skip_stored_runs(planned_groups, job)
        if not workload:
            return
        if dask_config.is_local:
            self._pool.start(1)
        # Imported only now, so that a worker starts at the same time.
        from distributed.system import MEMORY_LIMIT  # It includes a cgroup's limit.

        from apm.engine.dask.cluster import connect_cluster
        from apm.engine.dask.scheduler import dispatch_runs

        if dask_config.is_local:
            worker_memory_mb = max(map(estimate_memory_mb, planned_groups))
            max_worker_count = max(1, int(MEMORY_LIMIT / 1e6 / worker_memory_mb))
            run_thread_counts = [group.resources.threads for group, _ in workload]
            thread_count = min(thread_count, max(max_worker_count, *run_thread_counts))
            if all(group.resources == DEFAULT_RESOURCES for group, _ in workload):
                self._pool.start(thread_count)
        planned_by_key = {item.group.key: item for item in planned_groups if item.group}
        with (
            self._store.open_writer() as writer,
            connect_cluster(dask_config, thread_count, self._workspace, self._pool) as client,
        ):
            results = tqdm(
                dispatch_runs(client, workload, dask_config.wait_seconds, self._notify),
                total=sum(len(repetitions) for _, repetitions in workload),
                leave=False,
                disable=None if show_bar else True,
            )
            for group, repetition, result in results:
                self._store_result(writer, group, repetition, result)
                self._report_result(planned_by_key[group.key], result)
        self._progress.flush()

    def _skip_stored_runs(
        self, planned_groups: list[PlannedGroup], job: Job
    ) -> list[tuple[RunGroup, list[int]]]:
        """Another study, or an earlier try of this job, may have stored runs since planning."""
        records = self._store.read_records(
            {item.group.key for item in planned_groups if item.group}
        )
        workload = []
        for planned, runs in zip(planned_groups, job, strict=True):
            group = planned.group
            assert group is not None
            repetitions = [
                repetition
                for repetition in runs.repetitions
                if group.requires_fit(records.get(RunId(group.key, repetition)))
            ]
            if repetitions:
                workload.append((group, repetitions))
            skipped_count = len(runs.repetitions) - len(repetitions)
            skipped_seconds = skipped_count * estimate_cpu_seconds(planned)
            self._progress.add(Progress(skipped_count, 0, skipped_seconds))
        return workload

    def _store_result(
        self, writer: RunWriter, group: RunGroup, repetition: int, result: RunResult
    ) -> None:
        for path in result.hidden_imports:
            self._store.record_hidden_import(compute_imports_id(group.method), path)
        record = replace(
            result.record, time_limit=group.time_limit, predictions_mb=group.predictions_mb
        )
        writer.add(RunId(group.key, repetition), record, result.payload)

    def _report_result(self, planned: PlannedGroup, result: RunResult) -> None:
        """Count the run, and report a method's first failure of each status."""
        record = result.record
        self._progress.add(Progress(1, int(not record.is_ok), estimate_cpu_seconds(planned)))
        method_name = planned.method.config_name
        if not record.is_ok and (method_name, record.status) not in self._reported_failures:
            self._reported_failures.add((method_name, record.status))
            message = truncate_message(str(record.error_message))
            self._notify(f"{method_name} failed on {planned.dataset.name}: {message}")
