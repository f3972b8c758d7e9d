"""`AutoMarketClassifier` compared with CatBoost on a large table with noisy labels."""

import pickle
import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from apm import AutoMarketClassifier
from benchmarks.timing import print_table

TRAIN_ROW_COUNT = 400_000
TEST_ROW_COUNT = 100_000
COLUMN_COUNT = 24


def run(_: object) -> None:
    header = ["Model", "Fit, s", "Predict, s", "Log loss", "Pickle, MB"]
    print_table(f"{TRAIN_ROW_COUNT:,} noisy rows", header, _measure_models())


def _measure_models() -> Iterator[list[Any]]:
    X, y = make_classification(
        TRAIN_ROW_COUNT + TEST_ROW_COUNT, COLUMN_COUNT, n_informative=12, flip_y=0.3, random_state=0
    )
    models = [AutoMarketClassifier(random_state=0)]
    if find_spec("catboost"):
        from apm.evaluation.rivals.catboost import CatBoost

        models.append(CatBoost(random_state=0))
    for model in models:
        clone(model).fit(X[:2000], y[:2000]).predict_proba(X[:2000])  # warm-up
        start_time = time.perf_counter()
        model.fit(X[:TRAIN_ROW_COUNT], y[:TRAIN_ROW_COUNT])
        fit_end_time = time.perf_counter()
        probabilities = model.predict_proba(X[TRAIN_ROW_COUNT:])
        predict_seconds = time.perf_counter() - fit_end_time
        fit_seconds = fit_end_time - start_time
        loss = f"{log_loss(y[TRAIN_ROW_COUNT:], probabilities):.4f}"
        pickle_mb = len(pickle.dumps(model)) / 1e6
        yield [type(model).__name__, fit_seconds, predict_seconds, loss, pickle_mb]
