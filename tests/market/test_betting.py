"""Registration and validation of betting functions."""

import naive
import numpy as np
import pytest
from sklearn.datasets import load_iris

from apm import MarketClassifier, equilibrium_price
from apm.market.betting import BUILT_IN_BETTINGS, Betting


def test_built_ins_have_oracles():
    assert BUILT_IN_BETTINGS.keys() == naive.BETS.keys()


def test_missing_solver_rejected():
    with pytest.raises(TypeError, match="must define `bet` and `solve`"):

        class Incomplete(Betting, name="incomplete"):
            def bet(self, share, price):
                return 0.5 * share

    assert "incomplete" not in BUILT_IN_BETTINGS


@pytest.mark.parametrize(
    ("betting", "message"),
    [
        ("unknown", "betting.* must be one of"),
        (lambda h, c: h * c, r"bet\(0.01, c\) / c does not"),
        (lambda h, c: c, "decrease in c"),
        (lambda h, c: h * c**2, "decrease in c"),
        (lambda h, c: 2 * h, "from 0 to 1"),
        (lambda h, c: h - c, "from 0 to 1"),
        (lambda h, c: h / c, "from 0 to 1"),
        (lambda h, c: 1.0 if h > c else 0.0, "jumps"),
        (lambda h, c: 0.0, "never bets"),
        (lambda h: h, "cannot be called with two floats"),
        (lambda h, c: h * undefined_rate, "undefined_rate"),  # noqa: F821
        (lambda h, c: pytest.approx(h), "numba can compile"),
        (max, "plain function"),
    ],
)
def test_invalid_betting_function_rejected(betting, message):
    with pytest.raises(ValueError, match=message):
        equilibrium_price([1, 1], np.eye(2), betting)


def compute_kelly_bet(h, c, fraction=0.5):
    return interpolate(c, h, fraction)


def interpolate(start, end, fraction):
    return start + fraction * (end - start)


def compute_root_bet(h, c):
    return h * c**0.5


@pytest.mark.parametrize("seed", range(5))
def test_fractional_kelly_price_is_mean_belief(seed):
    """The function has a default argument, calls a helper, and bets on a belief of zero."""
    rng = np.random.default_rng(seed)
    budgets = rng.random(6)
    beliefs = np.vstack([rng.dirichlet(np.ones(4), 4), np.eye(4)[:2]])
    expected = np.average(beliefs, axis=0, weights=budgets)
    assert equilibrium_price(budgets, beliefs, compute_kelly_bet) == pytest.approx(expected)


def test_bet_may_vanish_at_zero_price():
    """The price equations give each class a price proportional to its squared support."""
    price = equilibrium_price([3, 1], [[0.6, 0.4, 0], [0.2, 0.7, 0.1]], compute_root_bet)
    squared_supports = np.array([2, 1.9, 0.1]) ** 2
    assert price == pytest.approx(squared_supports / squared_supports.sum(), abs=1e-8)


def test_half_kelly_halves_learning_rate():
    """Half of each bet is proportional to the price, and so neither wins nor loses."""
    X, y = load_iris(return_X_y=True)
    kelly, constant = (
        MarketClassifier(betting=betting, eta=eta, epochs=2, random_state=0).fit(X, y)
        for betting, eta in ((compute_kelly_bet, 0.2), ("constant", 0.1))
    )
    np.testing.assert_allclose(kelly.budgets_, constant.budgets_, rtol=1e-6)
