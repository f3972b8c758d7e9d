"""The price under any betting function, by the paper's double bisection (Algorithm 4)."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from apm.market.book import Bids
from apm.market.solvers.halley import MAX_ITERATIONS, TOLERANCE
from apm.native.compilation import inlined
from apm.native.dtypes import unsigned


class BettingFunction(Protocol):
    def bet(self, share: Any, price: float) -> Any: ...


class _PriceBounds(NamedTuple):
    """Bounds on each class's price: outer for all `n` in the bracket, inner for the current `n`."""

    outer_low: np.ndarray
    outer_high: np.ndarray
    inner_low: np.ndarray
    inner_high: np.ndarray


@inlined
def solve_by_bisection(
    betting: BettingFunction, bids: Bids, scratch: np.ndarray, price: np.ndarray
) -> bool:
    """Bisect on `n` and, for each `n`, on each price. Return False if there is no bet at any price.

    The inner bisection stops once it shows on which side of 1 the prices' sum lies. Its bounds
    initialize the next inner bisection.
    """
    bounds = _PriceBounds(scratch[0], scratch[1], scratch[2], scratch[3])
    # Eq. 7 bounds `n` by the total budget, but bets may sum to more than 1. Some price is at least
    # 1 / K, and there `n` is that class's demand over its price, which decreases in the price.
    n_low = 0.0
    n_high = 0.0
    for k in range(len(price)):
        low_price_demand = compute_demand(betting, bids, k, TOLERANCE)
        bounds.outer_low[k] = 0.0
        bounds.outer_high[k] = low_price_demand > 0.0
        n_high += max(
            low_price_demand, len(price) * compute_demand(betting, bids, k, 1 / len(price))
        )
    if n_high == 0.0:
        return False

    for _ in range(MAX_ITERATIONS):
        n = 0.5 * (n_low + n_high)
        for k in range(len(price)):
            low = bounds.outer_low[k]
            high = bounds.outer_high[k]
            bounds.inner_low[k] = low
            bounds.inner_high[k] = high
        low_sum = 0.0
        width = 2.0  # of the inner bounds, summed over the classes
        while low_sum <= 1.0 <= low_sum + width and width > TOLERANCE:
            low_sum = 0.0
            width = 0.0
            for k in range(len(price)):
                c = 0.5 * (bounds.inner_low[k] + bounds.inner_high[k])
                price[k] = c
                is_too_low = compute_demand(betting, bids, k, c) > n * c
                updated_bound = bounds.inner_low if is_too_low else bounds.inner_high
                updated_bound[k] = c
                low_sum += bounds.inner_low[k]
                width += bounds.inner_high[k] - bounds.inner_low[k]
        if width <= TOLERANCE and low_sum - TOLERANCE <= 1.0 <= low_sum + width + TOLERANCE:
            break
        n_low = n if low_sum > 1.0 else n_low
        n_high = n_high if low_sum > 1.0 else n
        outer = bounds.outer_high if low_sum > 1 else bounds.outer_low
        inner = bounds.inner_high if low_sum > 1 else bounds.inner_low
        for k in range(len(price)):
            outer[k] = inner[k]
    return True


@inlined
def compute_demand(betting: BettingFunction, bids: Bids, k: int, c: float) -> float:
    """Return `sum(budget * bet(share, c))` over the bids of segment `k`."""
    demand = 0.0
    for i in range(bids.segments[k].begin, bids.segments[k].end):
        demand += bids.budget[unsigned(i)] * betting.bet(bids.share[unsigned(i)], c)
    return demand
