"""The pool, the feature expansions and the target encoder that `AutoMarketClassifier` uses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from apm.estimators.log_linear_pool import PROBABILITY_OFFSET, fit_pool
from apm.preprocessing.feature_expansion import (
    MAX_EXTRA_COLUMNS,
    IndicatorFeatures,
    PairwiseFeatures,
)
from apm.preprocessing.target_encoder import TrainingTargets, fit_target_encoding


def test_pool_recovers_generating_model():
    rng = np.random.default_rng(0)
    true_weights = [1.5, 0.5, 0.0]
    scores = np.log(rng.dirichlet(np.ones(3), size=(3, 20_000)) + PROBABILITY_OFFSET)
    true_probabilities = softmax(np.tensordot(true_weights, scores, 1), axis=1)
    y = (true_probabilities.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    pool = fit_pool(scores, y, np.ones(20_000), np.full(3, 1 / 3))
    assert_allclose(pool.weights, true_weights, atol=0.05)
    assert np.abs(pool(scores) - true_probabilities).mean() < 0.01


def test_indicators_encode_interior_discrete_values():
    X = np.column_stack([np.arange(40) % 4, np.arange(40)]).astype(np.float32)
    expanded_X = IndicatorFeatures(X, np.random.RandomState(0))(X)
    assert_array_equal(expanded_X, np.column_stack([X, X[:, 0] == 1, X[:, 0] == 2]))


@pytest.fixture(scope="module")
def pairwise_features():
    """The expansion of 1,000 columns whose values span nearly the whole float32 range."""
    X = np.random.default_rng(0).uniform(-3e38, 3e38, (30, 1000)).astype(np.float32)
    return PairwiseFeatures(X, np.random.RandomState(0))(X)


def test_pair_count_is_limited(pairwise_features):
    assert pairwise_features.shape == (30, 1000 + MAX_EXTRA_COLUMNS)


def test_pairs_do_not_overflow(pairwise_features):
    assert np.isfinite(pairwise_features).all()


def test_target_encoding_is_out_of_fold():
    X = np.random.default_rng(0).integers(30, size=(300, 1)).astype(np.float32)
    y = np.arange(300) % 3 // 2
    flipped_y = np.r_[1 - y[:10], y[10:]]
    folds = np.split(np.arange(300), 5)
    _, original = fit_target_encoding(X, 0, 30, TrainingTargets(y, np.ones(300), folds))
    _, flipped = fit_target_encoding(X, 0, 30, TrainingTargets(flipped_y, np.ones(300), folds))
    assert_array_equal(original[:60], flipped[:60])
    assert (original[60:] != flipped[60:]).any()
