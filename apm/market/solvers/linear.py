"""The price under linear betting: `c = a / (n + a)` for support `a`, so only `n` is unknown."""

import numpy as np

from apm.market.solvers.halley import MAX_ITERATIONS, Bracket, has_converged, narrow_bracket
from apm.market.solvers.support import normalize_prices
from apm.native.compilation import inlined


@inlined
def solve_linear(price: np.ndarray) -> None:
    n = _solve_total_stake(price)
    if n > 0.0:
        for k in range(len(price)):
            price[k] /= n + price[k]
    normalize_prices(price)


@inlined
def _solve_total_stake(support: np.ndarray) -> float:
    """Return the `n` at which `sum(support / (n + support))` is 1."""
    max_support = 0.0
    remaining_support = 0.0
    for k in range(len(support)):
        new_max = max(max_support, support[k])
        remaining_support += min(max_support, support[k])
        max_support = new_max
    bracket = Bracket(
        np.sqrt(max_support) * np.sqrt(remaining_support), 0.0, max_support + remaining_support
    )
    if len(support) <= 2 or remaining_support == 0.0:  # The initial estimate is exact.
        return bracket.n
    for _ in range(MAX_ITERATIONS):
        excess = -1.0
        decline_rate = 0.0
        half_curvature = 0.0
        for k in range(len(support)):
            inverse = 1.0 / (bracket.n + support[k])
            c = support[k] * inverse
            excess += c
            decline_rate += c * inverse
            half_curvature += c * inverse * inverse
        if has_converged(bracket, excess):
            break
        bracket = narrow_bracket(bracket, excess, decline_rate, half_curvature)
    return bracket.n
