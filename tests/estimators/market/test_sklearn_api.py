"""Compatibility with scikit-learn's estimator checks and meta-estimators."""

import pytest
from market_problems import (
    FullDomain,
    make_split,
)
from sklearn.base import clone
from sklearn.ensemble import (
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from apm import (
    ForestClassifier,
    ForestRegressor,
    MarketClassifier,
    MarketRegressor,
    Specialist,
    WeightedVoteClassifier,
)


def get_expected_failures(estimator):
    if isinstance(estimator, Specialist):
        return {}
    reason = "Repeating a row changes the bootstrap draws and the order of bets; a weight does not."
    return {
        f"check_sample_weight_equivalence_on_{layout}_data": reason
        for layout in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        ForestClassifier(10),
        MarketClassifier(),
        MarketClassifier(RandomForestClassifier(3)),
        MarketClassifier(
            [(f"tree{depth}", DecisionTreeClassifier(max_depth=depth)) for depth in (2, 9)]
        ),
        Specialist(DecisionTreeClassifier(random_state=0), FullDomain()),
        ForestRegressor(10),
        MarketRegressor(ForestRegressor(10)),
        MarketRegressor(
            [("forest", RandomForestRegressor(2)), ("tree", DecisionTreeRegressor(max_depth=4))]
        ),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def search():
    market = MarketClassifier([("trees", ForestClassifier(5)), ("bayes", GaussianNB())], epochs=2)
    pipeline = make_pipeline(StandardScaler(), market.set_params(random_state=0))
    grid = {"marketclassifier__trees__min_samples_split": [5, 50]}
    return GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")


def test_search_sets_member_parameters(search):
    X, y, *_ = make_split(2)
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 2


def test_nested_cross_validation(search):
    X, y, *_ = make_split(2)
    assert cross_val_score(search, X, y, cv=2, scoring="accuracy").mean() > 0.7


@pytest.mark.parametrize("ensemble_class", [MarketClassifier, WeightedVoteClassifier])
def test_members_get_distinct_seeds(ensemble_class):
    X, y, *_ = make_split()
    tree = DecisionTreeClassifier(max_features=1)
    members = [("a", tree), ("b", tree), ("c", clone(tree).set_params(random_state=77))]
    first, second, seeded = ensemble_class(members, random_state=2**32 - 1).fit(X, y).estimators_
    assert first.random_state != second.random_state
    assert seeded.random_state == 77
    assert tree.random_state is None


def test_silent_by_default(capsys):
    X, y, *_ = make_split()
    MarketClassifier(epochs=3).fit(X, y)
    assert capsys.readouterr().err == ""


def test_verbose_prints_progress(capsys):
    X, y, *_ = make_split()
    MarketClassifier(epochs=3, verbose=1).fit(X, y)
    stderr = capsys.readouterr().err
    assert "Growing trees: 100/100" in stderr
    assert "Training budgets: 3/3" in stderr
