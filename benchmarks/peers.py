"""Other libraries' forests, with settings as close to apm's as each allows, on one thread."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from apm.estimators.forest import resolve_max_features

ForestFactory = Callable[[int, int], Any]  # from the tree and column counts to an unfitted forest


def make_sklearn_forest(tree_count: int, column_count: int) -> Any:
    return RandomForestClassifier(
        criterion="entropy", **_make_forest_params(tree_count, column_count)
    )


def make_intelex_forest(tree_count: int, column_count: int) -> Any:
    """It uses its defaults, Gini impurity on 256 bins per column, since it lacks entropy."""
    from sklearnex.ensemble import RandomForestClassifier as IntelexForest

    return IntelexForest(n_jobs=1, **_make_forest_params(tree_count, column_count))


class YdfForest:
    def __init__(self, tree_count: int, column_count: int) -> None:
        import ydf

        ydf.verbose(0)
        self.learner = ydf.RandomForestLearner(
            label="y",
            num_trees=tree_count,
            num_candidate_attributes=resolve_max_features("sqrt", column_count),
            max_depth=-1,
            min_examples=2,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=1,
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model = self.learner.train({**self._split_columns(X), "y": y})
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(self._split_columns(X), num_threads=1)

    def _split_columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{index}": column for index, column in enumerate(X.T)}


def compute_speedups(apm_ms: float, peer_ms: Sequence[float | None]) -> tuple[float, float]:
    """Return the speedups over scikit-learn and the fastest peer. `peer_ms` follows `PEERS`."""
    installed_ms = [ms for ms in peer_ms if ms is not None]  # scikit-learn is always the first.
    return installed_ms[0] / apm_ms, min(installed_ms) / apm_ms


def _make_forest_params(tree_count: int, column_count: int) -> dict[str, int]:
    max_features = resolve_max_features("sqrt", column_count)
    return {"n_estimators": tree_count, "max_features": max_features, "min_samples_split": 5}


PEERS: dict[str, ForestFactory | None] = {
    "scikit-learn": make_sklearn_forest,
    "intelex": make_intelex_forest if find_spec("sklearnex") else None,
    "YDF": YdfForest if find_spec("ydf") else None,
}
