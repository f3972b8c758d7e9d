"""A run's CPU time, wall time and peak memory."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from apm.evaluation.measurement import Timer, read_peak_memory_mb, reset_peak_memory


def test_timer_includes_threads():
    def consume_cpu():
        while time.thread_time() < 0.1:
            pass

    timer = Timer()
    thread = threading.Thread(target=consume_cpu)
    thread.start()
    thread.join()
    assert timer.restart().cpu_seconds >= 0.1


@pytest.mark.parametrize("start_method", ["forkserver", "spawn"])
def test_timer_includes_child_processes(start_method):
    timer = Timer()
    with ProcessPoolExecutor(1, multiprocessing.get_context(start_method)) as pool:
        pool.submit(exec, "import time\nwhile time.process_time() < 1: pass").result()
        assert timer.restart().cpu_seconds >= 0.9
        pool.submit(exec, "import time\nwhile time.process_time() < 1.5: pass").result()
    assert timer.restart().cpu_seconds >= 0.4


def test_wall_time_includes_waiting():
    timer = Timer()
    time.sleep(0.2)
    duration = timer.restart()
    assert duration.wall_seconds >= 0.2
    assert duration.cpu_seconds < duration.wall_seconds


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_peak_memory_is_per_run():
    reset_peak_memory()
    initial_mb = read_peak_memory_mb()
    np.ones(200_000_000, np.uint8)
    assert read_peak_memory_mb() == pytest.approx(initial_mb + 200, abs=20)
    reset_peak_memory()
    assert read_peak_memory_mb() < initial_mb + 20
