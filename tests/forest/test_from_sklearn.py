"""Routing through a converted scikit-learn forest, compared with the forest's `apply`."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from apm.forest.from_sklearn import convert_sklearn_forest
from apm.forest.routing import route_rows


@pytest.mark.parametrize("forest_class", [RandomForestClassifier, ExtraTreesClassifier])
def test_routing_matches_apply_at_thresholds(forest_class):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    X[::9, 0] = np.nan
    forest = forest_class(5, random_state=0).fit(X, rng.integers(3, size=300))
    trees = [estimator.tree_ for estimator in forest.estimators_]
    thresholds = np.concatenate([tree.threshold[tree.feature >= 0] for tree in trees])
    thresholds = thresholds.astype(np.float32)
    thresholds = thresholds[np.isfinite(thresholds)]
    values = np.r_[
        thresholds,
        np.nextafter(thresholds, -np.inf),
        np.nextafter(thresholds, np.inf),
        [np.nan] * 200,
    ]
    X_test = rng.choice(values, (20_000, 2)).astype(np.float32)
    actual_leaves = route_rows(convert_sklearn_forest(forest), X_test)
    expected_leaves = forest.apply(X_test).T
    # The two number their leaves differently, so check for a bijection.
    for actual, expected in zip(actual_leaves, expected_leaves, strict=True):
        leaf_pairs = set(zip(actual, expected, strict=True))
        assert len(leaf_pairs) == len(set(actual)) == len(set(expected))
