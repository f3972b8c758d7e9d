"""Budget training (Algorithms 2 and 3).

On a row of class `y` and price `c`, each active participant's budget `b` changes by eq. 4:

    b += eta * b * (bet(h[y], c[y]) / c[y] - sum over k of bet(h[k], c[k]))
"""

from typing import NamedTuple

import numpy as np

from apm.market.betting import Betting
from apm.market.book import Bids, Book
from apm.market.budgets import RowBudgets, make_row_budgets, sum_budgets
from apm.market.solvers.support import SCRATCH_ROW_COUNT, compute_support
from apm.native.arrays import empty, zeros
from apm.native.compilation import inlined, kernel, make_tuple_loop
from apm.native.dtypes import unsigned
from apm.native.simd import (
    WIDTH,
    broadcast_scalar,
    get_lane_count,
    load_partial_vector,
    load_vector,
    store_vector,
    sum_lanes,
)

# Budgets are clamped to this minimum, so that no price underflows to 0 / 0.
MIN_BUDGET = 1e-100
_MAX_ODDS = 1e300


class _Scratch(NamedTuple):
    budgets: RowBudgets
    solver: np.ndarray  # (SCRATCH_ROWS, classes)
    price: np.ndarray  # (classes,)
    bets: np.ndarray  # (bids + WIDTH,)
    gain: np.ndarray  # (bids, lanes): as a fraction of the budget


@kernel
def train_on_book(
    book: Book,
    begin: int,
    end: int,
    labels: np.ndarray,
    weights: np.ndarray,
    bettings: tuple[Betting, ...],
    etas: np.ndarray,
    budgets: np.ndarray,
) -> None:
    """Apply eq. 4 for the rows `begin:end` in order, with `eta = weights[row] * etas[market]`.

    Shapes: `labels` and `weights` (rows,), `etas` (markets,), `budgets` (participants, lanes).
    """
    scratch = _Scratch(
        make_row_budgets(book.max_entries_per_row, budgets.shape[1]),
        empty((SCRATCH_ROW_COUNT, book.n_classes), np.float64),
        empty(book.n_classes, np.float64),
        empty(book.max_entries_per_row + WIDTH, np.float64),
        zeros((book.max_entries_per_row, budgets.shape[1]), np.float64),
    )
    for row in range(begin, end):
        # If all the bids are on one class, no budget changes.
        if book.first_segment[row + 1] - book.first_segment[row] > 1 and weights[row] > 0.0:
            sum_budgets(book, row, bettings, budgets, scratch.budgets)
            _compute_gains(bettings, book, row, labels[row], weights[row], etas, scratch)
            _update_budgets(book, row, bettings, budgets, scratch)


@make_tuple_loop
def _compute_gains(
    market: int,
    betting: Betting,
    book: Book,
    row: int,
    label: int,
    weight: float,
    etas: np.ndarray,
    scratch: _Scratch,
) -> None:
    """Write each bid's term of eq. 4 to `scratch.gain[:, market]`."""
    segments = book.segments[book.first_segment[row] : book.first_segment[row + 1]]
    share = book.share[book.first_bid[row] :]
    bids = Bids(segments, share, scratch.budgets.by_bid[market])
    price = scratch.price[: len(segments)]
    bets = scratch.bets
    gain = scratch.gain
    compute_support(bids, price)
    betting.solve(bids, scratch.solver, price)

    eta = weight * etas[market]
    true_segment, odds = _compute_bets_and_odds(betting, bids, price, label, bets)
    if not odds < _MAX_ODDS:  # There is no stake on the true class, so no budget changes.
        eta = 0.0
        odds = 0.0
    total_bet_bound = 1 if betting.is_proportional else book.max_classes_per_belief
    if eta * total_bet_bound > 1.0:  # A budget could become negative.
        eta = min(eta, 1.0 / _find_max_total_bet(book, row, bets))
    for i in range(book.first_bid[row + 1] - book.first_bid[row]):
        gain[i, market] = bets[i] * -eta
    for i in range(segments[true_segment].begin, segments[true_segment].end):
        gain[unsigned(i), market] = bets[unsigned(i)] * eta * (odds - 1.0)


@inlined
def _compute_bets_and_odds(
    betting: Betting, bids: Bids, price: np.ndarray, label: int, bets: np.ndarray
) -> tuple[int, float]:
    """Write each bid's bet to `bets`. Return the index of class `label`'s segment, and its odds."""
    true_segment = 0
    total_stake = 0.0
    true_class_stake = 0.0
    for k in range(len(bids.segments)):
        stakes = broadcast_scalar(0.0, WIDTH)
        begin = bids.segments[k].begin
        end = bids.segments[k].end
        while begin < end:
            bet_vector = betting.bet(load_partial_vector(bids.share, begin, end), price[k])
            store_vector(bets, begin, bet_vector)
            stakes += bet_vector * load_partial_vector(bids.budget, begin, end)
            begin += WIDTH
        total_stake += sum_lanes(stakes)
        if bids.segments[k].label == label:
            true_segment = k
            true_class_stake = sum_lanes(stakes)
    # The ratio equals 1 / c[y], and conserves the total budget even if that price is near zero.
    return true_segment, total_stake / true_class_stake


@inlined
def _find_max_total_bet(book: Book, row: int, bets: np.ndarray) -> float:
    """Return the maximum, over a row's participants, of their bets summed over all classes."""
    max_total_bet = 0.0
    total_bet = 0.0
    previous_participant = -1
    for i in range(book.first_entry[row], book.first_entry[row + 1]):
        # The product resets the sum for a new participant without a branch.
        total_bet = bets[book.bid[i]] + total_bet * (book.participant[i] == previous_participant)
        max_total_bet = max(max_total_bet, total_bet)
        previous_participant = book.participant[i]
    return max_total_bet


@inlined
def _update_budgets(
    book: Book, row: int, bettings: tuple[Betting, ...], budgets: np.ndarray, scratch: _Scratch
) -> None:
    """For each entry, add its bid's gain times the participant's budget from before this row."""
    entries = slice(book.first_entry[row], book.first_entry[row + 1])
    participant = book.participant[entries]
    bid = book.bid[entries]
    lane_count = get_lane_count(bettings)
    for i in range(len(participant)):
        old_budget = load_vector(scratch.budgets.by_entry, lane_count * i, lane_count)
        change = old_budget * load_vector(scratch.gain, lane_count * bid[i], lane_count)
        new_budget = load_vector(budgets, lane_count * participant[i], lane_count) + change
        store_vector(budgets, lane_count * participant[i], max(new_budget, MIN_BUDGET))
