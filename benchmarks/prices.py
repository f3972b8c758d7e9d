"""The exact price solvers, compared with compiled versions of the two published ones."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np

from apm import ForestClassifier
from apm.market.betting import BUILT_IN_BETTINGS, Betting
from apm.market.book import SEGMENT, Bids
from apm.market.markets import Markets
from apm.market.nodes import NodeParticipants
from apm.market.participants import Participation
from apm.market.solvers.support import SCRATCH_ROW_COUNT, compute_support
from apm.native.simd import WIDTH
from benchmarks.data import BenchmarkContext
from benchmarks.timing import print_table, time_call

ROW_COUNT = 500  # too many for the branch predictor to learn
PARTICIPANT_COUNT = 100
TOLERANCE = 1e-10
MANN_STEP_COUNT = 10
HEADER = [
    *("Beliefs", "Classes", "Betting", "apm, µs", "Largest gap to bisection"),
    *("Bisection / apm", "Mann / apm", "Mann's largest error"),
    *("With gathering, µs", "Bisection / that", "Mann / that"),
]


def run(context: BenchmarkContext) -> None:
    print_table(
        f"One price among {PARTICIPANT_COUNT} participants", HEADER, _measure_solvers(context)
    )


def _measure_solvers(context: BenchmarkContext) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    for description, market in _iter_markets(context, rng):
        budgets = rng.lognormal(size=market.n_participants)
        for name in ("linear", "aggressive"):
            cells = _compare_solvers(market, budgets, BUILT_IN_BETTINGS[name]())
            yield [description, market.n_classes, name, *cells]


def _compare_solvers(market: Participation, budgets: np.ndarray, betting: Betting) -> list[Any]:
    """Return the cells of `HEADER` after "Betting"."""
    bids = _gather_bids(market, budgets)
    solvers: list[Any] = [_solve_exactly, _solve_by_double_bisection, _solve_by_mann_iteration]
    calls = [partial(solver, *bids, market.n_classes, betting) for solver in solvers]
    # The last call also gathers the bids, which the three solvers are given.
    calls.append(partial(Markets((betting,), budgets[:, None]).compute_prices, market))
    exact_prices, bisection_prices, mann_prices, end_to_end_prices = (call() for call in calls)
    np.testing.assert_allclose(end_to_end_prices[0], exact_prices, rtol=0, atol=TOLERANCE)
    exact_us, bisection_us, mann_us, end_to_end_us = (
        1e6 * time_call(call, min_call_count=2) / ROW_COUNT for call in calls
    )
    return [
        exact_us,
        f"{np.abs(bisection_prices - exact_prices).max():.0e}",
        bisection_us / exact_us,
        mann_us / exact_us,
        f"{np.abs(mann_prices - exact_prices).max():.0e}",
        end_to_end_us,
        bisection_us / end_to_end_us,
        mann_us / end_to_end_us,
    ]


def _iter_markets(
    context: BenchmarkContext, rng: np.random.Generator
) -> Iterator[tuple[str, Participation]]:
    for name in ("magic", "yeast", "letter-recognition"):
        inputs = context.load_inputs(name)
        X = inputs.X_train
        y = inputs.y_train
        forest = ForestClassifier(PARTICIPANT_COUNT, random_state=0).fit(
            X[:-ROW_COUNT], y[:-ROW_COUNT]
        )
        yield (
            f"leaves, {name}",
            NodeParticipants(forest.forest_).compute_participation(X[-ROW_COUNT:]),
        )
    for n_classes in (2, 10, 26):
        shares = rng.dirichlet(np.ones(n_classes), (PARTICIPANT_COUNT, ROW_COUNT))
        yield "dense", Participation.from_dense(shares)


def _gather_bids(market: Participation, budgets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the solvers' input: the nonzero shares, sorted by row and then by class.

    The arrays are `offsets` (rows * classes + 1,), and the bids' `shares` and `budgets`, which are
    padded for SIMD loads. Class k of a row has the bids from `offsets[row * classes + k]` to the
    next offset.
    """
    belief_indices = market.active.T
    shares = market.beliefs.to_dense(belief_indices.ravel(), market.n_classes).reshape(
        *belief_indices.shape, -1
    )
    row, label, slot = np.nonzero(shares.transpose(0, 2, 1))
    segment_indices = row * market.n_classes + label
    offsets = np.searchsorted(segment_indices, np.arange(ROW_COUNT * market.n_classes + 1))
    bids = shares[row, slot, label], budgets[market.owner[belief_indices[row, slot]]]
    return offsets, *(np.pad(array, (0, WIDTH)) for array in bids)


