"""The `betting` parameter: a built-in name, or a user's function, compiled and validated."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from apm.market.betting import BUILT_IN_BETTINGS, Betting, Custom
from apm.native.callbacks import compile_callback
from apm.utils.validation import check_choice, check_fraction

Bet = Callable[[float, float], float]

_GRID = np.linspace(0.0, 1.0, 101)
_ROUNDING_TOLERANCE = 1e-12
_JUMP_TOLERANCE = 1e-3
_BISECTION_STEP_COUNT = 45


def resolve_betting(betting: str | Bet, epsilon: float) -> Betting:
    check_fraction("epsilon", epsilon)
    if callable(betting):
        return Custom(address=_compile_bet(betting).address)
    check_choice("betting, if not a function bet(h, c),", betting, BUILT_IN_BETTINGS)
    return BUILT_IN_BETTINGS[betting](float(epsilon))


@cache  # The cache also keeps the machine code alive while kernels may hold its address.
def _compile_bet(function: Bet) -> Any:
    try:
        compiled = compile_callback(function)
    except ValueError as error:
        raise ValueError(
            "betting must be a function bet(h, c) of two floats that numba can compile; "
            f"got {function!r}, and {error}."
        ) from None
    _check_unique_price(compiled.ctypes)
    return compiled


def _check_unique_price(bet: Bet) -> None:
    """Raise ValueError unless the price is unique, by the proofs of Remark 2.2 and Theorem 2.3."""
    bets = np.array([[bet(h, c) for c in _GRID] for h in _GRID])
    out_of_range_indices = np.argwhere(~((bets >= 0) & (bets <= 1)))
    if out_of_range_indices.size:
        h, c = _GRID[out_of_range_indices[0]]
        raise ValueError(
            "betting must return a fraction of the budget, from 0 to 1; "
            f"got bet({h:g}, {c:g}) = {bet(h, c):g}."
        )
    ratios = bets[:, 1:] / _GRID[1:]
    changes = np.diff(ratios, axis=1)
    # Fractional Kelly betting has a constant ratio at h = 0, and the other beliefs set the price.
    must_decrease = (ratios[:, :-1] > 0) & (_GRID[:, None] > 0)
    is_invalid = changes > np.where(must_decrease, -1, 1) * _ROUNDING_TOLERANCE * ratios[:, :-1]
    if is_invalid.any():
        h, c = _GRID[np.argwhere(is_invalid)[0] + [0, 1]]
        raise ValueError(
            "betting must make bet(h, c) / c decrease in c for the price to be unique, but "
            f"bet({h:g}, c) / c does not after c = {c:g}."
        )
    if not bets.any():
        raise ValueError(
            "betting must be positive somewhere for a price to exist, but bet(h, c) never bets."
        )
    # Bisect the steepest grid interval of each belief. Only a discontinuity keeps its height.
    for h, steepest_index in zip(_GRID, np.abs(np.diff(bets, axis=1)).argmax(axis=1), strict=True):
        low = _GRID[steepest_index]
        high = _GRID[steepest_index + 1]
        for _ in range(_BISECTION_STEP_COUNT):
            middle = (low + high) / 2
            if abs(bet(h, low) - bet(h, middle)) > abs(bet(h, middle) - bet(h, high)):
                high = middle
            else:
                low = middle
        if abs(bet(h, low) - bet(h, high)) > _JUMP_TOLERANCE:
            raise ValueError(
                "betting must be continuous in c for a price to exist, but "
                f"bet({h:g}, c) jumps at c = {low:.3g}."
            )
