"""The linear pool, which combines several regressors' predictions.

It is `median + sum_j w[j] * (prediction[j] - median)`, and no `w` is negative. With equal
variances, the log-linear pool of Gaussian densities has such a mean.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from apm.utils.regression_scores import compute_rmse
from apm.utils.target_scale import TargetScale, compute_outlier_distance

_PENALTY_ROW_COUNT = 5.0
_MIN_EXPLAINED_FRACTION = 0.1  # of the extreme targets' RMSE, for a source to predict them


class LinearPool(NamedTuple):
    weights: np.ndarray
    center: float  # the prediction if all weights are zero

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """Combine `predictions` of shape (sources, rows)."""
        return self.center + np.einsum("j,ji->i", self.weights, predictions - self.center)


def fit_linear_pool(predictions: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> LinearPool:
    """Minimize the squared error of validation `predictions`, of shape (sources, rows).

    Two L2 penalties matter when few rows determine the error. One shrinks the weights towards equal
    ones, by `_PENALTY_ROW_COUNT` times the best source's mean squared error. The other shrinks
    their sum towards 1, by as many of the squared errors that dominate that mean.
    """
    source_count = len(predictions)
    # With a skewed target, a shift by a fraction of the mean would exceed the typical target.
    median = float(np.quantile(y, 0.5, weights=row_weights, method="inverted_cdf"))
    row_weights = row_weights * _compute_outlier_weights(
        predictions - median, y - median, row_weights
    )
    target_scale = TargetScale.fit(y, row_weights)._replace(center=median)
    row_factors = np.sqrt(row_weights / row_weights.mean())
    design = target_scale.standardize(predictions) * row_factors
    targets = target_scale.standardize(y) * row_factors
    best_source = min(design, key=lambda source: compute_rmse(targets, source, None))
    squared_errors = np.square(targets - best_source) + 1e-30
    penalty_roots = np.sqrt(
        _PENALTY_ROW_COUNT
        * np.array([squared_errors.mean(), np.average(squared_errors, weights=squared_errors)])
    )
    penalties = np.vstack(
        [penalty_roots[0] * np.eye(source_count), np.full(source_count, penalty_roots[1])]
    )
    # A source that an outlier has distorted can be many orders of magnitude larger than the others.
    magnitudes = np.maximum(np.abs(design).max(axis=1), 1)
    scaled_weights, _ = nnls(
        np.vstack([design.T, penalties]) / magnitudes,
        np.append(targets, penalties.mean(axis=1)),
        maxiter=100 * source_count,
    )
    return LinearPool(scaled_weights / magnitudes, median)


def _compute_outlier_weights(
    predictions: np.ndarray, y: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """Down-weight the targets beyond `compute_outlier_distance`, unless a source predicts them.

    Otherwise one mistyped target, or the tail of a distribution with no mean, would set the pool.
    `predictions` and `y` are relative to the median.
    """
    relative_distances = np.abs(y) / compute_outlier_distance(y)
    rows = np.flatnonzero((relative_distances > 1) & (row_weights > 0))
    factors = np.ones(len(y))
    if len(rows):
        baseline_error, *source_errors = (
            compute_rmse(y[rows], values, row_weights[rows])
            for values in (np.zeros(len(rows)), *predictions[:, rows])
        )
        if min(source_errors) > (1 - _MIN_EXPLAINED_FRACTION) * baseline_error:
            factors[rows] = relative_distances[rows] ** -2
    return factors
