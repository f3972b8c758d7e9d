"""Local-accuracy voting compared with DESlib's OLA, whose accuracies it must also match.

Members cache their predictions, so both timings exclude the members' time.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import validate_data

from apm import WeightedVoteClassifier
from benchmarks.timing import print_table, time_call

TRAIN_ROW_COUNT = 500
TEST_ROW_COUNT = 10_000
NEIGHBOR_COUNT = 4
SHAPE_HEADER = ["Validation rows", "Columns", "Members", "Classes"]
SHAPES = [
    (63, 9, 3, 2),
    (1_000, 3, 10, 2),
    (1_000, 10, 10, 2),
    (1_000, 10, 100, 5),
    (1_000, 50, 10, 2),
    (20_000, 10, 10, 2),
    (20_000, 100, 10, 2),
]


class CachingTree(ClassifierMixin, BaseEstimator):
    """A tree that caches its predictions by row count, in which this benchmark's tables differ."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.tree_ = DecisionTreeClassifier(max_features="sqrt", random_state=self.seed).fit(X, y)
        self.classes_ = self.tree_.classes_
        self.cache_: dict[int, np.ndarray] = {}
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        if len(X) not in self.cache_:
            self.cache_[len(X)] = self.tree_.predict(X)
        return self.cache_[len(X)]


def run(_: object) -> None:
    header = [*SHAPE_HEADER, "apm, ms", "OLA, ms", "OLA / apm", "Rows that differ"]
    rows = ([*(f"{size:,}" for size in shape), *_compare_with_ola(*shape)] for shape in SHAPES)
    print_table(f"Voting on {TEST_ROW_COUNT:,} rows", header, rows)


def _compare_with_ola(
    validation_row_count: int, column_count: int, member_count: int, class_count: int
) -> Iterator[Any]:
    boundaries = [TRAIN_ROW_COUNT, TRAIN_ROW_COUNT + validation_row_count]
    X, y = make_classification(
        boundaries[1] + TEST_ROW_COUNT,
        column_count,
        n_informative=min(column_count, 6),
        n_redundant=0,
        n_classes=class_count,
        random_state=0,
    )
    # OLA does not scale columns; this gives both the same distance.
    scaler = StandardScaler().fit(X[slice(*boundaries)])
    X_train, X_validation, X_test = np.split(scaler.transform(X), boundaries)
    y_train, y_validation, _ = np.split(y, boundaries)
    trees = [CachingTree(seed).fit(X_train, y_train) for seed in range(member_count)]
    members = [(f"tree{member.seed}", FrozenEstimator(member)) for member in trees]
    vote = WeightedVoteClassifier(members, n_neighbors=NEIGHBOR_COUNT).fit(
        X_validation, y_validation
    )
    apm_ms = _measure_predict_ms(vote, X_test)
    yield apm_ms
    if not find_spec("deslib"):
        yield from [None] * 3
        return
    ola = _make_ola(trees).fit(X_validation, y_validation)
    ola_ms = _measure_predict_ms(ola, X_test)
    yield from (ola_ms, ola_ms / apm_ms, _count_disagreements(vote, ola, X_test, X_validation))


def _make_ola(trees: list[CachingTree]) -> Any:
    from deslib.dcs import OLA

    class PatchedOla(OLA):
        def _validate_data(self, X: Any, y: Any, **_: Any) -> Any:
            """DESlib 0.3.7 fits through this method, which scikit-learn has since removed."""
            return validate_data(self, X, y)

    return PatchedOla(trees, k=NEIGHBOR_COUNT)


def _measure_predict_ms(model: Any, X: np.ndarray) -> float:
    return 1e3 * time_call(partial(model.predict, X), min_call_count=5)


def _count_disagreements(vote: Any, ola: Any, X: np.ndarray, X_validation: np.ndarray) -> int:
    """Count the rows whose local accuracies differ, and fail unless a near tie explains each."""
    distances, neighbors = ola.get_competence_region(X)
    correct_counts = ola.estimate_competence(neighbors, distances) * NEIGHBOR_COUNT
    differs = ~np.isclose(
        vote.local_accuracy(X), (correct_counts + 0.5) / (NEIGHBOR_COUNT + 1)
    ).all(axis=1)
    for row in X[differs]:
        sorted_distances = np.sort(np.linalg.norm(X_validation - row, axis=1))
        if not np.isclose(
            sorted_distances[NEIGHBOR_COUNT - 1], sorted_distances[NEIGHBOR_COUNT], rtol=1e-5
        ):
            raise SystemExit("Local accuracies differ from OLA's beyond float32 rounding.")
    return int(differs.sum())
