"""One instance of each estimator type, and synthetic data sets to test them on."""

import naive
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from apm import (
    AutoMarketClassifier,
    ForestClassifier,
    MarketClassifier,
    TableEncoder,
    WeightedVoteClassifier,
)

MEMBERS = [
    ("trees", ForestClassifier(20, min_samples_split=20)),
    ("tree", make_pipeline(TableEncoder(), DecisionTreeClassifier())),
]
ESTIMATORS = {
    "forest": ForestClassifier(),
    "market": MarketClassifier(),
    "auto": AutoMarketClassifier(),
    "mixture": MarketClassifier(MEMBERS),
    "vote": WeightedVoteClassifier(MEMBERS),
}
each_estimator = pytest.mark.parametrize("model", ESTIMATORS.values(), ids=ESTIMATORS)
LINEAR_MEMBER = ("linear", LogisticRegression())


def sample_labels(log_odds, rng):
    """Sample binary labels from a logistic model."""
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(int)


def make_noisy_data(row_count, seed, bias=0.0):
    """Return five normal features, and labels that are logistic in the first two."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, sample_labels(X[:, 0] + X[:, 1] + bias, rng)


def fit_clone(model, X, y, seed=0, **metadata):
    return clone(model).set_params(random_state=seed).fit(X, y, **metadata)


def compute_test_brier(model, train, test, seed=0, **metadata):
    """Fit a clone of `model` on `train`, and return its Brier score on `test`."""
    return naive.compute_brier_score(fit_clone(model, *train, seed, **metadata), *test)
