"""Target encoding of high-cardinality categorical columns (Micci-Barreca, 2001).

A training row gets the statistics of the other folds, so that its own target does not leak into it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apm.utils.tasks import Task

MAX_LOW_CARDINALITY = 16  # Up to this count, trees are more accurate on the plain codes.
_MIN_SMOOTHING = 1.0  # in rows
_MAX_SMOOTHING = 100.0


class TrainingTargets(NamedTuple):
    """What a supervised encoder is fitted on, besides its column."""

    y: np.ndarray  # class indices, or numbers
    weights: np.ndarray  # with mean 1 over the positive ones
    folds: Sequence[np.ndarray]  # each fold's row indices
    task: Task = Task.CLASSIFICATION


class TargetEncoding(NamedTuple):
    """Maps a column's codes to each category's log count, followed by its target means.

    Those are class frequencies, or the mean of a standardized numeric target.
    """

    column: int
    table: np.ndarray  # (codes, 1 + outputs): the last row is for missing values

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.table[_convert_to_codes(X[:, self.column], len(self.table) - 1)]


def fit_target_encoding(
    X: np.ndarray,
    column: int,
    category_count: int,
    targets: TrainingTargets,
) -> tuple[TargetEncoding, np.ndarray]:
    """Return the encoding fitted on all rows, and the out-of-fold encoded values of those rows."""
    y, weights, folds, task = targets
    code_count = category_count + 2  # The last two are for unseen categories and missing values.
    codes = _convert_to_codes(X[:, column], code_count - 1)
    outputs = task.encode_targets(y)

    def estimate_target_means(row_weights: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [_estimate_means(codes, code_count, values, row_weights) for values in outputs]
        )

    log_counts = np.log1p(np.bincount(codes, minlength=code_count))
    table = np.column_stack([log_counts, estimate_target_means(weights)]).astype(np.float32)
    out_of_fold = table[codes]
    out_of_fold[:, 1:] = np.average(outputs, 1, weights)  # for the rows in no fold
    for rows in folds:
        train_weights = weights.copy()
        train_weights[rows] = 0
        out_of_fold[rows, 1:] = estimate_target_means(train_weights)[codes[rows]]
    return TargetEncoding(column, table), out_of_fold


def _convert_to_codes(values: np.ndarray, missing_code: int) -> np.ndarray:
    return np.fmin(values, missing_code).astype(np.intp)


def _estimate_means(
    codes: np.ndarray, code_count: int, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the mean of `values` in each category, shrunk toward their overall mean.

    The lower the estimated variance between categories, the stronger the shrinkage.
    """
    counts = np.bincount(codes, weights, code_count)
    sums = np.bincount(codes, weights * values, code_count)
    total_count = counts.sum()
    is_seen = counts > 0
    prior = sums.sum() / total_count
    row_variance = weights @ np.square(values - prior) / total_count
    sum_of_squares = np.sum((sums - prior * counts)[is_seen] ** 2 / counts[is_seen])
    excess = sum_of_squares - row_variance * (is_seen.sum() - 1)  # by the method of moments
    between_variance = excess / max(total_count - np.square(counts).sum() / total_count, 1e-9)
    smoothing = row_variance / max(between_variance, 1e-9) - 1
    smoothing = np.clip(smoothing, _MIN_SMOOTHING, _MAX_SMOOTHING)
    return (sums + smoothing * prior) / (counts + smoothing)
