"""Training of the budgets by `fit` and `partial_fit`, and the resulting prices."""

import pickle

import naive
import numpy as np
import pytest
from market_problems import (
    each_betting,
    is_left,
    make_market,
    make_noise,
    make_split,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from apm import ForestClassifier, MarketClassifier, Specialist


@pytest.mark.parametrize(
    "forest_class", [ForestClassifier, RandomForestClassifier, ExtraTreesClassifier]
)
def test_untrained_market_equals_forest(forest_class):
    X, y, X_test, _ = make_split()
    X[::7, 0] = np.nan
    X_test[::5, :2] = np.nan
    forest = forest_class(10, min_samples_split=20, random_state=0)
    if forest_class is not ForestClassifier:
        forest.set_params(class_weight={0: 1, 1: 0.3, 2: 7})
    expected = forest.fit(X, y).predict_proba(X_test)
    for member in (forest, FrozenEstimator(forest)):
        market = MarketClassifier(member, epochs=0).fit(X, y)
        assert_allclose(market.predict_proba(X_test), expected, rtol=0, atol=1e-12)


def test_default_forest_uses_market_seed():
    X, y, X_test, _ = make_split()
    market = MarketClassifier(epochs=0, random_state=3).fit(X, y)
    forest = ForestClassifier(random_state=3).fit(X, y)
    assert_allclose(market.predict_proba(X_test), forest.predict_proba(X_test), atol=1e-12)


@each_betting
@pytest.mark.parametrize("nodes", ["leaves", "all"])
def test_mixed_members_match_oracle(betting, nodes):
    X, y, X_new, y_new = make_split()
    forest = RandomForestClassifier(2, max_depth=2, random_state=0).fit(X, y)
    bayes = GaussianNB().fit(X, y)
    ridge = RidgeClassifier().fit(X, y)
    members = [
        ("trees", FrozenEstimator(forest)),
        ("left", Specialist(FrozenEstimator(bayes), is_left)),
        ("ridge", FrozenEstimator(ridge)),
    ]
    X_new = X_new[:6]
    y_new = y_new[:6]
    weights = np.array([1, 0, 2, 0.5, 1, 3])
    member_beliefs = []
    for tree in forest.estimators_:
        node_beliefs = tree.decision_path(X_new).toarray()[:, :, None] * tree.tree_.value[:, 0]
        member_beliefs.append(node_beliefs[:, (tree.tree_.feature < 0) | (nodes == "all")])
    member_beliefs.append((bayes.predict_proba(X_new) * is_left(X_new)[:, None])[:, None])
    member_beliefs.append(np.eye(3)[ridge.predict(X_new)][:, None])
    beliefs = np.concatenate(member_beliefs, axis=1)
    bet = naive.BETS[betting]
    expected_budgets = naive.train_budgets(
        np.ones(beliefs.shape[1]), beliefs, y_new, bet, 0.1 * weights
    )

    market = MarketClassifier(members, nodes=nodes, betting=betting)
    market.partial_fit(X_new, y_new, sample_weight=weights)
    assert_allclose(np.sort(market.budgets_), np.sort(expected_budgets), rtol=1e-6)
    expected_prices = [
        naive.compute_price(expected_budgets, row_beliefs, bet) for row_beliefs in beliefs
    ]
    assert_allclose(market.predict_proba(X_new), expected_prices, atol=1e-6)


@each_betting
def test_pickled_custom_betting_matches_builtin(betting):
    X, y, X_test, _ = make_split(row_count=100)
    built_in = make_market(betting=betting, epochs=2).fit(X, y)
    custom = pickle.loads(
        pickle.dumps(make_market(betting=naive.BETS[betting], epochs=2).fit(X, y))
    )
    assert_allclose(custom.budgets_, built_in.budgets_, rtol=1e-6)
    assert_allclose(custom.predict_proba(X_test), built_in.predict_proba(X_test), atol=1e-6)


@each_betting
def test_ties_go_to_first_class(betting):
    X, y, X_test, _ = make_split(2)
    market = MarketClassifier(ExtraTreesClassifier(2), betting=betting, epochs=0, random_state=0)
    probabilities = market.fit(X, y).predict_proba(X_test)
    assert (probabilities[:, 0] == probabilities[:, 1]).any()
    assert_array_equal(market.predict(X_test), probabilities.argmax(axis=1))


@pytest.mark.parametrize("betting", ["constant", naive.compute_custom_bet])
def test_chunked_order_book_matches_whole(betting, monkeypatch):
    X, y, *_ = make_split()
    expected = make_market(betting=betting, epochs=2).fit(X, y).budgets_
    monkeypatch.setattr("apm.market.book.MAX_ENTRIES_PER_BOOK", 100)
    assert_allclose(make_market(betting=betting, epochs=2).fit(X, y).budgets_, expected, rtol=1e-9)


@each_betting
def test_long_training_preserves_invariants(betting):
    rng = np.random.default_rng(0)
    y = np.arange(260) % 26
    X = np.c_[y + (y > 12) * rng.normal(size=260), (y > 12) * rng.normal(size=260)]
    market = make_market(betting=betting, epochs=200).fit(X, y)
    probabilities = market.predict_proba(np.r_[X, X + 0.4])
    assert (probabilities.max(axis=1) == 1).any()
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    assert 0 < market.budgets_.min() < 0.1
    assert_allclose(market.budgets_.mean(), 1, rtol=1e-9)


@each_betting
def test_huge_weight_keeps_budgets_positive(betting):
    X, y, *_ = make_split()
    market = make_market(betting=betting, epochs=2).fit(X, y)
    market.partial_fit(X, y, sample_weight=np.full(300, 1e12))
    assert market.budgets_.min() > 0
    assert_allclose(market.budgets_.mean(), 1, rtol=1e-9)


@pytest.fixture(scope="module")
def digits():
    """The training set and the test set."""
    X, y = load_digits(return_X_y=True)
    return (X[::2], y[::2]), (X[1::2], y[1::2])


@pytest.fixture(scope="module")
def digits_market(digits):
    train, _ = digits
    return make_market().fit(*train)


def test_auto_epochs_lower_validation_score(digits_market):
    scores = digits_market.validation_scores_
    assert scores[digits_market.epochs_] < scores[0]


def test_auto_epochs_equal_fixed_epochs(digits, digits_market):
    train, _ = digits
    fixed_market = make_market(epochs=digits_market.epochs_).fit(*train)
    assert_array_equal(fixed_market.budgets_, digits_market.budgets_)


def test_auto_epochs_improve_on_forest(digits, digits_market):
    _, test = digits
    forest = digits_market.estimators_[0]
    assert naive.compute_brier_score(digits_market, *test) < 0.9 * naive.compute_brier_score(
        forest, *test
    )


@pytest.mark.parametrize("min_samples_split", [5, 100])
def test_auto_epochs_avoid_overfitting_noise(min_samples_split):
    market = MarketClassifier(ForestClassifier(50, min_samples_split=min_samples_split))
    test = make_noise(3000, 99)
    ratios = []
    for seed in range(3):
        train = make_noise(400, seed)
        models = [
            clone(market).set_params(epochs=epochs, random_state=seed) for epochs in (0, "auto", 10)
        ]
        scores = np.array([naive.compute_brier_score(model.fit(*train), *test) for model in models])
        ratios.append(scores[1:] / scores[0])
    auto_ratio, ten_epoch_ratio = np.mean(ratios, axis=0)
    assert auto_ratio < 1.01
    assert ten_epoch_ratio > 1.05


@pytest.mark.parametrize("method_name", ["fit", "partial_fit"])
def test_overfitted_member_loses_budget(method_name):
    X, y = make_noise(400, 0)
    members = [("nearest", KNeighborsClassifier(1)), ("prior", DummyClassifier())]
    market = getattr(MarketClassifier(members, epochs=1, random_state=0), method_name)(X, y)
    assert market.richest(1)[0].member == "prior"


@each_betting
def test_partial_fit_batch_size_invariance(betting):
    X, y, X_new, y_new = make_split()
    members = [("trees", ForestClassifier(5, random_state=0)), ("bayes", GaussianNB())]
    frozen = [(name, FrozenEstimator(member.fit(X, y))) for name, member in members]
    single_batch_market = MarketClassifier(frozen, betting=betting).partial_fit(X_new, y_new)
    market = clone(single_batch_market)
    for batch in np.split(np.arange(300), [1, 2, 40, 41]):
        market = pickle.loads(pickle.dumps(market.partial_fit(X_new[batch], y_new[batch])))
    assert single_batch_market.budgets_.std() > 0.01
    assert_array_equal(market.budgets_, single_batch_market.budgets_)
    assert_array_equal(market.class_count_, np.bincount(y_new))


@pytest.fixture
def online_market():
    """A market after a first batch that lacks the declared class 2."""
    X, y, *_ = make_split()
    return make_market().partial_fit(X[y < 2], y[y < 2], classes=[0, 1, 2])


def test_later_batches_update_only_budgets(online_market):
    X, _, X_new, y_new = make_split()
    leaves = online_market.estimators_[0].apply(X)
    budgets = online_market.budgets_.copy()
    online_market.partial_fit(X_new, y_new)
    assert_array_equal(online_market.estimators_[0].apply(X), leaves)
    assert (online_market.budgets_ != budgets).any()
    assert not online_market.predict_proba(X)[:, 2].any()


def test_later_batch_rejects_new_class(online_market):
    X, y, *_ = make_split()
    with pytest.raises(ValueError, match="never seen the class 3"):
        online_market.partial_fit(X, y, classes=[0, 1, 2, 3])
