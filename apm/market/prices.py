"""Equilibrium prices for many rows (Algorithm 1). A row with no active participant stays zero."""

import numpy as np

from apm.market.betting import Betting
from apm.market.book import Bids, Book
from apm.market.budgets import RowBudgets, make_row_budgets, sum_budgets
from apm.market.participants import ABSENT, Participation
from apm.market.solvers.support import SCRATCH_ROW_COUNT, compute_support
from apm.native.arrays import empty
from apm.native.compilation import kernel, make_tuple_loop
from apm.native.dtypes import unsigned


@kernel
def compute_prices_from_book(
    book: Book,
    begin: int,
    end: int,
    bettings: tuple[Betting, ...],
    budgets: np.ndarray,
    first_row: int,
    prices: np.ndarray,
) -> None:
    """Solve eq. 5 for the book's rows `begin:end`, into `prices[market, first_row + row, class]`.

    Shapes: `budgets` (participants, lanes), `prices` (markets, all rows, classes).
    """
    book_prices = prices[:, first_row:]
    row_budgets = make_row_budgets(book.max_entries_per_row, budgets.shape[1])
    scratch = empty((SCRATCH_ROW_COUNT, book.n_classes), np.float64)
    price = empty(book.n_classes, np.float64)
    for row in range(begin, end):
        sum_budgets(book, row, bettings, budgets, row_budgets)
        _solve_row(bettings, book, row, row_budgets, scratch, price, book_prices)


@make_tuple_loop
def _solve_row(
    market: int,
    betting: Betting,
    book: Book,
    row: int,
    budgets: RowBudgets,
    scratch: np.ndarray,
    price: np.ndarray,
    prices: np.ndarray,
) -> None:
    segments = book.segments[book.first_segment[row] : book.first_segment[row + 1]]
    share = book.share[book.first_bid[row] :]
    bids = Bids(segments, share, budgets.by_bid[market])
    price = price[: len(segments)]
    compute_support(bids, price)
    betting.solve(bids, scratch, price)
    for k in range(len(segments)):
        prices[market, row, unsigned(segments[k].label)] = price[k]


@kernel
def compute_prices_from_support(
    participation: Participation, betting: Betting, budgets: np.ndarray, prices: np.ndarray
) -> None:
    """Solve eq. 5 from the supports, `sum(budget * share)`, which needs `betting.is_proportional`.

    Shapes: `budgets` (participants,), `prices` (rows, classes). `prices` must be zero on entry.
    """
    active, beliefs, owner, _, _ = participation
    for slot in range(len(active)):  # Slot-major order keeps one tree's beliefs in cache.
        for row in range(len(prices)):
            belief = active[slot, row]
            if belief != ABSENT:
                budget = budgets[unsigned(owner[unsigned(belief)])]
                position = beliefs.start[unsigned(belief)]
                end = beliefs.start[unsigned(belief + 1)]
                while position < end:
                    pair = unsigned(beliefs.pair[unsigned(position)])
                    prices[row, unsigned(beliefs.label[pair])] += budget * beliefs.probability[pair]
                    position += 1
    for row in range(len(prices)):
        betting.solve(None, None, prices[row])  # type: ignore[arg-type]


def compute_bets(betting: Betting, shares: np.ndarray, price: np.ndarray) -> np.ndarray:
    """Return `betting.bet(shares[i], price[i])` for each index `i`."""
    bets = np.empty(len(shares))
    _fill_bets(betting, shares, price, bets)
    return bets


@kernel
def _fill_bets(betting: Betting, shares: np.ndarray, price: np.ndarray, bets: np.ndarray) -> None:
    """Set `bets[i] = bet(shares[i], price[i])`. The three arrays are 1-D, of equal length."""
    for i in range(len(bets)):
        bets[i] = betting.bet(shares[i], price[i])
