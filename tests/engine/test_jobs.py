"""Planning a study's runs, and partitioning them into jobs."""

import pytest

from apm.engine.jobs import estimate_memory_mb, list_pending_runs, partition_runs
from apm.engine.run_store import RunStore


@pytest.fixture(scope="module")
def plan(module_project):
    """The data set `mine` has 10,000 rows."""
    module_project.user_file.write_text("a,y\n" + "1,u\n2,v\n" * 5000)
    overrides = {"ablation": {"repetitions": 5}, "real": {"run": ["mine", "iris"]}}
    return module_project.make_plan("ablation", **overrides)


def test_large_file_has_fewer_repetitions(plan):
    counts = {planned.dataset.name: planned.repetition_count for planned in plan.groups}
    assert counts == {"synthetic": 2, "mine": 2, "iris": 5}


def test_memory_estimate_includes_compilation(plan):
    assert all(estimate_memory_mb(planned) > 500 for planned in plan.groups)


def test_jobs_cover_each_run_once(plan, tmp_path):
    pending = list_pending_runs(plan, RunStore(tmp_path))
    jobs = partition_runs(plan, pending, max_job_count=4, runs_per_job=1)
    assert len(jobs) > 1
    scheduled = [
        (runs.group_index, repetition)
        for job in jobs
        for runs in job
        for repetition in runs.repetitions
    ]
    assert sorted(scheduled) == [
        (group_index, repetition)
        for group_index, planned in enumerate(plan.groups)
        for repetition in range(planned.repetition_count)
    ]
