"""Indicator counts are an optimization that must not change any tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from apm import ForestClassifier
from apm.forest import bitset_counts
from apm.forest.ranking import rank_columns


def make_low_cardinality_data(n_classes):
    """Return 30 sparse binary features, and features with 3, 4, 3, 9 and 900 possible values.

    The second feature with 3 values also has missing values.
    """
    rng = np.random.default_rng(n_classes)
    X = np.c_[rng.random((900, 30)) < 0.1, rng.integers([3, 4, 3, 9, 900], size=(900, 5))]
    y = (X[:, :3].sum(axis=1) + X[:, 30] * X[:, 31] + rng.integers(2, size=900)) % n_classes
    X = X.astype(np.float32)
    X[rng.random(900) < 0.2, 32] = np.nan
    return X, y


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("stack_depth", [1, 3, 900])
def test_bitsets_match_per_feature_histograms(monkeypatch, n_classes, stack_depth):
    X, y = make_low_cardinality_data(n_classes)

    def fit_forest(depth):
        monkeypatch.setattr(bitset_counts, "_MAX_STACK_ELEMENTS", depth * n_classes * 48)
        assert bitset_counts.make_indicators(rank_columns(X), n_classes, 6).stack_depth == depth
        return ForestClassifier(8, min_samples_split=2, random_state=0).fit(X, y).forest_

    actual = fit_forest(stack_depth)
    expected = fit_forest(0)
    assert_array_equal(actual.splits, expected.splits)
    assert_array_equal(actual.missing_goes_right, expected.missing_goes_right)
