"""The progress of a build. Each job updates a small file in the build directory."""

import json
import time
from collections.abc import Iterable
from typing import NamedTuple

from apm.engine.build_directory import BuildDirectory
from apm.engine.job_manifest import JobManifest
from apm.utils.atomic_write import write_atomically

_WRITE_INTERVAL_SECONDS = 0.5


class Progress(NamedTuple):
    run_count: int = 0
    failure_count: int = 0
    estimated_seconds: float = 0.0  # of those runs; it weighs them in the estimate of time left


class BuildProgress(NamedTuple):
    completed: Progress
    total: Progress


def sum_progress(parts: Iterable[Progress]) -> Progress:
    return Progress(*map(sum, zip(*parts, strict=True)))


class ProgressWriter:
    def __init__(self, build: BuildDirectory, job_index: int) -> None:
        self._path = build.path / f"{job_index}.progress"
        self._progress = Progress()
        self._next_write_time = 0.0

    def add(self, increment: Progress) -> None:
        self._progress = sum_progress([self._progress, increment])
        if time.monotonic() > self._next_write_time:
            self.flush()

    def flush(self) -> None:
        with write_atomically(self._path) as temporary_path:
            temporary_path.write_text(json.dumps(self._progress), encoding="utf-8")
        self._next_write_time = time.monotonic() + _WRITE_INTERVAL_SECONDS


def read_progress(build: BuildDirectory) -> BuildProgress | None:
    """Return None until the build has been planned."""
    try:
        jobs = JobManifest.read(build.jobs_path).jobs
        contents = [json.loads(path.read_bytes()) for path in build.path.glob("*.progress")]
    except OSError, ValueError:
        return None
    return BuildProgress(
        sum_progress(Progress(*content) for content in contents),
        sum_progress(Progress(job.run_count, 0, job.cpu_seconds) for job in jobs),
    )
