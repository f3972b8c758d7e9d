"""The losses that learners minimize, on `outputs` and `targets` of shape (outputs, rows).

Each has a canonical link, so its gradient by the outputs is `compute_means(outputs) - targets`.
"""

from typing import NamedTuple, Protocol

import numpy as np


class Loss(Protocol):
    @property
    def typical_curvature(self) -> float:
        """The approximate size of `compute_curvatures`, for preconditioning."""

    def compute_prior(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the best constant outputs, with shape (outputs, 1)."""

    def compute_means(self, outputs: np.ndarray) -> np.ndarray:
        """Return the expected targets."""

    def compute_curvatures(self, means: np.ndarray) -> np.ndarray | float:
        """Return the second derivatives by the outputs."""

    def compute_losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each row's loss."""


class SquaredError(NamedTuple):
    """Half the squared error, summed over the outputs. The targets are standardized."""

    @property
    def typical_curvature(self) -> float:
        return 1.0

    def compute_prior(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.average(targets, axis=1, weights=weights, keepdims=True)

    def compute_means(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def compute_curvatures(self, means: np.ndarray) -> float:
        return 1.0

    def compute_losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(outputs - targets).sum(axis=0) / 2


class LogLoss(NamedTuple):
    """The log loss of logits. Two classes have one output: the log-odds of the second."""

    @property
    def typical_curvature(self) -> float:
        return 0.2

    def compute_prior(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the logits of the smoothed class frequencies."""
        counts = (targets * weights).sum(axis=1, keepdims=True) + 0.5
        return np.log(counts / (weights.sum() + 1 - counts if len(counts) == 1 else counts.sum()))

    def compute_means(self, outputs: np.ndarray) -> np.ndarray:
        """Return the sigmoid of one output, or the softmax of several."""
        if len(outputs) == 1:
            return 0.5 + 0.5 * np.tanh(0.5 * outputs)
        # The lower bound avoids subnormal numbers, which are slow.
        odds = np.exp(np.maximum(outputs - outputs.max(axis=0), -30))
        return odds / sum(odds)  # The rounding of `np.sum` would depend on the number of rows.

    def compute_curvatures(self, means: np.ndarray) -> np.ndarray:
        return means * (1 - means)

    def compute_losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if len(outputs) == 1:
            negative_margins = outputs[0] * (1 - 2 * targets[0])
            return np.maximum(negative_margins, 0) + np.log1p(np.exp(-np.abs(negative_margins)))
        shifted_logits = outputs - outputs.max(axis=0)
        log_normalizers = np.log(np.exp(np.maximum(shifted_logits, -30)).sum(axis=0))
        return log_normalizers - (shifted_logits * targets).sum(axis=0)


def encode_classes(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the targets of `LogLoss`: 1 if the row has that output's class, and otherwise 0."""
    output_classes = np.arange(class_count)[1 if class_count == 2 else 0 :]
    return (labels == output_classes[:, None]).astype(np.float32)


def compute_probabilities(logits: np.ndarray) -> np.ndarray:
    """Return `probabilities[row, class]` for the outputs of `LogLoss`."""
    by_output = LogLoss().compute_means(logits).astype(np.float64)
    if len(by_output) == 1:
        return np.column_stack([1 - by_output[0], by_output[0]])
    return by_output.T
