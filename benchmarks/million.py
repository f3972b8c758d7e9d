"""`apm evaluate` with default settings on a million rows."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.data import generate_data
from benchmarks.timing import APM_COMMAND, print_table

ROW_COUNT = 1_000_000
COLUMN_COUNT = 20
CORE_COUNT = 2


def run(_: object) -> None:
    with tempfile.TemporaryDirectory() as directory:
        X, y = generate_data(ROW_COUNT, COLUMN_COUNT)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(
            Path(directory, "table.csv"), index=False
        )
        options = ["--target", "y", "--out", "out", "--cores", str(CORE_COUNT)]
        start_time = time.perf_counter()
        process = psutil.Popen([*APM_COMMAND, "evaluate", "table.csv", *options], cwd=directory)
        peak_bytes = _monitor_peak_memory(process)
    if process.returncode:
        raise RuntimeError(f"apm evaluate exited with status {process.returncode}.")
    minutes = (time.perf_counter() - start_time) / 60
    rows = [["Minutes", minutes], ["Peak memory, GiB", peak_bytes / 2**30]]
    print_table(f"apm evaluate on {ROW_COUNT:,} x {COLUMN_COUNT}", ["What", "Measured"], rows)


def _monitor_peak_memory(process: psutil.Popen) -> int:
    """Wait for `process`, and return the peak resident bytes of it and its descendants."""
    peak_bytes = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
        time.sleep(0.2)
    return peak_bytes
