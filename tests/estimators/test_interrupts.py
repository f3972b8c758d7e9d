"""SIGINT during each long-running kernel, in a subprocess because a failure can be a crash."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from apm import AutoMarketClassifier, ForestClassifier, MarketClassifier, WeightedVoteClassifier
from apm.native.compilation import kernel

MAX_CPU_SECONDS = 2  # User CPU time, unlike wall time, excludes other processes and page faults.


def compute_slow_bet(h, c):
    for _ in range(100):
        h = np.sqrt(h * h + 1e-300)
    return h * (1 - c)


def make_data(row_count, column_count=10):
    rng = np.random.default_rng(0)
    return rng.random((row_count, column_count), np.float32), rng.integers(2, size=row_count)


def fit_alternating_labels(model):
    row_indices = np.arange(2_000_000)
    model.fit(row_indices[:, None], row_indices % 2, groups=row_indices // 10**6)


def iter_scenarios():
    """Yield a fitted model, a call to interrupt, and the name of the function to interrupt in."""
    small_data = make_data(300)
    large_data = make_data(400_000)
    for n_jobs in (None, 2):  # Each split separates one row, so one tree takes minutes.
        forest = ForestClassifier(2, min_samples_split=2, n_jobs=n_jobs).fit(*small_data)
        yield forest, fit_alternating_labels, "build_trees"
    yield (
        ForestClassifier().fit(*small_data),
        lambda model: model.fit(*make_data(200_000, 100)),
        "rank_chunk",
    )
    yield (
        ForestClassifier(20_000).fit(*small_data),
        lambda model: model.fit(*make_data(3000)),
        "build_trees",
    )
    yield (
        AutoMarketClassifier().fit(*small_data),
        lambda model: model.fit(*large_data),
        "build_trees",
    )

    frozen_forest = FrozenEstimator(ForestClassifier(500).fit(*small_data))
    market = MarketClassifier(frozen_forest, epochs=1).fit(*small_data)
    yield market, lambda model: model.fit(*large_data), "route_rows"
    yield market, lambda model: model.partial_fit(*make_data(50_000)), "make_book"
    yield (
        market,
        lambda model: model.predict_proba(np.tile(large_data[0], (5, 1))),
        "compute_prices",
    )
    for n_jobs in (None, 2):
        market = MarketClassifier(
            ForestClassifier(20), betting=compute_slow_bet, epochs=1, n_jobs=n_jobs
        )
        market.fit(*small_data)
        yield market, lambda model: model.partial_fit(*large_data), "train"
        yield market, lambda model: model.predict_proba(large_data[0]), "compute_prices"

    vote = WeightedVoteClassifier([("prior", DummyClassifier())]).fit(*make_data(100_000, 50))
    yield vote, lambda model: model.predict(make_data(400_000, 50)[0]), "_scan_other_leaves"


def send_interrupt(function_name, signal_times):
    """Send SIGINT once a thread is in `function_name`. Append the CPU time to `signal_times`."""

    def get_running_function_names():
        return {frame.f_code.co_name for frame in sys._current_frames().values()}

    while function_name not in get_running_function_names():
        time.sleep(0.002)
    # Wait until some budgets have changed, and until the main thread blocks on its workers: just
    # before that, Python's locks can miss the signal or be left inconsistent by it.
    if function_name == "train" or threading.active_count() > 2:
        time.sleep(0.3)
    signal_times.append(os.times().user)
    os.kill(os.getpid(), signal.SIGINT)


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for model, call_model, function_name in iter_scenarios():
        model.predict_proba(np.zeros((2, model.n_features_in_)))
        pickled_model = pickle.dumps(model)
        signal_times = []
        arguments = (function_name, signal_times)
        threading.Thread(target=send_interrupt, args=arguments, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            call_model(model)
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join()
        cpu_seconds = os.times().user - signal_times[0]
        print(function_name, cpu_seconds, flush=True)
        assert cpu_seconds < MAX_CPU_SECONDS
        assert pickle.dumps(model) == pickled_model


def test_interrupt_rolls_back_promptly():
    subprocess.run([sys.executable, __file__], check=True, timeout=300)


def test_kernel_rejects_array_return():
    def scale_values(values: np.ndarray) -> np.ndarray:
        return 2 * values

    with pytest.raises(TypeError, match="must return nothing or a number"):
        kernel(scale_values)


if __name__ == "__main__":
    main()
