"""Random markets, and wrappers that price and train them on dense arrays."""

import naive
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

from apm.estimators.market.betting import resolve_betting
from apm.market.markets import Markets
from apm.market.participants import Participation
from apm.market.rows import MarketTrainingSet

BETTINGS = [*naive.BETS, naive.compute_custom_bet]
each_betting = pytest.mark.parametrize("betting", BETTINGS)
each_market_without_bets = pytest.mark.parametrize(
    ("betting", "belief"),
    [
        (betting, belief)
        for name, belief in [
            ("aggressive", [0.2, 0.3, 0.5]),
            ("aggressive", [0, 1, 0]),
            ("linear", [0, 1, 0]),
        ]
        for betting in (name, naive.BETS[name])  # A function selects the general solver.
    ],
)
deterministic = settings(derandomize=True, deadline=None, max_examples=80, database=None)


EMPTY_ROW_INDEX = 11
# Under aggressive betting, each participant bets its whole budget on each of five classes.
EXCESS_BET_BELIEFS = (1 - np.eye(6)) / 5


def get_oracle_bet(betting):
    return naive.BETS.get(betting, betting)


def draw_beliefs(rng, participant_count, class_count, belief_type):
    shape = (participant_count, class_count)
    if belief_type == "certain":
        return np.eye(class_count)[rng.integers(class_count, size=participant_count)]
    if belief_type == "leaves":  # few distinct shares, and many zeros
        return rng.multinomial(4, rng.dirichlet(np.ones(class_count)), participant_count) / 4
    shares = rng.random(shape) ** 8 if belief_type == "peaked" else 1 + 0.05 * rng.random(shape)
    return shares / shares.sum(axis=1, keepdims=True)


@st.composite
def draw_market(draw, orders_of_magnitude=(0, 3, 100)):
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    participant_count = draw(st.sampled_from([1, 2, 5, 40, 400]))
    class_count = draw(st.sampled_from([2, 3, 7, 26]))
    belief_type = draw(st.sampled_from(["certain", "leaves", "peaked", "close"]))
    budgets = 10 ** (
        draw(st.sampled_from(orders_of_magnitude)) * rng.uniform(-0.5, 0.5, participant_count)
    )
    return budgets, draw_beliefs(rng, participant_count, class_count, belief_type)


def make_sparse_market():
    """Return beliefs with inactive participants and none at `EMPTY_ROW_INDEX`, and budgets."""
    rng = np.random.default_rng(0)
    rows = draw_beliefs(rng, 30 * 9, 4, "leaves").reshape(30, 9, 4)
    rows[rng.random((30, 9)) < 0.3] = 0
    rows[EMPTY_ROW_INDEX] = 0
    return rows, rng.uniform(0.1, 3, 9)


def make_participation(rows):
    """Convert `rows[row, participant, class]`. An all-zero belief means inactive."""
    return Participation.from_dense(np.array(rows, float).transpose(1, 0, 2))


def make_market(budgets, betting):
    return Markets((resolve_betting(betting, 0.01),), np.array(budgets, float).reshape(-1, 1))


def compute_prices(rows, budgets, betting):
    return make_market(budgets, betting).compute_prices(make_participation(rows))[0]


def train_budgets(budgets, rows, labels, betting, eta=0.1):
    market = make_market(budgets, betting)
    market.train(
        MarketTrainingSet(make_participation(rows), np.array(labels), np.ones(len(labels))), [eta]
    )
    return market.budgets[:, 0]
