"""One line on standard error that shows the progress of some builds."""

import math
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from apm.engine.build_directory import BuildDirectory
from apm.engine.progress import BuildProgress, Progress, read_progress, sum_progress

_REFRESH_SECONDS = 0.1
_LINE_INTERVAL_SECONDS = 30  # where there is no terminal to redraw
_BAR_WIDTH = 24


@contextmanager
def show_progress(builds: list[BuildDirectory]) -> Iterator[None]:
    """The caller may append to `builds` while the block runs."""
    bar = _ProgressBar()
    stop_event = threading.Event()

    def refresh_bar() -> None:
        while not stop_event.wait(_REFRESH_SECONDS):
            bar.update(list(filter(None, map(read_progress, builds))))

    thread = threading.Thread(target=refresh_bar, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        bar.close()


class _ProgressBar:
    def __init__(self) -> None:
        # tqdm's own measurement shows nothing on a terminal that reports no size.
        columns, rows = shutil.get_terminal_size()
        self._line = tqdm(bar_format="{desc}", leave=False, disable=None, ncols=columns, nrows=rows)
        self._start_time: float | None = None  # when the first runs were seen to be complete
        self._start_progress = Progress()
        self._next_line_time = 0.0

    def update(self, builds: list[BuildProgress]) -> None:
        completed = sum_progress(build.completed for build in builds)
        total = sum_progress(build.total for build in builds)
        is_executing = completed.run_count < total.run_count
        if not builds:
            text = "Reading the data and checking the methods"
        elif is_executing:
            text = self._format_execution(completed, total)
        else:
            text = "Writing the report"
        if not self._line.disable:
            self._line.set_description_str(text)
        elif is_executing and time.monotonic() > self._next_line_time:
            self._next_line_time = time.monotonic() + _LINE_INTERVAL_SECONDS
            tqdm.write(text, sys.stderr)

    def close(self) -> None:
        self._line.close()

    def _format_execution(self, completed: Progress, total: Progress) -> str:
        parts = [f"{completed.run_count:,} of {total.run_count:,} new runs"]
        if completed.failure_count:
            parts.append(f"{completed.failure_count:,} failed")
        remaining_seconds = self._estimate_remaining_seconds(completed, total)
        if remaining_seconds is not None:
            parts.append(f"about {tqdm.format_interval(math.ceil(remaining_seconds))} left")
        if self._line.disable:
            return ", ".join(parts)
        filled_width = int(_BAR_WIDTH * completed.estimated_seconds / total.estimated_seconds)
        return f"[{'#' * filled_width:-<{_BAR_WIDTH}}] {', '.join(parts)}"

    def _estimate_remaining_seconds(self, completed: Progress, total: Progress) -> float | None:
        if self._start_time is None:
            if completed.run_count:
                self._start_time = time.monotonic()
                self._start_progress = completed
            return None
        elapsed_seconds = time.monotonic() - self._start_time
        measured_work = completed.estimated_seconds - self._start_progress.estimated_seconds
        fraction = completed.estimated_seconds / total.estimated_seconds
        if not measured_work or (fraction <= 0.05 and elapsed_seconds <= 20):
            return None  # The first few runs give an unreliable rate.
        remaining_work = total.estimated_seconds - completed.estimated_seconds
        return elapsed_seconds / measured_work * remaining_work
