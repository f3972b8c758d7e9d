"""What a scoring job requests from a cluster's scheduler."""

import math
import re
import subprocess
from contextlib import suppress
from functools import cache

from apm.engine.job_manifest import JobRequirements

_MAX_CLUSTER_THREADS = 8  # few enough to be scheduled on a busy node
_MAX_SHARED_MEMORY_MB = 32_000  # of the runs that a job executes at the same time
_DRIVER_MEMORY_MB = 400


@cache
def get_cluster_thread_limit() -> int:
    """Return the maximum threads for a job. Slurm rejects one that needs more than a node has."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        command = ["sinfo", "--noheader", "--exact", "--format=%c"]
        output = subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
        return min(_MAX_CLUSTER_THREADS, max(map(int, re.findall(r"\d+", output))))
    return _MAX_CLUSTER_THREADS


def count_job_threads(job: JobRequirements) -> int:
    """A job with GPUs executes one run at a time."""
    thread_limit = get_cluster_thread_limit()
    max_run_count = min(
        job.run_count,
        thread_limit // job.threads_per_run,
        int(_MAX_SHARED_MEMORY_MB / job.worker_memory_mb),
    )
    return job.threads_per_run * (1 if job.gpus_per_run else max(1, max_run_count))


def estimate_job_memory_mb(job: JobRequirements, thread_count: int) -> int:
    return _DRIVER_MEMORY_MB + math.ceil(_count_workers(job, thread_count) * job.worker_memory_mb)


def estimate_job_minutes(job: JobRequirements, thread_count: int) -> int:
    """Allow ten times the estimated time, and time for one run to reach its limit."""
    seconds = 10 * job.cpu_seconds / _count_workers(job, thread_count) + job.time_limit
    return 10 + math.ceil(seconds / 60)


def _count_workers(job: JobRequirements, thread_count: int) -> int:
    return max(1, thread_count // job.threads_per_run)
