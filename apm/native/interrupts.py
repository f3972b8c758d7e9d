"""Limiting the duration of kernel calls, because Python handles SIGINT only between them."""

from collections.abc import Iterator
from time import perf_counter

_TARGET_SECONDS = 0.1
_INITIAL_RANGE_SIZE = 1024
_MAX_GROWTH_FACTOR = 32


def iter_timed_ranges(n_rows: int) -> Iterator[tuple[int, int]]:
    """Yield consecutive `(begin, end)` ranges that cover `range(n_rows)`.

    Each range is sized to take about `_TARGET_SECONDS`, from the caller's time on the previous one.
    """
    begin = 0
    size = _INITIAL_RANGE_SIZE
    while begin < n_rows:
        start_time = perf_counter()
        end = min(begin + size, n_rows)
        yield begin, end
        elapsed_seconds = perf_counter() - start_time
        growth_factor = _TARGET_SECONDS / max(elapsed_seconds, _TARGET_SECONDS / _MAX_GROWTH_FACTOR)
        begin = end
        size = int(size * growth_factor) + 1
