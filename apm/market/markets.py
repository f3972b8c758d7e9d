"""Training and pricing of markets on NumPy arrays, for every estimator and the paper's runs."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from apm.market.betting import Betting, Constant
from apm.market.book import make_book, partition_rows
from apm.market.participants import Participation
from apm.market.prices import compute_prices_from_book, compute_prices_from_support
from apm.market.rows import MarketTrainingSet
from apm.market.training import train_on_book
from apm.native.interrupts import iter_timed_ranges
from apm.native.simd import allocate_aligned, round_up_lane_count
from apm.utils.losses import compute_brier_scores

_MAX_CHUNK_ELEMENTS = 1 << 22


class Markets(NamedTuple):
    """One market, or several on the same participants, which are processed in one pass."""

    bettings: tuple[Betting, ...]
    budgets: np.ndarray  # (participants, lanes): a column for each market, then any padding

    @classmethod
    def with_equal_budgets(cls, bettings: Sequence[Betting], n_participants: int) -> Self:
        lane_count = round_up_lane_count(len(bettings))
        budgets = allocate_aligned(n_participants * lane_count, np.float64).reshape(-1, lane_count)
        budgets.fill(1.0)
        return cls(tuple(bettings), budgets)

    def train(
        self,
        rows: MarketTrainingSet,
        etas: Sequence[float],
        epochs: int = 1,
        progress: Callable[[range], Iterable[int]] = iter,
    ) -> None:
        """Update the budgets in place. `etas` has a learning rate for each market."""
        eta_array = np.array(etas, np.float64)
        for _ in progress(range(epochs)):
            for book, labels, weights in rows.iter_books(self._needs_zero_shares()):
                for row_range in iter_timed_ranges(len(labels)):
                    train_on_book(
                        book, *row_range, labels, weights, self.bettings, eta_array, self.budgets
                    )

    def compute_prices(self, participation: Participation) -> np.ndarray:
        """Return `prices[market, row, class]`, all zero for a row with no active participant."""
        bettings, budgets = self
        prices = np.zeros((len(bettings), participation.active.shape[1], participation.n_classes))
        if len(bettings) == 1 and bettings[0].is_proportional:
            compute_prices_from_support(participation, bettings[0], budgets[:, 0], prices[0])
            return prices
        budgets = np.ascontiguousarray(budgets)
        include_zeros = self._needs_zero_shares()
        for chunk in partition_rows(participation, include_zeros):
            book = make_book(participation.take(chunk), include_zeros)
            for row_range in iter_timed_ranges(len(book.first_entry) - 1):
                compute_prices_from_book(book, *row_range, bettings, budgets, chunk.start, prices)
        return prices

    def compute_brier_scores(self, rows: MarketTrainingSet) -> np.ndarray:
        """Return each row's Brier score in the first market. Pricing in chunks bounds memory."""
        elements_per_row = max(rows.participation.n_classes, len(rows.participation.active))
        chunk_size = _MAX_CHUNK_ELEMENTS // elements_per_row + 1
        scores = []
        for begin in range(0, len(rows.labels), chunk_size):
            chunk = slice(begin, begin + chunk_size)
            prices = self.compute_prices(rows.participation.take(chunk))[0]
            scores.append(compute_brier_scores(prices, rows.labels[chunk]))
        return np.concatenate(scores)

    def _needs_zero_shares(self) -> bool:
        return any(betting.bets_on_zero_share() for betting in self.bettings)


def compute_mean_beliefs(participation: Participation) -> np.ndarray:
    """Return `prices[row, class]` for constant betting and equal budgets, as a forest predicts."""
    equal_budgets = np.broadcast_to(1.0, (participation.n_participants, 1))
    return Markets((Constant(),), equal_budgets).compute_prices(participation)[0]
