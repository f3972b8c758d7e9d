"""The distributions of the paper's synthetic problems."""

import numpy as np
import pytest
from scipy import stats

from apm.datasets.synthetic import draw_direction, draw_rows


def test_true_probability_matches_densities():
    mu = np.array([1.0, -0.5, 0.2])
    X, _, probabilities = draw_rows(mu, 50, np.random.default_rng(0))
    negative_density = stats.multivariate_normal(np.zeros(3)).pdf(X)
    positive_density = stats.multivariate_normal(mu).pdf(X)
    expected = positive_density / (negative_density + positive_density)
    np.testing.assert_allclose(probabilities, expected)


def draw_directions(distribution):
    rng = np.random.default_rng(0)
    return np.array([draw_direction(distribution, 4, rng) for _ in range(4000)])


@pytest.mark.parametrize("distribution", ["sphere", "angles"])
def test_directions_are_unit_vectors(distribution):
    np.testing.assert_allclose(np.square(draw_directions(distribution)).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [("sphere", [1 / 4] * 4), ("angles", [1 / 2, 1 / 4, 1 / 8, 1 / 8])],
)
def test_direction_component_variances(distribution, expected):
    variances = np.square(draw_directions(distribution)).mean(axis=0)
    np.testing.assert_allclose(variances, expected, atol=0.02)
