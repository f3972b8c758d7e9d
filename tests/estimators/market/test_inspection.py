"""The rules, beliefs and stakes that `richest` and `explain` report."""

import naive
import numpy as np
import pandas as pd
import pytest
from market_problems import (
    make_frame,
    make_market,
    make_split,
)
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB

from apm import ForestClassifier, MarketClassifier

X, y, X_test, _ = make_split()
FEATURE_NAMES = list("abcdef")


@pytest.fixture(scope="module")
def node_market():
    market = MarketClassifier(ForestClassifier(3), nodes="all", epochs=2, random_state=0)
    return market.fit(pd.DataFrame(X, columns=FEATURE_NAMES), y)


def test_richest_is_sorted_by_budget(node_market):
    budgets = [participant.budget for participant in node_market.richest(30)]
    assert budgets == sorted(node_market.budgets_, reverse=True)[:30]


def test_beliefs_sum_to_one(node_market):
    for participant in node_market.richest(30):
        assert sum(participant.belief.values()) == pytest.approx(1)


def test_rules_select_active_rows(node_market):
    frame = pd.DataFrame(X_test[:20], columns=FEATURE_NAMES)
    active_sets = [
        {position.participant for position in node_market.explain(frame[index : index + 1])}
        for index in range(20)
    ]
    for node in node_market.richest(30):
        is_selected = [True] * 20 if node.rule == "always" else frame.eval(node.rule).tolist()
        assert is_selected == [node.participant in active_set for active_set in active_sets]


def collect_rules(table, labels):
    market = make_market(epochs=0).fit(table, labels)
    return {participant.rule for participant in market.richest(99)}


def test_rules_format_categories():
    frame, labels = make_frame()
    assert collect_rules(frame[["city"]], labels) == {"city in {a}", "city in {b}", "city in {c}"}


def test_rules_format_dates():
    _, labels = make_frame()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.where(labels == "yes", 2, 0), "D")
    expected = {"day <= 2020-01-02T00:00:00", "day > 2020-01-02T00:00:00"}
    assert collect_rules(pd.DataFrame({"day": days}), labels) == expected


def test_rules_format_missing_values():
    _, labels = make_frame()
    table = np.where(labels == "yes", np.nan, 1)[:, None]
    assert collect_rules(table, labels) == {"x0 is missing", "x0 is known"}


@pytest.fixture(scope="module", params=list(naive.BETS))
def mixed_market(request):
    members = [("trees", ForestClassifier(7)), ("bayes", GaussianNB())]
    return MarketClassifier(members, betting=request.param, epochs=1, random_state=0).fit(X, y)


@pytest.fixture
def stakes(mixed_market):
    """The stakes on the first test row, of shape (positions, classes)."""
    positions = mixed_market.explain(X_test[:1])
    return np.array(
        [[position.stakes.get(label, 0) for label in range(3)] for position in positions]
    )


def test_explain_lists_active_members(mixed_market):
    expected = {"bayes", *(f"trees, tree {index}" for index in range(7))}
    assert {position.member for position in mixed_market.explain(X_test[:1])} == expected


def test_normalized_stakes_equal_price(mixed_market, stakes):
    assert_allclose(stakes.sum(axis=0) / stakes.sum(), mixed_market.predict_proba(X_test[:1])[0])


def test_positions_are_sorted_by_stake(stakes):
    assert (np.diff(stakes.sum(axis=1)) <= 0).all()


def test_explain_rejects_multiple_rows(mixed_market):
    with pytest.raises(ValueError, match="one row"):
        mixed_market.explain(X_test)
