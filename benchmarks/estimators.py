"""Each estimator on a small table and a large one, on one core."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.ensemble import RandomForestClassifier

from apm import AutoMarketClassifier, ForestClassifier, MarketClassifier, WeightedVoteClassifier
from apm.evaluation.rivals.mixed import members
from benchmarks.data import generate_data
from benchmarks.timing import print_table, time_call

ROW_COUNTS = (200, 20_000)
MODELS = {
    "scikit-learn's default forest": RandomForestClassifier(),
    "ForestClassifier": ForestClassifier(),
    "MarketClassifier": MarketClassifier(),
    "with aggressive betting": MarketClassifier(betting="aggressive"),
    "with a user's betting function": MarketClassifier(betting=lambda h, c: h * (1 - c) ** 2),
    "with all nodes": MarketClassifier(nodes="all"),
    "with three members": MarketClassifier(members()),
    "AutoMarketClassifier": AutoMarketClassifier(),
    "WeightedVoteClassifier": WeightedVoteClassifier(members()),
}


def run(_: object) -> None:
    header = [
        f"{step}, {row_count:,} rows" for row_count in ROW_COUNTS for step in ("Fit", "Predict")
    ]
    print_table("Estimators on 20 columns, in ms", ["Estimator", *header], _measure_estimators())


def _measure_estimators() -> Iterator[list[Any]]:
    for name, model in MODELS.items():
        times_ms = []
        for row_count in ROW_COUNTS:
            X, y = generate_data(row_count, 20)
            X_test, _ = generate_data(row_count, 20, seed=1)
            model.fit(X[:300], y[:300]).predict_proba(X_test[:300])  # warm-up
            times_ms.append(1e3 * time_call(partial(model.fit, X, y)))
            times_ms.append(1e3 * time_call(partial(model.predict_proba, X_test)))
        yield [name, *times_ms]
