"""The price under any betting function, by the secant method. It converges for smooth ones."""

from typing import NamedTuple

import numpy as np

from apm.market.book import Bids
from apm.market.solvers.bisection import BettingFunction, compute_demand
from apm.native.compilation import inlined

_MAX_ITERATIONS = 25
_TOLERANCE = 1e-13  # on the residual of eq. 5, relative to the sum of all stakes


class _Secants(NamedTuple):
    """For each class: the last demand, its price, and the demand's rate of decline."""

    demand: np.ndarray
    price: np.ndarray
    slope: np.ndarray


@inlined
def solve_by_secant(
    betting: BettingFunction, bids: Bids, scratch: np.ndarray, price: np.ndarray
) -> bool:
    """Refine the estimate in `price`, approximating each demand by its secant line.

    Return whether the result solves eq. 5.
    """
    secants = _Secants(scratch[0], scratch[1], scratch[2])
    for iteration in range(_MAX_ITERATIONS):
        n = 0.0
        for k in range(len(price)):
            demand = compute_demand(betting, bids, k, price[k])
            if iteration == 0:
                secants.slope[k] = demand
            elif price[k] != secants.price[k]:
                slope = (secants.demand[k] - demand) / (price[k] - secants.price[k])
                secants.slope[k] = max(slope, 0.0)
            c = price[k]
            secants.demand[k] = demand
            secants.price[k] = c
            n += demand
        if not n > 0.0:
            return False

        error = 0.0
        excess = 0.0
        decline_rate = 0.0
        for k in range(len(price)):
            residual = secants.demand[k] - n * price[k]
            inverse = 1.0 / (n + secants.slope[k])
            error += abs(residual)
            excess += residual * inverse
            decline_rate += price[k] * inverse
        if error <= _TOLERANCE * n:
            return True
        n = max(n + excess / decline_rate, 0.1 * n)  # Newton's step towards prices that sum to 1
        price_sum = 0.0
        for k in range(len(price)):
            price[k] = (secants.demand[k] + secants.slope[k] * price[k]) / (n + secants.slope[k])
            price_sum += price[k]
        for k in range(len(price)):
            price[k] /= price_sum
    return False
