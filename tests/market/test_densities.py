"""The regression market's kernels and calibration, compared with their formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from apm.market.calibration import QuantileCalibration
from apm.market.densities import DensityTrainingSet, compute_densities, train_budgets
from apm.market.forecasts import Forecasts, Mixtures, compute_mixtures, concatenate_forecasts


@pytest.fixture
def leaves():
    """Three trees of four leaves, on 50 rows."""
    rng = np.random.default_rng(0)
    active = (rng.integers(4, size=(50, 3)) + np.array([0, 4, 8])).astype(np.int32)
    return Forecasts(active, rng.normal(size=12), rng.random(12), np.arange(12, dtype=np.int32), 12)


def test_mixture_moments(leaves):
    rng = np.random.default_rng(1)
    predictions = rng.normal(size=50)
    budgets = rng.random(13)
    forecasts = concatenate_forecasts([leaves, Forecasts.from_predictions(predictions, 0.5)])
    means = np.c_[leaves.mean[leaves.active], predictions]
    stds = np.c_[leaves.std[leaves.active], np.full(50, 0.5)]
    weights = budgets[np.c_[leaves.active, np.full(50, 12)]]
    mean = np.average(means, 1, weights)
    variance = np.average(stds**2 + means**2, 1, weights) - mean**2
    assert_allclose(compute_mixtures(forecasts, budgets), [mean, np.sqrt(variance)])


def test_tilted_belief_is_a_density_near_the_leaf_mean():
    y = np.linspace(-20, 20, 4001)
    means = np.array([0.6, 0.9, 1.5])
    active = np.tile(np.arange(3, dtype=np.int32), (len(y), 1))
    forecasts = Forecasts(active, means, np.full(3, 2.0), active[0], 3)
    consensus = compute_mixtures(forecasts)
    tilts = compute_densities([forecasts], np.zeros((1, len(y))), y)
    masses = tilts * norm.pdf(y, *consensus)[:, None] * (y[1] - y[0])
    assert_allclose(masses.sum(axis=0), 1, rtol=1e-6)
    assert_allclose(y @ masses, means, atol=1e-3)


def test_training_matches_update_rule(leaves):
    rng = np.random.default_rng(1)
    rows = DensityTrainingSet(leaves.active, rng.random((50, 3), np.float32), 5 * rng.random(50))
    expected = np.ones(12)
    for participants, densities, weight in 2 * list(zip(*rows, strict=True)):
        price = np.average(densities, weights=expected[participants])
        expected[participants] *= 1 + min(0.3 * weight, 1) * (densities / price - 1)
    budgets = np.ones(12)
    train_budgets(budgets, rows, 0.3, 2)
    assert_allclose(budgets, expected)


def test_calibration_follows_weights():
    rng = np.random.default_rng(0)
    y = rng.uniform(size=20_000)
    prices = Mixtures(np.zeros(len(y)), np.ones(len(y)))
    levels = np.array([0.1, 0.5, 0.9])
    quantiles = QuantileCalibration.fit(prices, y, y).compute_quantiles(prices, levels)
    assert_allclose(quantiles[0], np.sqrt(levels), atol=0.01)
