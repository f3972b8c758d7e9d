"""The participants of a regression market, and the mean and spread of its price.

The price is a mixture of the participants' beliefs, in proportion to their budgets.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from apm.forest.routing import Router
from apm.forest.trees import Forest, LeafMoments
from apm.native.compilation import kernel
from apm.native.dtypes import INDEX, compute_offsets, unsigned

MIN_STD = np.finfo(np.float64).tiny  # replaces a spread of zero; its reciprocal is finite


class Forecasts(NamedTuple):
    """The active participants on each row, and the moments of their beliefs.

    As in `Participation`, a slot holds one participant at a time. A leaf has one belief, and a
    regressor has one for each row. No slot is ever empty.
    """

    active: np.ndarray  # (rows, slots): belief indices
    mean: np.ndarray  # (beliefs,)
    std: np.ndarray  # (beliefs,)
    owner: np.ndarray  # (beliefs,): each belief's participant index
    n_participants: int

    @classmethod
    def from_predictions(cls, predictions: np.ndarray, std: float) -> Self:
        """Return the forecasts of one participant that is active on every row."""
        n_rows = len(predictions)
        active = np.arange(n_rows, dtype=INDEX).reshape(-1, 1)
        return cls(active, np.array(predictions), np.full(n_rows, std), np.zeros(n_rows, INDEX), 1)

    def take(self, rows: np.ndarray) -> Self:
        return self._replace(active=self.active[rows])


class Mixtures(NamedTuple):
    """The moments of the price on each row."""

    mean: np.ndarray  # (rows,)
    std: np.ndarray  # (rows,)


class LeafForecasters(Router):
    """A regression forest's leaves as participants. Each is active on the rows that reach it."""

    def __init__(self, forest: Forest[LeafMoments]) -> None:
        super().__init__(forest)
        self.n_participants = forest.n_leaves
        self._owner = np.arange(forest.n_leaves, dtype=INDEX)

    def make_forecasts(self, leaves: np.ndarray) -> Forecasts:
        """Return the forecasts for rows that reach `leaves[tree, row]`."""
        mean, std = self.forest.leaves
        return Forecasts(leaves.T.copy(), mean, std, self._owner, self.n_participants)


def concatenate_forecasts(parts: Sequence[Forecasts]) -> Forecasts:
    """Concatenate the slots of `parts` into one market, numbering the participants in order."""
    if len(parts) == 1:
        return parts[0]
    first_belief = compute_offsets([len(part.owner) for part in parts])
    first_owner = compute_offsets([part.n_participants for part in parts])
    return Forecasts(
        np.hstack([part.active + first_belief[i] for i, part in enumerate(parts)]),
        np.concatenate([part.mean for part in parts]),
        np.concatenate([part.std for part in parts]),
        np.concatenate([part.owner + first_owner[i] for i, part in enumerate(parts)]),
        int(first_owner[-1]),
    )


def compute_mixtures(forecasts: Forecasts, budgets: np.ndarray | None = None) -> Mixtures:
    """Return the moments of each row's price. `budgets` are equal by default."""
    budgets = np.ones(forecasts.n_participants) if budgets is None else budgets
    mixtures = Mixtures(*np.empty((2, len(forecasts.active))))
    _compute_mixtures(forecasts, budgets, mixtures)
    return mixtures


@kernel
def _compute_mixtures(forecasts: Forecasts, budgets: np.ndarray, mixtures: Mixtures) -> None:
    """Set `m = sum(b * mean) / sum(b)` and `s^2 = sum(b * (std^2 + (mean - m)^2)) / sum(b)`.

    Differences from the first slot keep an offset in the targets from adding rounding errors, and
    dividing by the row's largest deviation keeps the squares in range.

    budgets: (participants,)
    mixtures: output
    """
    active, means, stds, owner, _ = forecasts
    for row in range(len(active)):
        origin = means[active[row, 0]]
        total_budget = difference_sum = 0.0
        magnitude = MIN_STD
        for slot in range(active.shape[1]):
            belief = unsigned(active[row, slot])
            budget = budgets[unsigned(owner[belief])]
            total_budget += budget
            difference_sum += budget * (means[belief] - origin)
            magnitude = max(magnitude, abs(means[belief] - origin) + stds[belief])
        mean = origin + difference_sum / total_budget
        scale = 1 / magnitude
        square_sum = 0.0
        for slot in range(active.shape[1]):
            belief = unsigned(active[row, slot])
            squares = ((means[belief] - mean) * scale) ** 2 + (stds[belief] * scale) ** 2
            square_sum += budgets[unsigned(owner[belief])] * squares
        mixtures.mean[row] = mean
        mixtures.std[row] = magnitude * np.sqrt(square_sum / total_budget)
