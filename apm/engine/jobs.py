"""Partitioning the runs that the store lacks into jobs, and estimating their resources.

docs/clusters.md has the measurements behind the estimates.
"""

import math
from collections import defaultdict

from apm.config.methods import ResourcesConfig
from apm.engine.job_manifest import JobManifest, JobRequirements
from apm.engine.plan import Job, PendingRuns, Plan, PlannedGroup
from apm.engine.records import RunId
from apm.engine.run_store import RunStore

_TARGET_JOB_CPU_SECONDS = 240  # long enough to outweigh the wait in a queue


def list_pending_runs(plan: Plan, store: RunStore) -> list[PendingRuns]:
    """Order the runs: each method's cheapest first, so that errors show early; then by cost."""
    records = store.read_records({group.key for group in plan.run_groups})
    pending = []
    scheduled_ids: set[RunId] = set()  # Two variants can have the same runs.
    for index, planned in enumerate(plan.groups):
        group = planned.group
        if group is None or planned.failure or not planned.is_fitted:
            continue
        run_ids = [RunId(group.key, repetition) for repetition in range(planned.repetition_count)]
        run_ids = [
            run_id
            for run_id in run_ids
            if run_id not in scheduled_ids and group.requires_fit(records.get(run_id))
        ]
        scheduled_ids.update(run_ids)
        if run_ids:
            pending.append(PendingRuns(index, [run_id.repetition for run_id in run_ids]))

    def get_sort_key(runs: PendingRuns) -> tuple[float, str]:
        # A data set's methods stay adjacent, since a worker holds one table at a time.
        planned = plan.groups[runs.group_index]
        return -_estimate_element_count(planned), planned.dataset.name

    pending.sort(key=get_sort_key)
    cheapest = {plan.groups[runs.group_index].method.names: runs for runs in pending}
    first_runs = [
        PendingRuns(runs.group_index, [runs.repetitions.pop(0)]) for runs in cheapest.values()
    ]
    return first_runs + [runs for runs in pending if runs.repetitions]


def partition_runs(
    plan: Plan, pending: list[PendingRuns], max_job_count: int, runs_per_job: int
) -> list[Job]:
    """Return the jobs. Unless there can be only one, each job's runs request the same resources."""
    partitions: dict[ResourcesConfig | None, list[PendingRuns]] = defaultdict(list)
    for runs in pending:
        resources = plan.groups[runs.group_index].method.resources
        partitions[resources if max_job_count > 1 else None].append(runs)
    return [
        job
        for partition in partitions.values()
        for job in _partition_by_cost(plan, partition, max_job_count, runs_per_job)
    ]


def _partition_by_cost(
    plan: Plan, pending: list[PendingRuns], max_job_count: int, runs_per_job: int
) -> list[Job]:
    """Return jobs of about equal cost. The order is kept, since neighbors need similar memory."""
    total_seconds = _sum_cpu_seconds(plan, pending)
    required_count = max(
        total_seconds / _TARGET_JOB_CPU_SECONDS, _count_runs(pending) / runs_per_job
    )
    job_count = min(max_job_count, math.ceil(required_count))
    jobs: dict[int, dict[int, PendingRuns]] = {}
    elapsed_seconds = 0.0
    for position, (group_index, repetitions) in enumerate(pending):
        for repetition in repetitions:
            job = jobs.setdefault(int(elapsed_seconds / total_seconds * job_count), {})
            job.setdefault(position, PendingRuns(group_index, [])).repetitions.append(repetition)
            elapsed_seconds += estimate_cpu_seconds(plan.groups[group_index])
    return [list(job.values()) for job in jobs.values()]


def make_manifest(plan: Plan) -> JobManifest:
    repetition_counts: dict[str, int] = {}
    for group in plan.run_groups:
        previous_count = repetition_counts.get(group.key, 0)
        repetition_counts[group.key] = max(group.repetition_count, previous_count)
    requirements = [_get_requirements(plan, job) for job in plan.jobs]
    table_paths = [dataset.table_path for dataset in plan.datasets if dataset.table_path]
    return JobManifest(requirements, repetition_counts, table_paths)


def _get_requirements(plan: Plan, job: Job) -> JobRequirements:
    planned_groups = [plan.groups[runs.group_index] for runs in job]
    groups = [planned.group for planned in planned_groups if planned.group]
    return JobRequirements(
        _count_runs(job),
        _sum_cpu_seconds(plan, job),
        max(item.method.resources.memory_mb or estimate_memory_mb(item) for item in planned_groups),
        max(group.time_limit or 0 for group in groups),
        max(group.resources.threads for group in groups),
        max(group.resources.gpus or 0 for group in groups),
    )


def estimate_cpu_seconds(planned: PlannedGroup) -> float:
    """Estimate the time of one run."""
    assert planned.group is not None
    fit_count = max(planned.group.fold_count - 1, 1)  # A fold has fewer rows than the split.
    fit_seconds = (0.003 + 2e-6 * _estimate_element_count(planned)) * planned.method.relative_cost
    return fit_count * fit_seconds


def estimate_memory_mb(planned: PlannedGroup) -> float:
    """Estimate the memory of a worker that executes one run, and may first compile kernels."""
    split_plan = planned.split_plan
    assert split_plan is not None
    row_count = split_plan.train_row_count + split_plan.test_row_count
    row_bytes = 600 + 48 * planned.dataset.feature_count
    return 700 + (4000 * split_plan.train_row_count + row_count * row_bytes) / 1e6


def _estimate_element_count(planned: PlannedGroup) -> float:
    """Return rows times features, where a test row costs a quarter of a training row."""
    split_plan = planned.split_plan
    assert split_plan is not None
    weighted_row_count = split_plan.train_row_count + split_plan.test_row_count / 4
    return weighted_row_count * planned.dataset.feature_count


def _count_runs(pending: list[PendingRuns]) -> int:
    return sum(len(runs.repetitions) for runs in pending)


def _sum_cpu_seconds(plan: Plan, pending: list[PendingRuns]) -> float:
    return sum(
        len(runs.repetitions) * estimate_cpu_seconds(plan.groups[runs.group_index])
        for runs in pending
    )
