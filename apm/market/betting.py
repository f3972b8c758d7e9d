"""Betting functions: the fraction of its budget that a participant bets on one class.

Each is a class with its formula and its solver. Kernels call both methods, so they are compiled
with the restrictions of `inlined` helpers.
"""

from ctypes import CFUNCTYPE, c_double
from typing import Any, ClassVar, NamedTuple

import numpy as np

from apm.market.book import Bids
from apm.market.solvers.aggressive import solve_aggressive
from apm.market.solvers.general import solve_general
from apm.market.solvers.halley import TOLERANCE
from apm.market.solvers.linear import solve_linear
from apm.market.solvers.support import normalize_prices
from apm.native.callbacks import call_function_pointer
from apm.native.compilation import register_tuple_member

BUILT_IN_BETTINGS: dict[str, type[Betting]] = {}


class _Parameters(NamedTuple):
    epsilon: float = 0.01  # of aggressive betting
    address: int = 0  # of a user's compiled function


class Betting(_Parameters):
    """Base class. A subclass with a `name` is registered for `MarketClassifier(betting=name)`."""

    # Whether a bet is the share times a factor of at most 1. The price then depends only on the
    # classes' supports, so `solve` may receive None for `bids` and `scratch`.
    is_proportional: ClassVar[bool] = False

    def __init_subclass__(cls, name: str | None = None) -> None:
        if cls.bet is Betting.bet or cls.solve is Betting.solve:
            raise TypeError(f"The betting function {cls.__name__} must define `bet` and `solve`.")
        if name:
            BUILT_IN_BETTINGS[name] = cls

    def bet(self, share: Any, price: float) -> Any:
        """Return the bet on a class at `price`. `share` is a scalar or a SIMD vector."""
        raise NotImplementedError

    def solve(self, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
        """Overwrite the supports in `price` with prices. `solve_general` suits any function."""
        raise NotImplementedError

    def bets_on_zero_share(self) -> bool:
        """Return whether a participant bets on a class whose share is zero."""
        return self.bet(0.0, 0.0) > 0


class Constant(Betting, name="constant"):
    """`h` (eq. 1), whose price is the budget-weighted mean belief (eq. 8)."""

    is_proportional = True

    def bet(self, share: Any, price: float) -> Any:
        return share

    def solve(self, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
        normalize_prices(price)


class Linear(Betting, name="linear"):
    """`(1 - c) * h` (eq. 2)."""

    is_proportional = True

    def bet(self, share: Any, price: float) -> Any:
        return (1.0 - price) * share

    def solve(self, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
        solve_linear(price)


class Aggressive(Betting, name="aggressive"):
    """`clip((h - c) / epsilon, 0, 1)` (eq. 3)."""

    def bet(self, share: Any, price: float) -> Any:
        return min(max((share - price) * (1.0 / self.epsilon), 0.0), 1.0)

    def solve(self, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
        solve_aggressive(self.epsilon, bids, scratch, price)


class Custom(Betting):
    """A user's function, called by address so that all such functions share one cached kernel."""

    def bet(self, share: Any, price: float) -> Any:
        return call_function_pointer(self.address, share, price)

    def solve(self, bids: Bids, scratch: np.ndarray, price: np.ndarray) -> None:
        solve_general(self, bids, scratch, price)

    def bets_on_zero_share(self) -> bool:
        # A bet can be proportional to the price. If it is 0 at a small price, it is at any other.
        return CFUNCTYPE(c_double, c_double, c_double)(self.address)(0.0, TOLERANCE) > 0


for _name in ("is_proportional", "bet", "solve"):
    register_tuple_member(Betting, _name)
