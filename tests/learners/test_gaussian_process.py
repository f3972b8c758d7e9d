import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from apm.learners.folds import LearningProblem
from apm.learners.gaussian_process import training
from apm.learners.gaussian_process.covariance import compute_covariances
from apm.learners.gaussian_process.hyperparameters import (
    Hyperparameters,
    compute_gradient,
    fit_hyperparameters,
)
from apm.learners.losses import SquaredError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3)).astype(np.float32)
Y = (np.sin(2 * X[:, 0]) + 0.2 * RNG.normal(size=90)).astype(np.float32)
WEIGHTS = RNG.uniform(0.5, 1.5, 90).astype(np.float32)
MATERN = Matern(length_scale=np.sqrt(3), nu=1.5)


def test_covariances_match_scikit_learn():
    assert_allclose(compute_covariances(X[:7], X), MATERN(X[:7], X), atol=1e-6)


def test_gradient_matches_finite_differences():
    def compute_log_likelihood(logarithms):
        *scales, noise = np.exp(logarithms)
        covariances = MATERN(X * scales) + np.diag(noise / WEIGHTS)
        variance = Y @ np.linalg.solve(covariances, Y) / len(Y)
        return multivariate_normal(cov=variance * covariances).logpdf(Y)

    logarithms = np.log([1.5, 0.5, 0.2, 0.1])
    expected = [
        (compute_log_likelihood(logarithms + step) - compute_log_likelihood(logarithms - step))
        / 2e-4
        for step in 1e-4 * np.eye(4)
    ]
    hyperparameters = Hyperparameters(np.float32([1.5, 0.5, 0.2]), 0.1)
    assert_allclose(compute_gradient(hyperparameters, X, Y, WEIGHTS), expected, atol=0.01)


def test_scales_select_the_relevant_feature():
    scales, _ = fit_hyperparameters(X, Y, WEIGHTS, np.random.default_rng(0))
    assert scales[0] > 4 * scales[1:].max()


def fit_outputs(y):
    groups = np.arange(90) // 2
    folds = [np.flatnonzero(groups % 3 == index) for index in range(3)]
    problem = LearningProblem(X, WEIGHTS, groups, folds, n_jobs=1)
    _, outputs = problem.fit(training.fit_gaussian_processes, y[None], SquaredError(), seed=0)
    return outputs[0, np.argsort(np.concatenate(folds))]


@pytest.fixture(params=["exact", "Nyström"])
def solver(request, monkeypatch):
    if request.param != "exact":
        monkeypatch.setattr(training, "_MAX_EXACT_ROWS", 50)
        monkeypatch.setattr(training, "_CENTER_COUNT", 40)


@pytest.mark.usefixtures("solver")
def test_outputs_approximate_the_signal():
    assert np.abs(fit_outputs(Y) - np.sin(2 * X[:, 0])).mean() < 0.2


@pytest.mark.usefixtures("solver")
def test_outputs_ignore_their_own_group():
    changed_y = Y.copy()
    changed_y[:2] += 5
    assert_allclose(fit_outputs(changed_y)[:2], fit_outputs(Y)[:2], atol=2e-3)
