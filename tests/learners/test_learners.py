import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from apm.learners import additive
from apm.learners.boosting.bins import bin_columns
from apm.learners.boosting.training import fit_boosted_trees
from apm.learners.boosting.tree_builder import DEPTH, SplitCandidates, grow_tree
from apm.learners.folds import LearningProblem
from apm.learners.losses import LogLoss, SquaredError, encode_classes
from apm.learners.network import fit_networks

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3)).astype(np.float32)
SIGNAL = np.abs(X[:, 0]) + X[:, 1] / 2
TARGETS = (SIGNAL + 0.2 * RNG.normal(size=600))[None]
PROBLEM = LearningProblem(X, np.ones(600), np.arange(600), np.split(np.arange(600), 3), n_jobs=1)


@pytest.mark.parametrize(
    ("loss", "targets"),
    [
        (SquaredError(), TARGETS),
        (LogLoss(), encode_classes(np.arange(600) % 2, 2)),
        (LogLoss(), encode_classes(np.arange(600) % 3, 3)),
    ],
)
def test_derivatives_match_finite_differences(loss, targets):
    outputs = np.random.default_rng(0).normal(size=targets.shape)
    step = np.zeros_like(outputs)
    step[0] = 1e-3
    lower, middle, upper = (loss.compute_losses(outputs + k * step, targets) for k in (-1, 0, 1))
    means = loss.compute_means(outputs)
    curvatures = np.broadcast_to(loss.compute_curvatures(means), means.shape)
    assert_allclose((means - targets)[0], (upper - lower) / 2e-3, atol=1e-5)
    assert_allclose(curvatures[0], (upper - 2 * middle + lower) / 1e-6, atol=1e-5)


@pytest.mark.parametrize("learner", [additive.fit_additive_model, fit_boosted_trees, fit_networks])
def test_learner_minimizes_squared_error(learner):
    model, outputs = PROBLEM.fit(learner, TARGETS, SquaredError(), seed=0)
    assert r2_score(SIGNAL, outputs[0]) > 0.93
    assert r2_score(SIGNAL, model.compute_outputs(X)[0]) > 0.93


def test_additive_solvers_agree(monkeypatch):
    _, expected = PROBLEM.fit(additive.fit_additive_model, TARGETS, SquaredError(), seed=0)
    monkeypatch.setattr(additive, "_MAX_DIRECT_COLUMNS", 0)
    _, outputs = PROBLEM.fit(additive.fit_additive_model, TARGETS, SquaredError(), seed=0)
    assert np.abs(outputs - expected).mean() < 0.01


@pytest.mark.parametrize("feature_count", [1, 3, 4, 6])
def test_each_level_has_the_best_gain(feature_count):
    rng = np.random.default_rng(feature_count)
    columns = np.float32([rng.integers(3 + 4 * index, size=300) for index in range(feature_count)])
    gradients = rng.normal(size=300)
    derivatives = np.float32(np.column_stack([gradients, np.ones(300)])[None])
    candidates = SplitCandidates(np.zeros(DEPTH, int), np.tile(range(feature_count), (DEPTH, 1)))
    features = np.empty(DEPTH, np.int32)
    thresholds = np.empty(DEPTH, np.float32)
    values = np.empty((1, 2**DEPTH), np.float32)
    outputs = np.zeros((1, 300), np.float32)
    bins = bin_columns(columns)
    grow_tree(bins, derivatives, candidates, 3.0, 1.0, features, thresholds, values, outputs)

    def compute_gain(leaves):
        return np.sum(np.bincount(leaves, gradients) ** 2 / (np.bincount(leaves) + 3))

    leaves = np.zeros(300, int)
    for feature, threshold in zip(features, thresholds, strict=True):
        expected = max(
            compute_gain(2 * leaves + (column > value))
            for column in columns
            for value in np.unique(column)[:-1]
        )
        leaves = 2 * leaves + (columns[feature] > threshold)
        assert compute_gain(leaves) == pytest.approx(expected, rel=1e-4)
    expected_values = -np.bincount(leaves, gradients) / (np.bincount(leaves) + 3)
    assert_allclose(outputs[0], expected_values[leaves], atol=1e-5)
