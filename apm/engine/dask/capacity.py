"""The threads, GPUs and memory of a cluster's workers, as Dask's resources."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from distributed import Client, Worker, WorkerPlugin
from distributed.system import MEMORY_LIMIT

from apm.config.methods import ResourcesConfig
from apm.engine.dask.cluster import get_worker_pool

_RESOURCE_NAMES = ("apm-threads", "apm-gpus", "apm-memory-mb")  # of `Capacity`, in order


class Capacity(NamedTuple):
    """What one worker has."""

    thread_count: int
    gpu_count: int
    memory_mb: float


class CapacityPlugin(WorkerPlugin):
    """Declares each worker's resources, also if it joins later."""

    name = "apm-capacity"

    async def setup(self, worker: Worker) -> None:
        memory_bytes = worker.memory_manager.memory_limit or MEMORY_LIMIT
        gpu_count = len(get_worker_pool(worker).gpu_ids)
        capacity = Capacity(worker.state.nthreads, gpu_count, memory_bytes // 10**6)
        await worker.set_resources(**dict(zip(_RESOURCE_NAMES, capacity, strict=True)))


def list_capacities(client: Client) -> list[Capacity]:
    """Without `CapacityPlugin`, a worker has no GPU and unlimited memory."""
    _, gpus_name, memory_name = _RESOURCE_NAMES
    return [
        Capacity(
            worker["nthreads"],
            int(worker["resources"].get(gpus_name, 0)),
            worker["resources"].get(memory_name, math.inf),
        )
        for worker in client.scheduler_info(n_workers=-1)["workers"].values()
    ]


def to_dask_resources(request: ResourcesConfig) -> dict[str, int]:
    amounts = zip(_RESOURCE_NAMES, _list_amounts(request), strict=True)
    return {name: amount for name, amount in amounts if amount}


def count_concurrent_runs(request: ResourcesConfig, capacities: Sequence[Capacity]) -> int:
    amounts = _list_amounts(request)
    return sum(
        int(min(total / amount for total, amount in zip(capacity, amounts, strict=True) if amount))
        for capacity in capacities
    )


def limit_request(
    request: ResourcesConfig, capacities: Sequence[Capacity]
) -> ResourcesConfig | None:
    """Reduce the threads and memory to what some worker has. Return None if it lacks the GPUs."""
    if count_concurrent_runs(request, capacities):
        return request
    candidates = [item for item in capacities if item.gpu_count >= (request.gpus or 0)]
    if not candidates:
        return None
    largest = max(candidates)
    memory_mb = request.memory_mb and int(min(request.memory_mb, largest.memory_mb))
    threads = min(request.threads, largest.thread_count)
    return request.model_copy(update={"threads": threads, "memory_mb": memory_mb})


def _list_amounts(request: ResourcesConfig) -> list[int]:
    return [request.threads, request.gpus or 0, request.memory_mb or 0]
