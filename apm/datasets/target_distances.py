"""How much a column says about the target, measured without fitting a model.

When the rows are sorted by a column, the mean distance between the targets of adjacent rows
estimates the least loss that the column allows. A *loss ratio* divides that by the mean distance
between random rows.
"""

from typing import Protocol

import numpy as np
import pandas as pd

from apm.utils.tasks import Task

MIN_PAIRS = 20
_MIN_DISTINCT_IDS = 20
# For each class. If chance gives fewer disagreements, observing none is not significant.
_MIN_EXPECTED_DISAGREEMENTS = 4
_STANDARD_ERRORS = 3


class TargetDistance(Protocol):
    max_leak_ratio: float  # the loss ratio up to which a column is a target leak
    max_id_ratio: float  # the result of `estimate_id_ratio` up to which a column is an id
    min_distinct_ids: int  # A column with fewer values is not an id.

    def compute_distances(self, order: np.ndarray) -> np.ndarray:
        """Return the distance within each pair of rows that are adjacent in `order`."""

    def estimate_loss_ratio(self, distances: np.ndarray) -> float:
        """Return an upper confidence bound, which is infinite if the pairs are too few."""

    def estimate_id_ratio(self, tied: np.ndarray, untied: np.ndarray) -> float:
        """Return a ratio that is low for an id, from the pairs with equal and unequal values."""


class ClassDistance:
    """1 between different classes, and otherwise 0. The loss is the Brier score."""

    max_leak_ratio = 0.14
    max_id_ratio = 0.45

    def __init__(self, labels: np.ndarray) -> None:
        self._labels = labels
        self._class_count = len(np.unique(labels))
        self.min_distinct_ids = max(_MIN_DISTINCT_IDS, 3 * self._class_count)
        # It is capped, so that more classes do not loosen the thresholds.
        self._prior_loss = min(1 - float(np.square(np.bincount(labels) / len(labels)).sum()), 0.5)

    def compute_distances(self, order: np.ndarray) -> np.ndarray:
        return np.diff(self._labels[order]) != 0

    def estimate_loss_ratio(self, distances: np.ndarray) -> float:
        expected_count = len(distances) * self._prior_loss
        observed_count = distances.sum()
        if (
            len(distances) < MIN_PAIRS
            or expected_count < _MIN_EXPECTED_DISAGREEMENTS * self._class_count
        ):
            return np.inf
        if observed_count < self._class_count:  # Each class forms one contiguous run.
            return 0.0
        return (observed_count + _STANDARD_ERRORS * np.sqrt(observed_count)) / expected_count

    def estimate_id_ratio(self, tied: np.ndarray, untied: np.ndarray) -> float:
        return self.estimate_loss_ratio(tied)


class RankDistance:
    """The squared difference of ranks, which no monotone transformation or outlier changes."""

    max_leak_ratio = 0.03
    max_id_ratio = 0.3
    min_distinct_ids = _MIN_DISTINCT_IDS

    def __init__(self, targets: np.ndarray) -> None:
        self._ranks = pd.Series(targets).rank().to_numpy()
        self._prior_loss = 2 * self._ranks.var()
        # If nearly all targets are equal, so are those of most pairs, by chance.
        self._varying_fraction = 1 - np.unique_counts(targets).counts.max() / len(targets)

    def compute_distances(self, order: np.ndarray) -> np.ndarray:
        return np.square(np.diff(self._ranks[order]))

    def estimate_loss_ratio(self, distances: np.ndarray) -> float:
        pair_count = len(distances)
        if (
            pair_count < MIN_PAIRS
            or pair_count * self._varying_fraction < _MIN_EXPECTED_DISAGREEMENTS
        ):
            return np.inf
        standard_error = distances.std() / np.sqrt(pair_count)
        return (distances.mean() + _STANDARD_ERRORS * standard_error) / self._prior_loss

    def estimate_id_ratio(self, tied: np.ndarray, untied: np.ndarray) -> float:
        """Equal values of any strong predictor have close targets, but so have its near values."""
        if not untied.any():
            return np.inf
        return self.estimate_loss_ratio(tied) / min(untied.mean() / self._prior_loss, 1)


def make_target_distance(y: np.ndarray, task: Task) -> TargetDistance:
    return RankDistance(y) if task is Task.REGRESSION else ClassDistance(y)
