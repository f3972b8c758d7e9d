"""Submitting runs to a Dask cluster in batches, and yielding their results as they complete."""

import math
import pickle
import queue
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from distributed import Client, Future, KilledWorker, get_worker

import apm
from apm.config.methods import DEFAULT_RESOURCES, ResourcesConfig
from apm.engine.dask.capacity import (
    Capacity,
    CapacityPlugin,
    count_concurrent_runs,
    limit_request,
    list_capacities,
    to_dask_resources,
)
from apm.engine.dask.cluster import get_worker_pool
from apm.engine.dask.run_queue import RunQueue, Workload
from apm.engine.records import RunRecord, RunResult, RunStatus
from apm.engine.run_group import RunGroup
from apm.errors import UserError
from apm.utils.hashing import hash_bytes, read_package_sources
from apm.utils.messages import format_count
from apm.utils.paths import PACKAGE_DIRECTORY

type CompletedRun = tuple[RunGroup, int, RunResult]  # with its repetition


def dispatch_runs(
    client: Client, workload: Workload, timeout_seconds: float, notify: Callable[[str], None]
) -> Iterator[CompletedRun]:
    """Yield each run as it completes. `timeout_seconds` is the wait for a worker.

    The tables are sent with the tasks, so workers need no shared file system, and any worker can
    replace a lost one.
    """
    _wait_for_workers(client, timeout_seconds)
    for address, worker_version in client.run(get_source_version, on_error="return").items():
        check_version(f"The worker at {address}", worker_version, get_source_version())
    has_requests = any(group.resources != DEFAULT_RESOURCES for group, _ in workload)
    if has_requests:
        client.register_plugin(CapacityPlugin())
    capacities = _wait_for_workers(client, timeout_seconds)

    workloads: dict[ResourcesConfig, list[tuple[RunGroup, Sequence[int]]]] = defaultdict(list)
    notices = []
    for group, repetitions in workload:
        resources = limit_request(group.resources, capacities)
        if resources is None:
            result = RunResult(_make_missing_gpu_record(group, capacities))
            yield from ((group, repetition, result) for repetition in repetitions)
            continue
        if resources.threads < group.resources.threads:
            notices.append(
                f"{group.method.config_name} requests {group.resources.threads} threads, and gets "
                f"the {resources.threads} that are available."
            )
        workloads[resources].append((replace(group, resources=resources), repetitions))
    for notice in dict.fromkeys(notices):
        notify(notice)
    yield from _Dispatcher(client, workloads, has_requests).run(timeout_seconds)


