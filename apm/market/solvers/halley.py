"""The search for `n`, the sum of all stakes, at which the classes' prices sum to 1.

Near a given `n`, each linear or aggressive price is `base / (n + slope)`. Halley's method is exact
for such a function plus a constant, so it needs few iterations.
"""

from typing import NamedTuple

import numpy as np

from apm.native.compilation import inlined

TOLERANCE = 4e-15  # on the sum of the prices
MAX_ITERATIONS = 400


class Bracket(NamedTuple):
    """The current estimate `n`, and bounds on the root."""

    n: float
    low: float
    high: float


@inlined
def has_converged(bracket: Bracket, excess: float) -> bool:
    return abs(excess) <= TOLERANCE or bracket.high - bracket.low <= TOLERANCE * bracket.low


@inlined
def narrow_bracket(
    bracket: Bracket, excess: float, decline_rate: float, half_curvature: float
) -> Bracket:
    """Take a Halley step or, if that leaves the bracket, bisect the bracket geometrically.

    At `bracket.n`, the prices sum to `1 + excess`. The first and second derivatives of that sum
    are `-decline_rate` and `2 * half_curvature`.
    """
    n, low, high = bracket
    if excess > 0.0:
        low = n
    else:
        high = n
    n += excess / (decline_rate - excess * half_curvature / decline_rate)
    if not low < n < high:
        n = np.sqrt(low) * np.sqrt(high) if low > 0.0 else 0.25 * high
    return Bracket(n, low, high)
