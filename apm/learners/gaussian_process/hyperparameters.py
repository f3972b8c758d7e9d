"""The length scales and the noise level, by stochastic gradient ascent of the marginal likelihood.

This is automatic relevance determination (Rasmussen and Williams, 2006, section 5.4.1).
"""

from typing import NamedTuple

import numpy as np

from apm.learners.gaussian_process.covariance import compute_distances
from apm.learners.linear_algebra import invert_positive_definite
from apm.learners.moving_average import update_average

MIN_NOISE = 2e-4  # With less, the covariance matrix could be singular in single precision.
_MIN_WEIGHT = 1e-6
_INITIAL_NOISE = 0.05
_BATCH_SIZE = 256
_STEP_COUNT = 10
_LEARNING_RATE = 0.6
_FIRST_MOMENT_DECAY = 0.6
_SECOND_MOMENT_DECAY = 0.9
_MIN_GRADIENT_SCALE = 0.3  # A smaller gradient, in nats, takes a shorter step.
_PENALTY = 0.3  # on the squared distances of the log scales from their mean


class Hyperparameters(NamedTuple):
    feature_scales: np.ndarray  # (features,): the inverse length scales
    noise: float  # the variance of a row with weight 1, relative to the signal's

    def compute_noises(self, weights: np.ndarray) -> np.ndarray:
        return np.maximum(self.noise / np.maximum(weights, _MIN_WEIGHT), MIN_NOISE)


def fit_hyperparameters(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Hyperparameters:
    """Take Adam steps on the logarithms, each on a random batch of the rows."""
    initial_scale = (X.var(axis=0).sum() + 1e-6) ** -0.5
    logarithms = np.log(np.append(np.full(X.shape[1], initial_scale), _INITIAL_NOISE))
    first_moment = np.zeros_like(logarithms)
    second_moment = np.zeros_like(logarithms)
    for step in range(1, _STEP_COUNT + 1):
        rows = rng.permutation(len(y))[:_BATCH_SIZE]
        gradient = compute_gradient(_exponentiate(logarithms), X[rows], y[rows], weights[rows])
        log_scales = logarithms[:-1]
        gradient[:-1] -= _PENALTY * len(rows) / len(y) * (log_scales - log_scales.mean())
        update_average(first_moment, gradient, _FIRST_MOMENT_DECAY, step)
        update_average(second_moment, gradient * gradient, _SECOND_MOMENT_DECAY, step)
        learning_rate = _LEARNING_RATE * (1.3 - step / _STEP_COUNT)
        logarithms += learning_rate * first_moment / (np.sqrt(second_moment) + _MIN_GRADIENT_SCALE)
    return _exponentiate(logarithms)


def compute_gradient(
    hyperparameters: Hyperparameters, X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the gradient of the log marginal likelihood by the log scales and the log noise.

    With `K` the covariance matrix and `a = K^-1 y`, the likeliest signal variance is
    `v = a . y / rows`, and a derivative is half the sum of `(a a' / v - K^-1) * dK`.
    """
    points = X * hyperparameters.feature_scales
    distances = compute_distances(points, points)
    decays = np.exp(-distances)
    noises = hyperparameters.compute_noises(weights)
    precision, coefficients = invert_covariances((1 + distances) * decays, noises, y)
    variance = coefficients @ y / len(y) + 1e-12
    sensitivities = np.outer(coefficients / variance, coefficients) - precision
    noise_gradient = sensitivities.diagonal() @ noises / 2
    # By the log scale of a feature `f`, `dK[i, j] = -exp(-r) * (points[i, f] - points[j, f]) ** 2`.
    sensitivities *= decays
    cross_terms = (points * (sensitivities @ points)).sum(axis=0)
    scale_gradient = cross_terms - sensitivities.sum(axis=1) @ np.square(points)
    return np.append(scale_gradient, noise_gradient)


def invert_covariances(
    covariances: np.ndarray, noises: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `K^-1` and `K^-1 y`, where `K = covariances + diag(noises)`, overwriting the first."""
    covariances[np.diag_indices(len(noises))] += noises
    return invert_positive_definite(covariances, y)


def _exponentiate(logarithms: np.ndarray) -> Hyperparameters:
    return Hyperparameters(np.exp(logarithms[:-1], dtype=np.float32), float(np.exp(logarithms[-1])))
