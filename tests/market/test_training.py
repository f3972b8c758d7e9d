"""Budget training, compared with the paper's equations and the oracle."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from market.helpers import (
    EMPTY_ROW_INDEX,
    EXCESS_BET_BELIEFS,
    compute_prices,
    deterministic,
    draw_beliefs,
    draw_market,
    each_betting,
    each_market_without_bets,
    get_oracle_bet,
    make_market,
    make_participation,
    make_sparse_market,
    train_budgets,
)
from numpy.testing import assert_allclose, assert_array_equal

from apm.estimators.market.betting import resolve_betting
from apm.market.markets import Markets
from apm.market.participants import Participation
from apm.market.rows import MarketTrainingSet


@each_betting
@settings(deterministic, max_examples=30)
@given(market=draw_market(), eta=st.sampled_from([0.1, 1.0, 50.0]))
def test_total_budget_conserved(betting, market, eta):
    budgets, beliefs = market
    for label in range(beliefs.shape[1]):
        new_budgets = train_budgets(budgets, [beliefs], [label], betting, eta)
        assert new_budgets.min() > 0
        assert_allclose(new_budgets.sum(), budgets.sum(), rtol=1e-12)


@each_betting
@pytest.mark.parametrize(
    ("class_count", "belief_type"), [(2, "peaked"), (3, "leaves"), (6, "peaked")]
)
def test_training_matches_oracle(betting, class_count, belief_type):
    rng = np.random.default_rng(class_count)
    rows = draw_beliefs(rng, 8 * 12, class_count, belief_type).reshape(8, 12, class_count)
    rows[rng.random((8, 12)) < 0.3] = 0
    labels = rng.integers(class_count, size=8)
    expected = naive.train_budgets(
        np.ones(12), rows, labels, get_oracle_bet(betting), np.full(8, 0.1)
    )
    assert expected.std() > 0.005
    assert_allclose(train_budgets(np.ones(12), rows, labels, betting), expected, rtol=1e-6)


@pytest.mark.parametrize("market_count", [2, 3, 4])
def test_joint_markets_match_separate(market_count):
    rng = np.random.default_rng(market_count)
    rows = draw_beliefs(rng, 40 * 30, 5, "leaves").reshape(40, 30, 5)
    rows[rng.random((40, 30)) < 0.3] = 0
    labels = rng.integers(5, size=40)
    participation = make_participation(rows)
    bettings = ["constant", "linear", "aggressive", naive.compute_custom_bet][:market_count]
    etas = [0.1, 0.05, 0.15, 0.2][:market_count]
    joint_markets = Markets.with_equal_budgets(
        [resolve_betting(betting, 0.01) for betting in bettings], 30
    )
    joint_markets.train(MarketTrainingSet(participation, labels, np.ones(40)), etas)
    for column, (betting, eta) in enumerate(zip(bettings, etas, strict=True)):
        separate_budgets = train_budgets(np.ones(30), rows, labels, betting, eta)
        assert_allclose(joint_markets.budgets[:, column], separate_budgets, rtol=1e-9)
        assert_allclose(
            joint_markets.compute_prices(participation)[column],
            compute_prices(rows, separate_budgets, betting),
            atol=1e-10,
        )


def test_manual_example_budgets():
    participation = Participation.from_dense(np.array([[[0.9, 0.1]], [[0.6, 0.4]], [[0.2, 0.8]]]))
    market = make_market([2, 1, 1], "constant")
    market.train(MarketTrainingSet(participation, np.array([0]), np.ones(1)), [0.1])
    assert market.budgets[:, 0].round(2).tolist() == [2.08, 0.99, 0.93]


@each_betting
def test_empty_row_keeps_budgets(betting):
    rows, budgets = make_sparse_market()
    assert_array_equal(train_budgets(budgets, [rows[EMPTY_ROW_INDEX]], [0], betting), budgets)


@each_market_without_bets
def test_no_bets_keep_budgets(betting, belief):
    budgets = [1, 2, 5]
    for label in range(3):
        new_budgets = train_budgets(budgets, [[belief] * 3], [label], betting)
        assert_allclose(new_budgets, budgets, rtol=1e-12)


@pytest.mark.parametrize("betting", [*naive.BETS, naive.compute_linear_bet])
def test_zero_price_keeps_budgets(betting):
    assert_array_equal(
        train_budgets([1, 2], [[[0.9, 0.1, 0], [0.2, 0.8, 0]]], [2], betting), [1, 2]
    )


@pytest.mark.parametrize("betting", ["aggressive", naive.compute_aggressive_bet])
def test_excess_bets_lower_eta(betting):
    budgets = train_budgets(np.ones(6), [EXCESS_BET_BELIEFS], [0], betting, eta=1.0)
    # At eta = 1 / 5, the participant with no bet on the true class loses exactly its whole budget.
    assert_allclose(budgets, [0] + [1.2] * 5, atol=1e-12)


@pytest.mark.parametrize("betting", naive.BETS)
def test_budgets_do_not_underflow(betting):
    beliefs = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    budgets = train_budgets(np.ones(3), [beliefs] * 20_000, [0] * 20_000, betting, eta=0.9)
    assert 0 < budgets[1] < 1e-6
    assert_allclose(budgets.sum(), 3)
    losers_only = [[[0, 0, 0], *beliefs[1:]]]
    assert_allclose(compute_prices(losers_only, budgets, betting), [[0, 0.5, 0.5]])
