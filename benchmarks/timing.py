"""Timing calls and processes, and printing Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np

APM_COMMAND = [sys.executable, "-m", "apm"]
_TIME_BUDGET_SECONDS = 1.0
_MAX_CALL_COUNT = 200


def time_call(function: Callable[[], Any], min_call_count: int = 1) -> float:
    """Return the minimum wall seconds of as many calls as fit in a second. It does no warm-up."""
    durations: list[float] = []
    while len(durations) < min_call_count or (
        sum(durations) < _TIME_BUDGET_SECONDS and len(durations) < _MAX_CALL_COUNT
    ):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def time_interleaved(functions: Sequence[Callable[[], Any]], round_count: int) -> np.ndarray:
    """Return `seconds[function, round]`. Ratios within a round cancel drift in machine speed."""
    rounds = [[timeit(function, number=1) for function in functions] for _ in range(round_count)]
    return np.transpose(rounds)


def time_process(command: Sequence[str], directory: Path, use_kernel_cache: bool = True) -> float:
    """Return its wall seconds. Unless `use_kernel_cache`, it compiles every kernel that it uses."""
    with tempfile.TemporaryDirectory() as empty_directory:
        environment = dict(os.environ)
        if not use_kernel_cache:
            environment["NUMBA_CACHE_DIR"] = empty_directory
        start_time = time.perf_counter()
        subprocess.run(
            command, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - start_time


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_format_cell, row))} |", flush=True)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "missing" if value is None else str(value)
