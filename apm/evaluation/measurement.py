"""Measuring a run's time and memory."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apm.utils.duration import Duration
from apm.utils.processes import list_descendants


class Timer:
    """Measures wall time, and the CPU time of this process with its threads and descendants."""

    def __init__(self) -> None:
        self._start = _read_clocks()

    def restart(self) -> Duration:
        """Return the time since the timer was created or last restarted."""
        previous = self._start
        self._start = _read_clocks()
        return Duration(
            self._start.cpu_seconds - previous.cpu_seconds,
            self._start.wall_seconds - previous.wall_seconds,
        )


def reset_peak_memory() -> None:
    """Only Linux can do this. Elsewhere, the peak is that of the process's whole life."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_bytes(b"5")


def read_peak_memory_mb() -> float:
    """Return the peak resident memory of this process."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_bytes()
        return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # macOS counts bytes.


def _read_clocks() -> Duration:
    # Running descendants include joblib's idle workers, and a fork server's ended children.
    descendant_seconds = 0.0
    for process in list_descendants():
        with suppress(psutil.Error):
            descendant_seconds += sum(process.cpu_times()[:4])
    times = os.times()
    descendant_seconds += times.children_user + times.children_system
    return Duration(time.process_time() + descendant_seconds, time.perf_counter())
