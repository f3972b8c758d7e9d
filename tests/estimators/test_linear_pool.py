import numpy as np
import pytest
from numpy.testing import assert_allclose

from apm.estimators.linear_pool import fit_linear_pool

RNG = np.random.default_rng(0)
SIGNALS = RNG.normal(size=(3, 5000))
Y = 0.7 * SIGNALS[0] + 0.3 * SIGNALS[1] + 0.1 * RNG.normal(size=5000)
WEIGHTS = np.ones(5000)


def test_recovers_mixing_weights():
    assert_allclose(fit_linear_pool(SIGNALS, Y, WEIGHTS).weights, [0.7, 0.3, 0], atol=0.01)


def test_no_weight_is_negative():
    assert fit_linear_pool(SIGNALS, Y - SIGNALS[2], WEIGHTS).weights[2] == 0


def test_ignores_an_unpredicted_outlier():
    pool = fit_linear_pool(SIGNALS, np.append(1e9, Y[1:]), WEIGHTS)
    assert_allclose(pool.weights, [0.7, 0.3, 0], atol=0.05)


def test_rewards_predicting_extreme_targets():
    is_extreme = np.arange(5000) < 10
    y = Y + 1000 * is_extreme
    sources = np.array([Y, y + SIGNALS[2] + 100 * SIGNALS[0] * is_extreme])
    assert fit_linear_pool(sources, y, WEIGHTS).weights[1] == pytest.approx(1, abs=0.1)
