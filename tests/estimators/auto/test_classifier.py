import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from problems import LINEAR_MEMBER, make_noisy_data, sample_labels
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.metrics import brier_score_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from apm import AutoMarketClassifier, ForestClassifier

WEIGHT_FAILURE_REASON = (
    "A row's weight scales its bootstrap probability, which repeating the row only approximates."
)


@parametrize_with_checks(
    [AutoMarketClassifier(random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHT_FAILURE_REASON,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHT_FAILURE_REASON,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def compute_test_brier(estimator_class, X, y):
    """Fit on the first half of the rows, and return the Brier score on the second half."""
    split_index = len(y) // 2
    model = estimator_class(random_state=0).fit(X[:split_index], y[:split_index])
    return brier_score_loss(y[split_index:], model.predict_proba(X[split_index:])[:, 1])


def test_learns_column_equality():
    X = np.random.default_rng(0).integers(30, size=(3000, 4))
    X[::2, 1] = X[::2, 0]
    y = X[:, 0] == X[:, 1]
    forest_score = compute_test_brier(ForestClassifier, X, y)
    assert compute_test_brier(AutoMarketClassifier, X, y) < 0.2 * forest_score


@pytest.mark.parametrize("prior", [0.5, 0.1])
def test_noise_predicts_class_prior(prior):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 8))
    y = rng.random(1200) < prior
    prices = AutoMarketClassifier(random_state=0).fit(X[:600], y[:600]).predict_proba(X[600:])
    assert np.abs(prices[:, 1] - prior).mean() < 0.04


def test_result_independent_of_n_jobs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 5))
    y = rng.integers(3, size=600)
    serial = AutoMarketClassifier(n_jobs=1, random_state=0).fit(X, y)
    parallel = AutoMarketClassifier(n_jobs=2, random_state=0).fit(X, y)
    assert_array_equal(serial.predict_proba(X), parallel.predict_proba(X))


@pytest.fixture(scope="module")
def text_fit():
    """A model and its data: text, missing values, and a class that only row 0 has."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"color": rng.choice(["red", "green", "blue", None], 200), "empty": np.nan})
    y = np.where(X["color"] == "green", "go", "stop").astype(object)
    y[0] = "rare"
    return AutoMarketClassifier(random_state=0).fit(X, y), X, y


def test_keeps_single_row_class(text_fit):
    model, _, _ = text_fit
    assert model.classes_.tolist() == ["go", "rare", "stop"]


def test_learns_text_with_missing_values(text_fit):
    model, X, y = text_fit
    assert (model.predict(X)[1:] == y[1:]).all()


def test_ignores_zero_weight_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    y = rng.integers(2, size=100)
    weights = np.arange(100) < 60
    corrupted_X = np.where(weights[:, None], X, 1e6)
    corrupted_y = np.where(weights, y, 1 - y)
    expected = AutoMarketClassifier(random_state=0).fit(X, y, weights).predict_proba(X)
    model = AutoMarketClassifier(random_state=0).fit(corrupted_X, corrupted_y, weights)
    assert_array_equal(model.predict_proba(X), expected)


def test_learns_high_cardinality_column():
    """The column "noise" is uninformative, and must not make the model overconfident."""
    rng = np.random.default_rng(0)
    shop_ids = rng.integers(200, size=6000)
    log_odds = rng.normal(scale=1.5, size=200)[shop_ids]
    noise = rng.integers(2000, size=6000)
    X = pd.DataFrame({"shop": shop_ids.astype(str), "noise": noise.astype(str)})
    y = sample_labels(log_odds, rng)
    score = compute_test_brier(AutoMarketClassifier, X, y)
    assert score < 0.9 * compute_test_brier(ForestClassifier, X, y)
    assert score < 1.1 * brier_score_loss(y[3000:], expit(log_odds[3000:]))


@pytest.fixture(scope="module")
def custom_pool_weights():
    """The pool weights of a forest, a well-specified linear model and a random classifier."""
    participants = ["pairs", LINEAR_MEMBER, ("coin", DummyClassifier(strategy="stratified"))]
    model = AutoMarketClassifier(participants=participants, random_state=0)
    return model.fit(*make_noisy_data(1500, 0)).pool_weights_


def test_best_participant_has_largest_weight(custom_pool_weights):
    assert max(custom_pool_weights, key=custom_pool_weights.get) == ("linear", "trained")


def test_drops_uninformative_participant(custom_pool_weights):
    assert custom_pool_weights["coin", "trained"] == 0


def test_budget_training_disabled():
    model = AutoMarketClassifier(participants=["pairs"], train_budgets=False).fit(
        *make_noisy_data(200, 0)
    )
    assert list(model.pool_weights_) == [("pairs", "untrained")]


@pytest.mark.parametrize("participants", [[], "pairs", ["trees"], [("a", "b")]])
def test_rejects_invalid_participants(participants):
    with pytest.raises((ValueError, TypeError)):
        AutoMarketClassifier(participants=participants).fit(*make_noisy_data(50, 0))


@pytest.mark.parametrize(
    ("name", "compute_log_odds"),
    [
        ("additive", lambda X: 3 * np.abs(X[:, 0]) - 2 + X[:, 1]),
        ("network", lambda X: 4 - 3 * (X[:, 0] + X[:, 1]) ** 2),
        ("boosting", lambda X: 6 * ((X[:, 0] > 0.5) & (X[:, 1] < 0.5)) - 3),
    ],
)
def test_learner_recovers_true_probabilities(name, compute_log_odds):
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 4000, 4))
    model = AutoMarketClassifier(participants=[name], random_state=0)
    actual = model.fit(X, sample_labels(compute_log_odds(X), rng)).predict_proba(X_test)[:, 1]
    assert np.abs(actual - expit(compute_log_odds(X_test))).mean() < 0.04
