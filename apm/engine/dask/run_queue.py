"""The order and the size of the batches in which runs are submitted."""

import heapq
import math
from collections.abc import Sequence

from apm.engine.records import RunResult, RunStatus
from apm.engine.run_group import BATCH_SECONDS, RunGroup

# Groups in order of priority, each with the repetitions to run.
type Workload = Sequence[tuple[RunGroup, Sequence[int]]]

_MAX_BATCH_SIZE = 500


class RunQueue:
    """The runs that have not been submitted. A method that has timed out goes last."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self._repetitions = {index: list(runs) for index, (_, runs) in enumerate(workload)}
        self._heap = [(False, index) for index in self._repetitions]  # (is deferred, group index)
        self._run_seconds: dict[tuple[str, ...], float] = {}  # the latest, by method names
        self._timed_out_methods: set[tuple[str, ...]] = set()

    def __bool__(self) -> bool:
        return bool(self._repetitions)

    def pop_batch(self, max_batch_count: int) -> tuple[int, list[int]]:
        """Return a group's index in the workload, and some of its repetitions."""
        while True:
            is_deferred, index = heapq.heappop(self._heap)
            group, all_repetitions = self.workload[index]
            if is_deferred or group.method.names not in self._timed_out_methods:
                break
            heapq.heappush(self._heap, (True, index))
        runs_per_interval = BATCH_SECONDS / self._run_seconds.get(group.method.names, math.inf)
        size = math.ceil(max(len(all_repetitions) / max_batch_count, runs_per_interval))
        size = min(size, _MAX_BATCH_SIZE)
        repetitions = self._repetitions.pop(index)
        self._push(index, repetitions[size:])
        return index, repetitions[:size]

    def record_batch(
        self, index: int, batch: list[int], results: list[RunResult], seconds: float
    ) -> None:
        """Update the method's speed, and queue again the runs that the batch did not reach."""
        method_names = self.workload[index][0].method.names
        self._run_seconds[method_names] = seconds / len(results)
        if any(result.record.status is RunStatus.TIMEOUT for result in results):
            self._timed_out_methods.add(method_names)
        self._push(index, batch[len(results) :])

    def _push(self, index: int, repetitions: list[int]) -> None:
        if repetitions:
            if index not in self._repetitions:
                heapq.heappush(self._heap, (False, index))
            self._repetitions[index] = repetitions + self._repetitions.get(index, [])
