"""A pool of worker processes, which execute runs and any other call of the user's code."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apm.engine.code_fingerprint import CodeFingerprint
from apm.engine.records import CallResult, RunResult
from apm.engine.workers.devices import Devices, list_gpu_ids
from apm.engine.workers.process import WorkerCrashedError, WorkerProcess, make_failure_record

if TYPE_CHECKING:  # It imports pandas, which should load while the workers start.
    from apm.engine.run_group import RunGroup

_SERVER_MODULE = "apm.engine.workers.isolation"
_MIN_STARTUP_TIMEOUT_SECONDS = 600  # Imports and compilation do not count towards a time limit.


class WorkerPool(AbstractContextManager):
    """Each calling thread gets a process of its own. What they print goes to `log_path`."""

    def __init__(self, module_directory: Path, log_path: Path | None = None) -> None:
        self._module_directory = module_directory
        self._log_path = log_path
        self._workers: list[WorkerProcess] = []
        self._idle_workers: dict[Devices, list[WorkerProcess]] = defaultdict(list)
        self._busy_gpu_ids: set[str] = set()
        self._lock = threading.Lock()

    @cached_property
    def gpu_ids(self) -> list[str]:
        return list_gpu_ids()

    def start(self, worker_count: int) -> None:
        """Start processes in advance, so that their imports overlap with the caller's work."""
        while len(self._workers) < worker_count:
            worker = self._create_worker(Devices())
            worker.start()
            self._idle_workers[Devices()].append(worker)

    def execute_batch(
        self, group: RunGroup, repetitions: Sequence[int], table_bytes: bytes | None
    ) -> list[RunResult]:
        """Return the results of the first repetitions: at least one."""
        results = []
        with (
            self._acquire_gpus(group.resources.gpus) as gpu_ids,
            self._acquire_worker(Devices(group.resources.threads, gpu_ids)) as worker,
        ):
            _restart_if_outdated(worker, group)
            if worker.table_path == group.table_path:
                table_bytes = None
            worker.table_path = group.table_path or worker.table_path
            worker.timeout_seconds = _get_startup_timeout(group.time_limit)
            try:
                for result in worker.call("execute_batch", group, table_bytes, repetitions):
                    worker.timeout_seconds = group.time_limit
                    if result is not None:
                        results.append(result)
            except (WorkerCrashedError, TimeoutError) as error:
                results.append(RunResult(make_failure_record(error)))
        return results[: len(repetitions)]

    def call(
        self,
        function_path: str,
        code: CodeFingerprint,
        *arguments: Any,
        time_limit: float | None = None,
    ) -> CallResult:
        """Call the function at an import path in a worker. `code` is what that function runs."""
        with self._acquire_worker(Devices()) as worker:
            worker.timeout_seconds = _get_startup_timeout(time_limit)
            try:
                (result,) = worker.call("call_function", function_path, code, arguments)
            except (WorkerCrashedError, TimeoutError) as error:
                return CallResult(failure=make_failure_record(error))
        return result

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    def _create_worker(self, devices: Devices) -> WorkerProcess:
        worker = WorkerProcess(_SERVER_MODULE, self._module_directory, self._log_path, devices)
        self._workers.append(worker)
        return worker

    @contextmanager
    def _acquire_worker(self, devices: Devices) -> Iterator[WorkerProcess]:
        with self._lock:
            idle_workers = self._idle_workers[devices]
            worker = idle_workers.pop() if idle_workers else self._create_worker(devices)
        yield worker
        idle_workers.append(worker)  # After an exception it may be busy, and is not reused.

    @contextmanager
    def _acquire_gpus(self, gpu_count: int | None) -> Iterator[tuple[str, ...] | None]:
        """Dask starts a batch only when enough GPUs are free."""
        if not gpu_count:
            yield None if gpu_count is None else ()
            return
        with self._lock:
            gpu_ids = [item for item in self.gpu_ids if item not in self._busy_gpu_ids][:gpu_count]
            assert len(gpu_ids) == gpu_count
            self._busy_gpu_ids.update(gpu_ids)
        try:
            yield tuple(gpu_ids)
        finally:
            self._busy_gpu_ids.difference_update(gpu_ids)


def _restart_if_outdated(worker: WorkerProcess, group: RunGroup) -> None:
    """A remote worker outlives its job, and may have imported code that has since been edited."""
    hashes = {f"module {name}": digest for name, digest in group.code.module_hashes.items()}
    hashes[repr([group.method, group.code.import_paths])] = group.code.digest
    if any(worker.code_hashes.get(name, digest) != digest for name, digest in hashes.items()):
        worker.stop()
    worker.start()
    worker.code_hashes |= hashes


def _get_startup_timeout(time_limit: float | None) -> float | None:
    return None if time_limit is None else max(time_limit, _MIN_STARTUP_TIMEOUT_SECONDS)
