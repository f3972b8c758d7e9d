"""`predict_proba` of a trained constant market, compared with each peer's forest, on one core."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from apm import MarketClassifier
from benchmarks.data import BenchmarkContext
from benchmarks.peers import PEERS, compute_speedups
from benchmarks.timing import print_table, time_call

TREE_COUNT = 100


def run(context: BenchmarkContext) -> None:
    header = ["Data", "Rows", "apm", *PEERS, "scikit-learn / apm", "Fastest peer / apm"]
    print_table(f"Prediction with {TREE_COUNT} trees, in ms", header, _measure_predictions(context))


def _measure_predictions(context: BenchmarkContext) -> Iterator[list[Any]]:
    for name in ("satimage", "magic", "letter-recognition"):
        inputs = context.load_inputs(name)
        X = inputs.X_train
        market = MarketClassifier(epochs=10).fit(X, inputs.y_train)
        forests = [
            make(TREE_COUNT, X.shape[1]).fit(X, inputs.y_train) if make else None
            for make in PEERS.values()
        ]
        # Repeating a few rows would let the branch predictor learn every path.
        all_rows = np.vstack([X, inputs.X_test])
        for row_count in (1, 1000, 1_000_000):
            rows = all_rows[np.random.default_rng(0).integers(len(all_rows), size=row_count)]
            apm_ms = 1e3 * time_call(partial(market.predict_proba, rows))
            peer_ms = [
                None if forest is None else 1e3 * time_call(partial(forest.predict_proba, rows))
                for forest in forests
            ]
            yield [name, f"{row_count:,}", apm_ms, *peer_ms, *compute_speedups(apm_ms, peer_ms)]
