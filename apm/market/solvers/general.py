"""The price under any betting function: the secant method, with bisection as the fallback."""

import numpy as np

from apm.market.book import Bids
from apm.market.solvers.bisection import BettingFunction, solve_by_bisection
from apm.market.solvers.secant import solve_by_secant
from apm.market.solvers.support import compute_support, normalize_prices
from apm.native.compilation import inlined


@inlined
def solve_general(
    betting: BettingFunction, bids: Bids, scratch: np.ndarray, price: np.ndarray
) -> None:
    normalize_prices(price)
    if not (
        solve_by_secant(betting, bids, scratch, price)
        or solve_by_bisection(betting, bids, scratch, price)
    ):
        compute_support(bids, price)  # No participant bets at any price.
    normalize_prices(price)
