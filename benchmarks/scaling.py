"""Scaling with threads, rows and trees, and the peak memory of the paper's largest run."""

import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from apm import ForestClassifier, MarketClassifier
from apm.evaluation.inputs import MethodInputs
from apm.studies.config import Config
from apm.studies.paper.markets import make_paper_markets_spec
from benchmarks.data import BenchmarkContext, generate_data
from benchmarks.timing import print_table, time_call, time_interleaved

ROUND_COUNT = 15


def run(context: BenchmarkContext) -> None:
    print_table(
        "Speed-up from 1 thread to 2",
        ["Data", "Fit", "Prediction"],
        _measure_thread_speedup(context),
    )
    print_table("Ten times the work", ["Step", "Time ratio"], _measure_size_scaling())
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        inputs = context.load_inputs("poker")
        peak_gib = executor.submit(_measure_peak_gib, inputs, context.config).result()
    print(f"\nOne poker run with 1,000,000 test rows peaks at {peak_gib:.2f} GiB.")


def _measure_thread_speedup(context: BenchmarkContext) -> Iterator[list[Any]]:
    for name in ("satimage", "magic", "letter-recognition", "connect-4"):
        inputs = context.load_inputs(name)
        rows = np.resize(inputs.X_train, (200_000, inputs.X_train.shape[1]))
        forests = [ForestClassifier(n_jobs=n_jobs, random_state=0) for n_jobs in (1, 2)]
        fit_seconds = time_interleaved(
            [partial(forest.fit, inputs.X_train, inputs.y_train) for forest in forests], ROUND_COUNT
        )
        predict_seconds = time_interleaved(
            [partial(forest.predict_proba, rows) for forest in forests], ROUND_COUNT
        )
        yield [
            name,
            *(np.median(serial / parallel) for serial, parallel in (fit_seconds, predict_seconds)),
        ]


def _measure_size_scaling() -> Iterator[list[Any]]:
    small = generate_data(10_000, 10)
    large = generate_data(100_000, 10)
    market = MarketClassifier(epochs=10).fit(*small)
    steps: dict[str, list[Callable[[], Any]]] = {
        "Forest fit, 10,000 to 100,000 rows": [
            partial(ForestClassifier().fit, *rows) for rows in (small, large)
        ],
        "Market fit, 10,000 to 100,000 rows": [
            partial(MarketClassifier(epochs=10).fit, *rows) for rows in (small, large)
        ],
        "Market fit, 100 to 1,000 trees": [
            partial(MarketClassifier(ForestClassifier(tree_count), epochs=10).fit, *small)
            for tree_count in (100, 1000)
        ],
        "Prediction, 10,000 to 100,000 rows": [
            partial(market.predict_proba, X) for X, _ in (small, large)
        ],
    }
    for step, (run_small, run_large) in steps.items():
        yield [step, time_call(run_large) / time_call(run_small)]


def _measure_peak_gib(inputs: MethodInputs, config: Config) -> float:
    indices = np.arange(1_000_000) % len(inputs.X_test)
    markets = make_paper_markets_spec(config, config.real.trees).create_method()
    list(markets.fit_predict(replace(inputs, X_test=inputs.X_test[indices])))
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss / 2 ** (30 if sys.platform == "darwin" else 20)
