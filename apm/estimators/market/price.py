"""The price of one market, from plain arrays."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike

from apm.estimators.market.betting import Bet, resolve_betting
from apm.market.markets import Markets
from apm.market.participants import Participation
from apm.market.training import MIN_BUDGET


def equilibrium_price(
    budgets: ArrayLike, beliefs: ArrayLike, betting: str | Bet = "linear", epsilon: float = 0.01
) -> np.ndarray:
    """Return the price at which no outcome changes the total budget.

    Parameters
    ----------
    budgets : array-like of shape (n_participants,)
        Non-negative, and not all zero.
    beliefs : array-like of shape (n_participants, n_classes)
        Each participant's class probabilities, which sum to 1.
    betting : {"constant", "linear", "aggressive"} or callable, default="linear"
        A callable is a scalar `bet(h, c)` that numba can compile.
    epsilon : float, default=0.01
        How far the price must be below a belief for aggressive betting to bet the whole budget.

    Returns
    -------
    ndarray of shape (n_classes,)

    Examples
    --------
    >>> from apm import equilibrium_price
    >>> equilibrium_price([9, 1], [[1, 0], [0, 1]], betting="linear")
    array([0.75, 0.25])
    """
    betting_function = resolve_betting(betting, epsilon)
    budgets = np.asarray(budgets, np.float64)
    beliefs = np.asarray(beliefs, np.float64)
    if budgets.ndim != 1 or beliefs.ndim != 2 or len(budgets) != len(beliefs):
        raise ValueError(
            "budgets must have shape (n_participants,) and beliefs (n_participants, n_classes); "
            f"got {budgets.shape} and {beliefs.shape}."
        )
    if not (budgets.any() and budgets.min() >= 0 and budgets.max() < np.inf):
        raise ValueError(
            "budgets must be finite, not negative, and not all zero; "
            f"got {reprlib.repr(budgets.tolist())}."
        )
    row_sums = beliefs.sum(axis=1, keepdims=True)
    is_valid_row = (np.abs(row_sums[:, 0] - 1) <= 1e-6) & (beliefs >= 0).all(axis=1)
    if not is_valid_row.all():
        row_index = is_valid_row.argmin()
        raise ValueError(
            "Each row of beliefs must hold probabilities that are not negative and sum to 1; "
            f"got {reprlib.repr(beliefs[row_index].tolist())} in row {row_index}."
        )

    has_budget = budgets[:, None] > 0
    participation = Participation.from_dense((beliefs / row_sums)[:, None]).mask_slots(has_budget)
    scaled_budgets = np.maximum(budgets / budgets.max(), MIN_BUDGET).reshape(-1, 1)
    return Markets((betting_function,), scaled_budgets).compute_prices(participation)[0, 0]
