"""A thread pool for the serial kernels."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from joblib import effective_n_jobs


def map_in_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    is_long_running: bool = False,
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. `n_jobs` is as in scikit-learn.

    If `is_long_running`, a worker thread is used even for one job, so that the calling thread can
    handle Ctrl-C.
    """
    # joblib.Parallel polls for results every 10 ms, which is longer than many complete fits.
    thread_count = min(effective_n_jobs(n_jobs), len(items)) if len(items) > 1 else 1
    if thread_count == 1 and not is_long_running:
        yield from map(function, items)
        return
    executor = ThreadPoolExecutor(thread_count)
    is_complete = False
    try:
        yield from executor.map(function, items)
        is_complete = True
    finally:
        executor.shutdown(wait=is_complete, cancel_futures=True)
