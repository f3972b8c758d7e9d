"""The price under aggressive betting.

A bid's bet is 0 at prices above its share, and rises linearly to 1 at `share - epsilon`, so a
class's demand is piecewise linear. One pass over its unsorted bids finds the linear piece at a
given price. The solver caches one piece for each class, and recomputes it when a price leaves it.
"""

from typing import NamedTuple

import numpy as np

from apm.market.book import Bids
from apm.market.solvers.halley import (
    MAX_ITERATIONS,
    TOLERANCE,
    Bracket,
    has_converged,
    narrow_bracket,
)
from apm.market.solvers.support import normalize_prices
from apm.native.compilation import inlined
from apm.native.simd import (
    WIDTH,
    broadcast_scalar,
    load_partial_vector,
    reduce_max,
    reduce_min,
    select_lanes,
    sum_lanes,
)

_MIN_STAKE_FRACTION = 1e-9  # of the total budget
_ROUNDING_TOLERANCE = 1e-15  # relative
# Rounding corrupts a smaller epsilon, which would change no price by more than this amount.
_MIN_EPSILON = 1e-13


class _LinearPieces(NamedTuple):
    """For each class: its demand is `base - slope * c`, at prices from `low` to `high`."""

    base: np.ndarray
    slope: np.ndarray
    low: np.ndarray
    high: np.ndarray


@inlined
def solve_aggressive(epsilon: float, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
    if len(price) > 1:
        pieces = _LinearPieces(scratch[0], scratch[1], scratch[2], scratch[3])
        _solve_prices(max(epsilon, _MIN_EPSILON), bids, pieces, price)
    normalize_prices(price)


@inlined
def _solve_prices(epsilon: float, bids: Bids, pieces: _LinearPieces, price: np.ndarray) -> None:
    """Solve eq. 5, starting from the constant market's price. With no bets, keep the supports."""
    total_budget = 0.0
    total_stake = 0.0
    for k in range(len(price)):
        total_budget += price[k]
    if total_budget == 0.0:
        return
    for k in range(len(price)):
        c = price[k] / total_budget
        _find_piece(epsilon, bids, k, c, pieces)
        total_stake += pieces.base[k] - pieces.slope[k] * c
    if total_stake < _MIN_STAKE_FRACTION * total_budget:
        if _are_beliefs_equal(bids):  # No participant bets, and the price is their belief.
            return
        total_stake = _MIN_STAKE_FRACTION * total_budget

    bracket = Bracket(total_stake, 0.0, 2.0 * total_budget * len(price))
    for _ in range(MAX_ITERATIONS):
        excess = -1.0
        decline_rate = 0.0
        half_curvature = 0.0
        for k in range(len(price)):
            c = _solve_class_price(epsilon, bids, k, bracket.n, pieces)
            price[k] = c
            inverse = 1.0 / (bracket.n + pieces.slope[k])
            excess += c
            decline_rate += c * inverse
            half_curvature += c * inverse * inverse
        if has_converged(bracket, excess):
            return
        bracket = narrow_bracket(bracket, excess, decline_rate, half_curvature)


@inlined
def _solve_class_price(
    epsilon: float, bids: Bids, k: int, n: float, pieces: _LinearPieces
) -> float:
    """Return the price `c` at which class `k`'s demand is `n * c`, by Newton's method."""
    lower_bound = 0.0
    upper_bound = 1.0
    iteration = 0
    while True:
        c = pieces.base[k] * (1.0 / (n + pieces.slope[k]))
        # On a steep piece, rounding can hide that the price lies far beyond its end.
        if c * (1.0 + _ROUNDING_TOLERANCE) > pieces.high[k]:
            lower_bound = pieces.high[k]
        elif c * (1.0 - _ROUNDING_TOLERANCE) < pieces.low[k]:
            upper_bound = pieces.low[k]
        else:
            return c
        if upper_bound - lower_bound <= TOLERANCE * upper_bound:  # The root is at a breakpoint.
            return lower_bound
        iteration += 1
        # A periodic bisection step bounds the worst case.
        if not lower_bound < c < upper_bound or iteration % 4 == 0:
            c = 0.5 * (lower_bound + upper_bound)
        _find_piece(epsilon, bids, k, c, pieces)


@inlined
def _find_piece(epsilon: float, bids: Bids, k: int, c: float, pieces: _LinearPieces) -> None:
    """Write the linear piece of class `k`'s demand that contains price `c` to `pieces`."""
    base = slope = low = broadcast_scalar(0.0, WIDTH)
    high = broadcast_scalar(1.0, WIDTH)
    begin = bids.segments[k].begin
    end = bids.segments[k].end
    while begin < end:
        budget = load_partial_vector(bids.budget, begin, end)
        share = load_partial_vector(bids.share, begin, end)
        saturation_price = share - epsilon
        is_saturated = saturation_price >= c
        is_betting = share > c
        bid_slope = select_lanes(
            is_saturated, 0.0, select_lanes(is_betting, budget * (1.0 / epsilon), 0.0)
        )
        base += select_lanes(is_saturated, budget, bid_slope * share)
        slope += bid_slope
        low = max(
            low, select_lanes(is_saturated, 0.0, select_lanes(is_betting, saturation_price, share))
        )
        high = min(
            high, select_lanes(is_saturated, saturation_price, select_lanes(is_betting, share, 1.0))
        )
        begin += WIDTH
    pieces.base[k] = sum_lanes(base)
    pieces.slope[k] = sum_lanes(slope)
    pieces.low[k] = reduce_max(low)
    pieces.high[k] = reduce_min(high)


@inlined
def _are_beliefs_equal(bids: Bids) -> bool:
    """The classes' maximum shares sum to 1 only if all participants have the same belief."""
    max_share_sum = 0.0
    for k in range(len(bids.segments)):
        max_share = 0.0
        for i in range(bids.segments[k].begin, bids.segments[k].end):
            max_share = max(max_share, bids.share[i])
        max_share_sum += max_share
    return max_share_sum <= 1.0 + TOLERANCE
