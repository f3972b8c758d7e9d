"""Combiners of stored predictions, against plain oracles and the estimators."""

import naive
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

from apm import WeightedVoteClassifier
from apm.estimators.combiners import COMBINERS
from apm.estimators.training_data import TrainingData
from apm.utils.tasks import Task

MARKET_OPTIONS = {"betting": "constant", "eta": None, "epsilon": 0.01, "epochs": 10}
OPTIONS = {"market": MARKET_OPTIONS, "vote": {"weights": "log-odds"}}


def simulate_members(row_count, seed=0, noise_levels=(1.0, 1.0, 1.5, 20.0)):
    """Return the members' probabilities and the rows. The last member is mostly noise."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(row_count, 3))
    labels = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((row_count, 1))).sum(axis=1)
    noisy_logits = [logits + level * rng.normal(size=logits.shape) for level in noise_levels]
    return softmax(noisy_logits, axis=2), TrainingData(logits, labels, None)


def fit_combiner(name, probabilities, data, **options):
    combiner = COMBINERS[data.task][name](**OPTIONS.get(name, {}) | options)
    combiner.fit(probabilities, data)
    return combiner


@pytest.mark.parametrize("name", ["log-market", "market", "greedy"])
def test_combiner_beats_best_member(name):
    combiner = fit_combiner(name, *simulate_members(2000))
    probabilities, data = simulate_members(2000, seed=1)
    best_loss = min(log_loss(data.y, member) for member in probabilities)
    assert log_loss(data.y, combiner.predict(probabilities, data.X)) < 0.95 * best_loss
    assert combiner.member_weights[-1] < 0.1


@pytest.mark.parametrize("name", COMBINERS[Task.CLASSIFICATION])
def test_inputs_are_unchanged(name):
    probabilities, data = simulate_members(50)
    fit_combiner(name, probabilities, data).predict(probabilities, data.X)
    np.testing.assert_array_equal(probabilities, simulate_members(50)[0])


@pytest.mark.parametrize("name", COMBINERS[Task.CLASSIFICATION])
def test_hard_predictions_give_probabilities(name):
    """The members give the last class no probability, although some rows have it."""
    probabilities, data = simulate_members(60)
    one_hot = np.eye(3)[probabilities[:, :, :2].argmax(axis=2)]
    combined = fit_combiner(name, one_hot, data).predict(one_hot, data.X)
    assert combined.min() >= 0
    np.testing.assert_allclose(combined.sum(axis=1), 1)


@pytest.mark.parametrize("name", ["log-market", "market", "greedy", "vote"])
def test_row_weights_select_member(name):
    """Each member is right on one half of the rows."""
    labels = np.arange(400) % 2
    is_first_half = np.arange(400) % 4 < 2
    votes = [
        np.where(is_first_half, labels, 1 - labels),
        np.where(is_first_half, 1 - labels, labels),
    ]
    probabilities = 0.1 + 0.8 * np.eye(2)[votes]
    data = TrainingData(None, labels, np.where(is_first_half, 1.0, 9.0))
    first_weight, second_weight = fit_combiner(name, probabilities, data).member_weights
    assert second_weight > 2 * first_weight


def test_greedy_matches_oracle():
    probabilities, data = simulate_members(200)
    selected = []
    best = (np.inf, None)
    for _ in range(100):
        candidates = [probabilities[[*selected, index]].mean(axis=0) for index in range(4)]
        losses = [-np.log(item[range(200), data.y].clip(1e-4)).mean() for item in candidates]
        selected.append(np.argmin(losses))
        best = min(best, (min(losses), candidates[selected[-1]]), key=lambda pair: pair[0])
    combined = fit_combiner("greedy", probabilities, data).predict(probabilities, None)
    assert log_loss(data.y, combined) == pytest.approx(best[0], rel=1e-5)


@pytest.mark.parametrize("betting", naive.BETS)
def test_market_matches_oracle(betting):
    probabilities, data = simulate_members(20)
    combiner = fit_combiner("market", probabilities, data, betting=betting, eta=0.1, epochs=1)
    expected = naive.train_budgets(
        np.ones(4), probabilities.transpose(1, 0, 2), data.y, naive.BETS[betting], [0.1] * 20
    )
    np.testing.assert_allclose(4 * combiner.member_weights, expected, rtol=1e-5)


class NoisyClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, frequency=1):
        self.frequency = frequency

    def fit(self, X, y):
        self.classes_ = np.arange(3)
        return self

    def predict_proba(self, X):
        return softmax(X + 4 * np.sin(self.frequency * X[:, ::-1]), axis=1)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("weights", ["majority", "log-odds", "local-accuracy"])
def test_vote_matches_estimator(weights):
    _, data = simulate_members(300)
    X_new = simulate_members(50, seed=1)[1].X
    members = [NoisyClassifier(frequency).fit(data.X, data.y) for frequency in (3, 7, 11)]
    pairs = [(str(index), FrozenEstimator(member)) for index, member in enumerate(members)]
    expected = WeightedVoteClassifier(pairs, weights=weights).fit(data.X, data.y)
    stored, new = (np.array([item.predict_proba(X) for item in members]) for X in (data.X, X_new))
    combiner = fit_combiner("vote", stored, data, weights=weights)
    np.testing.assert_allclose(
        combiner.predict(new, X_new), expected.predict_proba(X_new), atol=1e-6
    )


def make_numeric_predictions(scale):
    """Two members have independent errors. The third is constant."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    values = np.array([*(y + 0.5 * rng.normal(size=(2, 2000))), np.full(2000, 3.0)])
    return scale * values[:, :, None], TrainingData(None, scale * y, None, task=Task.REGRESSION)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("name", ["log-market", "market", "greedy"])
def test_regression_combiner_beats_best_member(name, scale):
    predictions, data = make_numeric_predictions(scale)
    combined = fit_combiner(name, predictions, data).predict(predictions, None) / scale
    y = data.y / scale
    assert np.std(combined[:, 0] - y) < 0.38
    assert np.mean((combined[:, 1] <= y) & (y <= combined[:, -1])) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("name", COMBINERS[Task.REGRESSION])
def test_regression_combiner_predicts_constant_target(name):
    predictions = np.full((2, 30, 1), 7.0)
    data = TrainingData(None, np.full(30, 7.0), None, task=Task.REGRESSION)
    np.testing.assert_allclose(fit_combiner(name, predictions, data).predict(predictions, None), 7)
