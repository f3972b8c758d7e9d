"""Equilibrium prices, compared with the paper's equations and the oracle."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from market.helpers import (
    EXCESS_BET_BELIEFS,
    compute_prices,
    deterministic,
    draw_beliefs,
    draw_market,
    each_betting,
    each_market_without_bets,
    get_oracle_bet,
    make_sparse_market,
)
from numpy.testing import assert_allclose

from apm import equilibrium_price


def assert_equilibrium(budgets, beliefs, betting):
    price = equilibrium_price(budgets, beliefs, betting)
    demand = budgets / budgets.sum() @ naive.compute_bets(beliefs, price, get_oracle_bet(betting))
    assert price.min() >= 0
    assert abs(price.sum() - 1) < 1e-12
    assert_allclose(demand, demand.sum() * price, rtol=0, atol=1e-10)


@each_betting
@deterministic
@given(market=draw_market())
def test_prices_solve_equation_5(betting, market):
    assert_equilibrium(*market, betting)


@each_betting
@pytest.mark.parametrize("shape", [(20_000, 3), (200, 1000)])
@pytest.mark.parametrize("orders_of_magnitude", [1, 100])
def test_large_markets_solve_equation_5(betting, shape, orders_of_magnitude):
    rng = np.random.default_rng(0)
    budgets = 10 ** rng.uniform(-orders_of_magnitude, 0, shape[0])
    assert_equilibrium(budgets, draw_beliefs(rng, *shape, "peaked"), betting)


@pytest.mark.parametrize("betting", naive.BETS)
@deterministic
@given(market=draw_market(orders_of_magnitude=(0, 3)))
def test_solvers_match_general_solver(betting, market):
    assert_allclose(
        equilibrium_price(*market, betting),
        equilibrium_price(*market, get_oracle_bet(betting)),
        atol=1e-10,
    )


@pytest.mark.parametrize("epsilon", [1e-13, 1e-15, 1e-300])
def test_small_epsilon_converges(epsilon):
    rng = np.random.default_rng(0)
    for _ in range(1500):
        budgets = rng.uniform(0.1, 1, 5)
        beliefs = draw_beliefs(rng, 5, 3, "close")
        expected = equilibrium_price(budgets, beliefs, "aggressive", 1e-11)
        assert_allclose(
            equilibrium_price(budgets, beliefs, "aggressive", epsilon), expected, rtol=0, atol=1e-10
        )


@each_betting
@settings(deterministic, max_examples=10)
@given(market=draw_market(orders_of_magnitude=(0, 2)))
def test_prices_match_oracle(betting, market):
    expected = naive.compute_price(*market, get_oracle_bet(betting))
    assert_allclose(equilibrium_price(*market, betting), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("betting", "expected"),
    [("constant", [0.9, 0.1]), ("linear", [0.75, 0.25]), ("aggressive", [0.9, 0.1])],
)
def test_closed_form_prices(betting, expected):
    assert_allclose(equilibrium_price([9, 1], np.eye(2), betting), expected)


def test_unit_epsilon_matches_linear():
    """This holds for beliefs that are 0 or 1."""
    assert_allclose(equilibrium_price([9, 1], np.eye(2), "aggressive", epsilon=1), [0.75, 0.25])


def test_huge_budgets_do_not_overflow():
    assert_allclose(equilibrium_price([0, 1e308, 1e308], np.eye(3)), [0, 0.5, 0.5])


@each_betting
def test_rows_are_priced_independently(betting):
    rows, budgets = make_sparse_market()
    prices = compute_prices(rows, budgets, betting)
    for beliefs, price in zip(rows, prices, strict=True):
        is_active = beliefs.any(axis=1)
        expected = 0
        if is_active.any():
            expected = equilibrium_price(budgets[is_active], beliefs[is_active], betting)
        assert_allclose(price, expected, atol=1e-12)


@each_market_without_bets
def test_price_without_bets_is_belief(betting, belief):
    assert_allclose(equilibrium_price([1, 2, 5], [belief] * 3, betting), belief, atol=1e-12)


@pytest.mark.parametrize("betting", ["aggressive", naive.compute_aggressive_bet])
def test_price_with_excess_bets(betting):
    assert_allclose(equilibrium_price(np.ones(6), EXCESS_BET_BELIEFS, betting), 1 / 6)


@pytest.mark.parametrize(
    ("budgets", "beliefs", "message"),
    [
        ([1, 1], [[1, 0]], "shape"),
        ([1], [1, 0], "shape"),
        ([], np.empty((0, 2)), "not all zero"),
        ([0], [[1, 0]], "not all zero"),
        ([1, -1], np.eye(2), "not negative"),
        ([1, np.nan], np.eye(2), "finite"),
        ([1, np.inf], np.eye(2), "finite"),
        ([1], [[0.5, 0.4]], "sum to 1"),
        ([1], [[1.5, -0.5]], "not negative"),
        ([1], [[np.nan, 1]], "sum to 1"),
        ([1], [[]], "sum to 1"),
    ],
)
def test_invalid_market_rejected(budgets, beliefs, message):
    with pytest.raises(ValueError, match=message):
        equilibrium_price(budgets, beliefs)