@numba.njit(error_model="numpy")
def _solve_exactly(
    offsets: np.ndarray, shares: np.ndarray, budgets: np.ndarray, n_classes: int, betting: Betting
) -> np.ndarray:
    result = np.zeros((ROW_COUNT, n_classes))
    price = np.empty(n_classes)
    segments = np.empty(n_classes, SEGMENT)
    scratch = np.empty((SCRATCH_ROW_COUNT, n_classes))
    for row in range(ROW_COUNT):
        segment_count = 0
        for k in range(n_classes):
            begin = offsets[row * n_classes + k]
            end = offsets[row * n_classes + k + 1]
            segments[segment_count].label = k
            segments[segment_count].begin = begin
            segments[segment_count].end = end
            segment_count += end > begin  # An empty segment is overwritten.
        bids = Bids(segments[:segment_count], shares, budgets)
        compute_support(bids, price[:segment_count])
        betting.solve(bids, scratch, price[:segment_count])
        for k in range(segment_count):
            result[row, segments[k].label] = price[k]
    return result


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def _compute_stake(
    shares: np.ndarray, budgets: np.ndarray, betting: Betting, price: float
) -> float:
    total = 0.0
    for i in range(len(shares)):
        total += budgets[i] * betting.bet(shares[i], price)
    return total


@numba.njit(fastmath=True, error_model="numpy")
def _solve_by_double_bisection(
    offsets: np.ndarray, shares: np.ndarray, budgets: np.ndarray, n_classes: int, betting: Betting
) -> np.ndarray:
    """Algorithm 4 of the paper: find the total stake n at which the prices c sum to 1."""
    result = np.zeros((ROW_COUNT, n_classes))
    for row in range(ROW_COUNT):
        row_offsets = offsets[row * n_classes : (row + 1) * n_classes + 1]
        n_low = 0.0
        n_high = budgets[row_offsets[0] : row_offsets[-1]].sum()
        for _ in range(100):
            n = (n_low + n_high) / 2
            for k in range(n_classes):
                class_shares = shares[row_offsets[k] : row_offsets[k + 1]]
                class_budgets = budgets[row_offsets[k] : row_offsets[k + 1]]
                low = 0.0
                high = 1.0 if len(class_shares) else 0.0
                while high - low > TOLERANCE / n_classes:
                    c = (low + high) / 2
                    if _compute_stake(class_shares, class_budgets, betting, c) > n * c:
                        low = c
                    else:
                        high = c
                result[row, k] = (low + high) / 2
            excess = result[row].sum() - 1
            if abs(excess) < TOLERANCE:
                break
            if excess > 0:
                n_low = n
            else:
                n_high = n
    return result


@numba.njit(fastmath=True, error_model="numpy")
def _solve_by_mann_iteration(
    offsets: np.ndarray, shares: np.ndarray, budgets: np.ndarray, n_classes: int, betting: Betting
) -> np.ndarray:
    """The iteration of Barbu and Lay (JMLR 2012)."""
    result = np.full((ROW_COUNT, n_classes), 1 / n_classes)
    stakes = np.empty(n_classes)
    for row in range(ROW_COUNT):
        for step in range(1, MANN_STEP_COUNT + 1):
            total = 0.0
            for k in range(n_classes):
                segment = slice(offsets[row * n_classes + k], offsets[row * n_classes + k + 1])
                stakes[k] = _compute_stake(
                    shares[segment], budgets[segment], betting, result[row, k]
                )
                total += stakes[k]
            if total == 0.0:
                break
            for k in range(n_classes):
                result[row, k] += (stakes[k] / total - result[row, k]) / step
    return result
