"""The summary of a plan that Snakemake, the progress display and `apm prune` read."""

import json
from pathlib import Path
from typing import NamedTuple

from apm.utils.atomic_write import write_atomically

# The fields of `JobRequirements`, in order.
_JOB_KEYS = ("runs", "seconds", "megabytes", "time_limit", "threads", "gpus")


class JobRequirements(NamedTuple):
    run_count: int
    cpu_seconds: float
    worker_memory_mb: float
    time_limit: float  # seconds for one run, or 0
    threads_per_run: int = 1
    gpus_per_run: int = 0

    @property
    def max_thread_count(self) -> int:
        """The number of threads that all of its runs together could use."""
        return self.run_count * self.threads_per_run


class JobManifest(NamedTuple):
    jobs: list[JobRequirements]
    repetition_counts: dict[str, int]  # by group key, including the runs that are stored already
    table_paths: list[Path]

    def write(self, path: Path) -> None:
        content = {
            "jobs": [dict(zip(_JOB_KEYS, job, strict=True)) for job in self.jobs],
            "series": self.repetition_counts,
            "tables": list(map(str, self.table_paths)),
        }
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(content), encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> JobManifest:
        content = json.loads(path.read_text(encoding="utf-8"))
        jobs = [
            JobRequirements(*(job[key] for key in _JOB_KEYS if key in job))
            for job in content["jobs"]
        ]
        return cls(jobs, content["series"], list(map(Path, content["tables"])))
