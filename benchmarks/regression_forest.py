"""The time to fit a regression forest on one core and its test RMSE, compared with each peer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from apm import ForestRegressor, TableEncoder
from apm.estimators.forest import resolve_max_features
from apm.utils.regression_scores import compute_rmse
from benchmarks.data import BenchmarkContext
from benchmarks.peers import compute_speedups
from benchmarks.regression_peers import REGRESSION_PEERS, ForestSettings
from benchmarks.timing import print_table, time_call

TREE_COUNT = 50


class Measurement(NamedTuple):
    fit_ms: float
    rmse: float


def run(context: BenchmarkContext) -> None:
    if context.tables_directory is None:
        print("\nregression_forest is skipped: it needs --tables.")
        return
    paths = sorted(context.tables_directory.glob("*.parquet"))
    if not paths:
        raise SystemExit(f"--tables {context.tables_directory} has no .parquet file.")
    results = {path.stem: _measure_forests(path) for path in paths}
    print_table(
        f"Fit of {TREE_COUNT} regression trees, in ms",
        ["Data", "apm", *REGRESSION_PEERS, "scikit-learn / apm", "Fastest peer / apm"],
        _iter_time_rows(results),
    )
    print_table("Test RMSE over apm's", ["Data", *REGRESSION_PEERS], _iter_rmse_rows(results))


def _measure_forests(path: Path) -> list[Any]:
    """Return apm's `Measurement`, then each peer's or None. The last column is the target."""
    table = pd.read_parquet(path)
    X = TableEncoder().fit_encode(table.iloc[:, :-1])
    X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)  # intelex does not support NaN.
    y = table.iloc[:, -1].to_numpy(float)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=1 / 3, random_state=0)
    forest = ForestRegressor(TREE_COUNT, random_state=0).fit(X_train, y_train)  # loads the kernels
    max_features = resolve_max_features(forest.max_features, X.shape[1])
    settings = ForestSettings(TREE_COUNT, max_features, forest.min_samples_split, *X_train.shape)

    def measure(model: Any) -> Measurement:
        fit_ms = 1e3 * time_call(partial(model.fit, X_train, y_train))
        return Measurement(fit_ms, compute_rmse(y_test, model.predict(X_test), None))

    peers = [make and make(settings) for make in REGRESSION_PEERS.values()]
    return [None if model is None else measure(model) for model in [forest, *peers]]


def _iter_time_rows(results: dict[str, list[Any]]) -> Iterator[list[Any]]:
    speedups = []
    for name, (apm, *peers) in results.items():
        peer_ms = [peer and peer.fit_ms for peer in peers]
        speedups.append(compute_speedups(apm.fit_ms, peer_ms))
        yield [name, apm.fit_ms, *peer_ms, *speedups[-1]]
    empty_cells = [""] * (1 + len(REGRESSION_PEERS))
    yield ["Geometric mean", *empty_cells, *map(geometric_mean, zip(*speedups, strict=True))]


def _iter_rmse_rows(results: dict[str, list[Any]]) -> Iterator[list[str | None]]:
    ratios = {
        name: [peer and peer.rmse / apm.rmse for peer in peers]
        for name, (apm, *peers) in results.items()
    }
    columns = zip(*ratios.values(), strict=True)
    ratios["Geometric mean"] = [column[0] and geometric_mean(column) for column in columns]
    for name, row in ratios.items():
        yield [name, *(ratio and f"{ratio:.3f}" for ratio in row)]
