"""Ensembles of frozen members, trained on rows that may overlap the members' training rows."""

from functools import partial

import naive
import numpy as np
import pytest
from problems import LINEAR_MEMBER, fit_clone, make_noisy_data
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from apm import ForestClassifier, MarketClassifier, WeightedVoteClassifier

pytestmark = pytest.mark.filterwarnings("ignore:The frozen members")
# The rows that train the ensemble. Its frozen members are fitted on the first 500.
ROW_SLICES = {
    "identical": slice(500),
    "subset": slice(250),
    "overlapping": slice(250, 750),
    "disjoint": slice(500, None),
}
each_overlap = pytest.mark.parametrize("row_slice", ROW_SLICES.values(), ids=ROW_SLICES)


def fit_frozen_members(models, X, y):
    return [
        (f"m{index}", FrozenEstimator(clone(model).fit(X, y))) for index, model in enumerate(models)
    ]


@each_overlap
@pytest.mark.parametrize(
    "overfitted_model",
    [
        DecisionTreeClassifier(random_state=0),
        KNeighborsClassifier(5),
        GradientBoostingClassifier(n_estimators=30, max_depth=5, random_state=0),
        RandomForestClassifier(3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_loss_bounded_by_equal_weights(overfitted_model, row_slice):
    X, y = make_noisy_data(1000, 0)
    test = make_noisy_data(3000, 1)
    members = fit_frozen_members(
        [LINEAR_MEMBER[1], GaussianNB(), overfitted_model], X[:500], y[:500]
    )

    def evaluate_model(model):
        return naive.compute_brier_score(fit_clone(model, X[row_slice], y[row_slice]), *test)

    equal_weight_brier = evaluate_model(MarketClassifier(members, epochs=0))
    assert evaluate_model(MarketClassifier(members)) < 1.04 * equal_weight_brier
    # The vote gets a wider tolerance because it uses labels, not probabilities.
    assert evaluate_model(WeightedVoteClassifier(members)) < 1.12 * equal_weight_brier
    log_odds_vote = WeightedVoteClassifier(members, weights="log-odds")
    assert evaluate_model(log_odds_vote) < 1.12 * equal_weight_brier


@each_overlap
@pytest.mark.parametrize(
    "forest",
    [
        ForestClassifier(30),
        RandomForestClassifier(30, max_depth=4),
        RandomForestClassifier(30, min_samples_leaf=8, class_weight={0: 1, 1: 1.2}),
        RandomForestClassifier(30, max_samples=0.3),
        ExtraTreesClassifier(30),
        ExtraTreesClassifier(30, max_depth=6),
    ],
    ids=repr,
)
def test_memorized_noise_is_not_reinforced(forest, row_slice):
    X, _ = make_noisy_data(1000, 0)
    X_test, _ = make_noisy_data(3000, 1)
    rng = np.random.default_rng(2)
    y = rng.integers(2, size=1000)
    y_test = rng.integers(2, size=3000)
    forest = fit_clone(forest, X[:500], y[:500])
    market = fit_clone(MarketClassifier(FrozenEstimator(forest)), X[row_slice], y[row_slice])
    assert naive.compute_brier_score(market, X_test, y_test) < 1.03 * naive.compute_brier_score(
        forest, X_test, y_test
    )


@pytest.fixture(scope="module")
def digits():
    """Three disjoint sets: for the forest, for the market, and for testing."""
    X, y = load_digits(return_X_y=True)
    return [(X[start::3], y[start::3]) for start in range(3)]


@pytest.fixture(scope="module")
def digits_forest(digits):
    return fit_clone(ExtraTreesClassifier(40), *digits[0])


@pytest.mark.filterwarnings("error")
def test_unseen_rows_improve_frozen_forest(digits, digits_forest):
    _, unseen, test = digits
    market = fit_clone(MarketClassifier(FrozenEstimator(digits_forest)), *unseen)
    assert naive.compute_brier_score(market, *test) < 0.9 * naive.compute_brier_score(
        digits_forest, *test
    )


@pytest.mark.filterwarnings("error")
def test_forest_training_rows_warn(digits, digits_forest):
    (X_seen, y_seen), (X_unseen, y_unseen), _ = digits
    market = MarketClassifier(FrozenEstimator(digits_forest), random_state=0)
    with pytest.warns(UserWarning, match="may have been fitted on them"):
        market.fit(np.r_[X_seen, X_unseen[:60]], np.r_[y_seen, y_unseen[:60]])


@pytest.mark.parametrize(
    "make_ensemble", [MarketClassifier, partial(WeightedVoteClassifier, weights="log-odds")]
)
def test_accurate_frozen_member_dominates(make_ensemble):
    X, _ = make_noisy_data(6000, 0)
    y = (X.sum(axis=1) > 0).astype(int)
    random_members = [DummyClassifier(strategy="uniform", random_state=seed) for seed in range(4)]
    members = fit_frozen_members([LINEAR_MEMBER[1], *random_members], X[:4000], y[:4000])
    assert (
        fit_clone(make_ensemble(members), X[4000:4300], y[4000:4300]).score(X[4300:], y[4300:])
        > 0.97
    )
