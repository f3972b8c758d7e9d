"""Members, data and a reference distance for the tests of `WeightedVoteClassifier`."""

from typing import NamedTuple

import numpy as np
from hypothesis import settings
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

RULES = ["majority", "log-odds", "local-accuracy"]
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, max_examples=30, database=None)


class SplitData(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_val: np.ndarray
    y_val: np.ndarray
    X_test: np.ndarray


class ColumnClassifier(ClassifierMixin, BaseEstimator):
    """Predicts one column modulo the class count, and records its number of training rows."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.row_count_ = len(y)
        return self

    def predict(self, X):
        return X[:, self.column].astype(int) % len(self.classes_)


def make_split_data(class_count=3):
    """Return 200 training rows, 300 validation rows and 200 test rows."""
    X, y = make_classification(
        700, 6, n_informative=4, n_classes=class_count, flip_y=0.2, random_state=0
    )
    return SplitData(X[:200], y[:200], X[200:500], y[200:500], X[500:])


def make_trees(member_count=4):
    return [
        (f"tree{seed}", DecisionTreeClassifier(max_depth=4, max_features=2, random_state=seed))
        for seed in range(member_count)
    ]


def fit_frozen_members(members, X, y):
    return [(name, FrozenEstimator(clone(member).fit(X, y))) for name, member in members]


def compute_reference_distances(X, queries, categorical_columns=()):
    """Return the squared `distances[query, row]` that `NeighborIndex` defines, by brute force."""
    distances = np.zeros((len(queries), len(X)))
    for column, (values, query_values) in enumerate(zip(X.T, queries.T, strict=True)):
        if column in categorical_columns:
            distances += 2 * (query_values[:, None] != values)
        elif len(set(values[~np.isnan(values)])) > 1:
            mean = np.nanmean(values, dtype=float)
            imputed_queries = np.nan_to_num(query_values, nan=mean)
            differences = imputed_queries[:, None] - np.nan_to_num(values, nan=mean)
            distances += (differences / np.nanstd(values, dtype=float)) ** 2
    return distances
