"""Calibration of a weighted vote's probabilities.

The summed weights would be log-probabilities if the members' errors were independent and their
accuracies were known exactly. Neither holds, so a log-linear pool that is fitted on the validation
rows rescales them.
"""

import numpy as np

from apm.estimators.log_linear_pool import LogLinearPool, fit_pool

_TIE_BREAK_FACTOR = 1 + 1e-6


def fit_calibration(
    scores: np.ndarray, labels: np.ndarray, row_weights: np.ndarray, class_weights: np.ndarray
) -> LogLinearPool:
    prior = class_weights / class_weights.sum()
    return fit_pool(scores, labels, row_weights / row_weights.mean(), prior)


def apply_calibration(pool: LogLinearPool, scores: np.ndarray) -> np.ndarray:
    """Return the probabilities for `scores[source, row, class]`, with the argmax of `scores[0]`.

    `scores[0]` is the vote. Where the pool prefers another class, probabilities are capped at the
    mean of that class's and the vote winner's, and the winner's is set just above the cap.
    """
    probabilities = pool(scores)
    winners = scores[0].argmax(axis=1)
    conflict_rows = np.flatnonzero(probabilities.argmax(axis=1) != winners)
    if len(conflict_rows):
        adjusted = probabilities[conflict_rows]
        winner_indices = np.arange(len(conflict_rows)), winners[conflict_rows]
        caps = (adjusted[winner_indices] + adjusted.max(axis=1)) / 2
        adjusted = np.minimum(adjusted, caps[:, None])
        adjusted[winner_indices] = caps * _TIE_BREAK_FACTOR
        probabilities[conflict_rows] = adjusted / adjusted.sum(axis=1, keepdims=True)
    return probabilities
