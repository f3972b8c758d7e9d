"""Scores of numeric predictions. No square overflows or underflows, whatever the target's scale.

`quantiles` has the shape (rows, levels), with a column for each of `QUANTILE_LEVELS`.
"""

import numpy as np

from apm.utils.target_scale import TargetScale

QUANTILE_LEVELS = np.arange(1, 20) / 20
NOMINAL_COVERAGE = 0.9  # of the interval from the first level to the last


def compute_rmse(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
    residuals = y - predictions
    magnitude = np.abs(residuals).max() or 1.0
    return float(magnitude * np.sqrt(np.average(np.square(residuals / magnitude), weights=weights)))


def compute_r2(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
    """Return NaN if `y` is constant."""
    deviation = TargetScale.fit(y, weights).scale
    if not deviation:
        return np.nan
    return float(1 - np.square(compute_rmse(y, predictions, weights) / deviation))


def compute_crps_terms(y: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return twice each row's mean pinball loss over the levels."""
    residuals = y[:, None] - quantiles
    return 2 * (residuals * (QUANTILE_LEVELS - (residuals < 0))).mean(axis=1)


def find_covered_rows(y: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return whether each target is in the closed interval from the first quantile to the last."""
    return (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])


def compute_empirical_quantiles(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the quantiles of `values` at `QUANTILE_LEVELS`."""
    return np.quantile(values, QUANTILE_LEVELS, method="inverted_cdf", weights=weights)


def sort_with_levels(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted `values`, and the probability that a new value is below each.

    With `n` equal weights, that is `k / (n + 1)` for the `k`-th.
    """
    order = np.argsort(values, kind="stable")
    weights = weights[order] / weights.mean()
    return values[order], (weights.cumsum() + (1 - weights) / 2) / (len(weights) + 1)
