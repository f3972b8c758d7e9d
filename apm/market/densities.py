"""The beliefs of a regression market as densities, and budget training by constant betting.

On a row with the outcome `y`, each active participant's budget changes by

    b *= 1 + eta * (h(y) / c(y) - 1),    where the price is c(y) = sum(b * h(y)) / sum(b).

That conserves the total. Only the ratios of a row's densities `h(y)` matter.

A member of the market believes a normal density `p(y)` around its prediction `f`. A leaf with the
mean `m` believes its forest's density, *tilted* toward `m`:

    h(y) = p(y) * (1 + clip((m - f) * (y - f) / s^2, -1, 1)),

where `s` is the standard deviation of the forest's leaves on the row. The tilt is odd around `f`,
so `h` integrates to 1. Unclipped, and with `s` as the width of `p`, it moves the mean to `m`.

A normal density around `m` would also penalize a leaf for its distance from `f`. A tilt does not,
so the leaves that correct the forest's error most gain most.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from apm.market.forecasts import MIN_STD, Forecasts, Mixtures, compute_mixtures
from apm.market.training import MIN_BUDGET
from apm.native.compilation import kernel
from apm.native.dtypes import unsigned
from apm.native.interrupts import iter_timed_ranges

_MAX_RESIDUAL = 1e300  # in standard deviations; it keeps 0 * infinity out of a tilt


class DensityTrainingSet(NamedTuple):
    participants: np.ndarray  # (rows, slots): the index of each active participant
    densities: np.ndarray  # (rows, slots), float32: `h(y)`, times any factor per row
    weights: np.ndarray  # (rows,)


def compute_normal_log_densities(residuals: np.ndarray, std: float) -> np.ndarray:
    """Return the log-density of each residual under `N(0, std^2)`, up to a constant."""
    std = max(std, MIN_STD)
    return -0.5 * np.square(residuals / std) - np.log(std)


def compute_densities(
    members: Sequence[Forecasts], log_densities: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return `h(y)` for the slots of all `members`, given `log p(y)` of shape (members, rows)."""
    member_densities = np.exp(log_densities - log_densities.max(axis=0))
    parts = [np.empty(forecasts.active.shape, np.float32) for forecasts in members]
    for forecasts, densities, part in zip(members, member_densities, parts, strict=True):
        _tilt_densities(forecasts, compute_mixtures(forecasts), y, densities, part)
    return np.hstack(parts)


def train_budgets(
    budgets: np.ndarray,
    rows: DensityTrainingSet,
    eta: float,
    epochs: int,
    progress: Callable[[range], Iterable[int]] = iter,
) -> None:
    """Update `budgets` in place."""
    for _ in progress(range(epochs)):
        for begin, end in iter_timed_ranges(len(rows.weights)):
            _train_on_rows(rows, begin, end, float(eta), budgets)


@kernel
def _tilt_densities(
    forecasts: Forecasts,
    consensus: Mixtures,
    y: np.ndarray,
    member_densities: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Compute `h(y)` for one member's slots. A regressor has `m = f`, and so no tilt.

    consensus: `f` and `s`
    y, member_densities: (rows,), the outcome and `p(y)`
    densities: (rows, slots), output
    """
    for row in range(len(y)):
        center = consensus.mean[row]
        scale = 1 / max(consensus.std[row], MIN_STD)
        residual = min(max((y[row] - center) * scale, -_MAX_RESIDUAL), _MAX_RESIDUAL)
        for slot in range(densities.shape[1]):
            deviation = (forecasts.mean[unsigned(forecasts.active[row, slot])] - center) * scale
            tilt = min(max(deviation * residual, -1.0), 1.0)
            densities[row, slot] = member_densities[row] * (1 + tilt)


@kernel
def _train_on_rows(
    rows: DensityTrainingSet, begin: int, end: int, eta: float, budgets: np.ndarray
) -> None:
    """Train on the rows `begin:end` in order, each at the rate `min(eta * weight, 1)`.

    budgets: (participants,)
    """
    participants, densities, weights = rows
    for row in range(begin, end):
        total_budget = total_stake = 0.0
        for slot in range(participants.shape[1]):
            budget = budgets[unsigned(participants[row, slot])]
            total_budget += budget
            total_stake += budget * densities[row, slot]
        rate = min(eta * weights[row], 1.0)
        payout_rate = rate * total_budget / total_stake
        for slot in range(participants.shape[1]):
            participant = unsigned(participants[row, slot])
            factor = 1 - rate + payout_rate * densities[row, slot]
            budgets[participant] = max(budgets[participant] * factor, MIN_BUDGET)
