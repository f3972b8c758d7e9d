"""Data sets, specialist domains and a small market for the tests of `MarketClassifier`."""

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from apm import ForestClassifier, MarketClassifier

each_betting = pytest.mark.parametrize("betting", list(naive.BETS))


def make_split(class_count=3, row_count=300):
    """Return `X_train, y_train, X_test, y_test`, each with `row_count` rows."""
    X, y = make_classification(
        2 * row_count, 6, n_informative=4, n_classes=class_count, flip_y=0.1, random_state=0
    )
    return X[:row_count], y[:row_count], X[row_count:], y[row_count:]


def make_frame():
    """Return a frame of mixed types, and labels that depend on the middle of three categories."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"city": rng.choice(list("abc"), 300), "age": rng.normal(size=300)})
    frame["size"] = pd.Categorical(rng.choice(["S", "M", None], 300), ["S", "M"])
    frame.index = rng.permutation(300)
    return frame, np.where(frame["city"] == "b", "yes", "no")


def make_noise(row_count, seed):
    """Return features, and binary labels that are independent of them."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, 6)), rng.integers(2, size=row_count)


def make_market(**params):
    return MarketClassifier(ForestClassifier(10), **{"random_state": 0} | params)


class FullDomain:
    def __call__(self, X):
        return np.ones(X.shape[0], bool)

    def __repr__(self):  # A function's repr has its address, which would make test ids vary.
        return "FullDomain()"


def is_left(X):
    return np.asarray(X)[:, 0] < 0