class _Dispatcher:
    """Each request has a queue of its own, so that runs that wait for a GPU idle no core."""

    def __init__(
        self, client: Client, workloads: Mapping[ResourcesConfig, Workload], has_requests: bool
    ) -> None:
        self._client = client
        self._has_requests = has_requests
        self._queues = {request: RunQueue(workload) for request, workload in workloads.items()}
        self._completed_futures: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._submitted_batches: dict[Future, tuple[ResourcesConfig, int, list[int]]] = {}
        self._table_futures: dict[Path | None, Future] = {}
        self._remaining_counts = Counter(
            group.table_path
            for workload in workloads.values()
            for group, repetitions in workload
            for _ in repetitions
        )

    def run(self, timeout_seconds: float) -> Iterator[CompletedRun]:
        next_recount_time = 0.0
        while self._submitted_batches or any(self._queues.values()):
            if time.monotonic() > next_recount_time:  # Workers can join and leave.
                capacities = _wait_for_workers(self._client, timeout_seconds)
                next_recount_time = time.monotonic() + 1
            for request in self._queues:
                self._submit_batches(request, capacities)
            try:
                future = self._completed_futures.get(timeout=1)
            except queue.Empty:
                continue
            yield from self._finish_batch(future)

    def _submit_batches(self, request: ResourcesConfig, capacities: list[Capacity]) -> None:
        pending = self._queues[request]
        max_batch_count = max(1, count_concurrent_runs(request, capacities))
        # A second batch waits behind each one, unless that could block other requests' batches.
        if request.threads == 1 and not (request.gpus or request.memory_mb):
            max_batch_count *= 2
        batch_count = sum(item[0] is request for item in self._submitted_batches.values())
        while pending and batch_count < max_batch_count:
            index, batch = pending.pop_batch(max_batch_count)
            group, _ = pending.workload[index]
            future = self._client.submit(
                _execute_batch,
                # Sent as bytes, since Dask would search every field of a dataclass for futures.
                pickle.dumps((group, batch, get_source_version())),
                self._get_table_future(group.table_path),
                pure=False,
                resources=to_dask_resources(request) if self._has_requests else None,
            )
            future.add_done_callback(self._completed_futures.put)
            self._submitted_batches[future] = (request, index, batch)
            batch_count += 1

    def _get_table_future(self, path: Path | None) -> Future | None:
        if path and path not in self._table_futures:
            self._table_futures[path] = self._client.submit(bytes, path.read_bytes(), pure=False)
        return self._table_futures.get(path)

    def _finish_batch(self, future: Future) -> Iterator[CompletedRun]:
        request, index, batch = self._submitted_batches.pop(future)
        pending = self._queues[request]
        group, _ = pending.workload[index]
        results, seconds = _get_batch_results(future)
        pending.record_batch(index, batch, results, seconds)
        for repetition, result in zip(batch, results, strict=False):
            yield group, repetition, result
        self._remaining_counts[group.table_path] -= len(results)
        if not self._remaining_counts[group.table_path]:
            self._table_futures.pop(group.table_path, None)


def _make_missing_gpu_record(group: RunGroup, capacities: list[Capacity]) -> RunRecord:
    return RunRecord(
        RunStatus.ERROR,
        f"It requests {format_count(group.resources.gpus or 0, 'GPU')}, but no worker has more "
        f"than {max(capacity.gpu_count for capacity in capacities)}. GPUs are those in "
        "CUDA_VISIBLE_DEVICES, or else those that nvidia-smi lists.",
    )


@cache
def get_source_version() -> str:
    """Return apm's version with a hash of its source, since edits do not change the number."""
    return f"{apm.__version__} (source {hash_bytes(read_package_sources(PACKAGE_DIRECTORY))})"


def check_version(worker_name: str, worker_version: object, local_version: str) -> None:
    """`worker_version` is an exception if the worker could not report it."""
    if worker_version == local_version:
        return
    if isinstance(worker_version, str):
        installed = f"apm {worker_version}"
    else:
        installed = f"no usable apm ({worker_version})"
    raise UserError(
        f"{worker_name} has {installed}, but this run has {local_version}. Install the same on "
        "both."
    )


def _execute_batch(request: bytes, table_bytes: bytes | None) -> bytes:
    """The Dask task. It returns the pickled results, and the seconds that they took."""
    group, repetitions, driver_version = pickle.loads(request)
    check_version("A worker that joined late", get_source_version(), driver_version)
    start_time = time.perf_counter()
    results = get_worker_pool(get_worker()).execute_batch(group, repetitions, table_bytes)
    return pickle.dumps((results, time.perf_counter() - start_time))


def _get_batch_results(future: Future) -> tuple[list[RunResult], float]:
    try:
        return pickle.loads(future.result())
    except KilledWorker:
        record = RunRecord(RunStatus.CRASHED, "Each Dask worker that ran it was killed.")
        return [RunResult(record)], math.inf


def _wait_for_workers(client: Client, timeout_seconds: float) -> list[Capacity]:
    """Return the workers' capacities, once there is one."""
    try:
        client.wait_for_workers(1, timeout=timeout_seconds)
    except TimeoutError as error:
        raise UserError(
            f"No Dask worker arrived in {timeout_seconds:g} s. Check that workers were started or "
            "have left the queue, and that they can reach the scheduler; or raise "
            "dask.wait_seconds."
        ) from error
    return list_capacities(client) or _wait_for_workers(client, timeout_seconds)
