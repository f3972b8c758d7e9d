"""One method's predictions for one split's test rows, with the targets that they are scored on.

A run's *predictions* are an array with a row for each test row. For classification, its columns
are the classes' probabilities. For regression, the first is the predicted value, and any others
are the quantiles at `QUANTILE_LEVELS`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from apm.utils.tasks import Task

CALIBRATION_BIN_COUNT = 10


@dataclass(kw_only=True)
class ScoringInput(ABC):
    """Each array has an item for each row."""

    blocks: np.ndarray | None = None  # the independent parts of a fixed test set
    weights: np.ndarray | None = None  # all positive

    def select_rows(self, row_mask: np.ndarray) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: array[row_mask] for name, array in arrays.items()})

    @abstractmethod
    def get_metric_arguments(self) -> tuple[tuple[np.ndarray, np.ndarray], dict[str, Any]]:
        """Return the positional arguments of a user's metric, and those that it may name."""


@dataclass
class ClassificationInput(ScoringInput):
    labels: np.ndarray  # (rows,): indices into `classes`
    probabilities: np.ndarray  # (rows, classes)
    classes: list[str]
    true_probabilities: np.ndarray | None = None  # (rows, classes), for generated data

    def get_metric_arguments(self) -> tuple[tuple[np.ndarray, np.ndarray], dict[str, Any]]:
        named = {"classes": self.classes, "truth": self.true_probabilities}
        return (self.labels, self.probabilities), named

    @cached_property
    def row_weights(self) -> np.ndarray:
        """`weights` scaled to mean 1, or ones."""
        if self.weights is None:
            return np.ones(len(self.labels))
        return self.weights / self.weights.mean()

    @cached_property
    def predicted_labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @cached_property
    def is_correct(self) -> np.ndarray:
        return self.predicted_labels == self.labels

    @cached_property
    def calibration_bins(self) -> np.ndarray:
        """Shape (3, bins): by the top probability, the row count, its sum, and the correct rows."""
        confidence = self.probabilities[np.arange(len(self.labels)), self.predicted_labels]
        bins = np.minimum(
            (confidence * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1
        )
        return np.array(
            [
                np.bincount(bins, values * self.row_weights, CALIBRATION_BIN_COUNT)
                for values in (1, confidence, self.is_correct)
            ]
        )


@dataclass
class RegressionInput(ScoringInput):
    targets: np.ndarray  # (rows,)
    values: np.ndarray  # (rows,): the predicted ones
    quantiles: np.ndarray | None = None  # (rows, levels)

    def get_metric_arguments(self) -> tuple[tuple[np.ndarray, np.ndarray], dict[str, Any]]:
        return (self.targets, self.values), {"quantiles": self.quantiles}


def make_scoring_input(
    task: Task,
    y: np.ndarray,
    predictions: np.ndarray,
    classes: list[str],
    true_probabilities: np.ndarray | None,
    blocks: np.ndarray | None,
    weights: np.ndarray | None,
) -> ScoringInput:
    predictions = predictions.astype(np.float64, copy=False)
    if task is Task.CLASSIFICATION:
        return ClassificationInput(
            y, predictions, classes, true_probabilities, blocks=blocks, weights=weights
        )
    quantiles = predictions[:, 1:] if predictions.shape[1] > 1 else None
    return RegressionInput(y, predictions[:, 0], quantiles, blocks=blocks, weights=weights)
