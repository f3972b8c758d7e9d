"""Confidence intervals and t-tests of a mean over one data set's runs. See docs/statistics.md.

The planning step imports this module, so statsmodels and SciPy are imported where they are used.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from apm.evaluation.splitters import SplitDependence, get_split_dependence
from apm.utils.tasks import Task

MIN_GROUP_COUNT = 5
# Scores that agree to this many decimals differ only by the order of a summation.
SCORE_DECIMALS = 12

# The tested time span, in window lengths: 3, less a tolerance for the rounding of window sizes.
_MIN_PERIOD_COUNT = 2.9
_INTERVAL_ALPHA = 0.05


class Estimate(NamedTuple):
    """A mean, its 95% interval and the two-sided p-value of the hypothesis that it is zero.

    If the sample has no variance, as with a single run, the interval and the p-value are NaN.
    """

    mean: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    has_too_few_units: bool = False  # too few groups or time periods for a test

    def rescale(self, factor: float) -> Estimate:
        return self._replace(
            mean=self.mean * factor, low=self.low * factor, high=self.high * factor
        )


def choose_score_unit(runs: pd.DataFrame, metric: str) -> float:
    """Return what to divide one data set's scores by before they are squared or rounded.

    A regression score can be of any magnitude. The unit is a power of two, so division is exact.
    """
    magnitudes = np.abs(runs[metric].to_numpy(float))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    if not (len(magnitudes) and "task" in runs and runs["task"].iloc[0] == Task.REGRESSION):
        return 1.0
    return float(2 ** np.median(np.log2(magnitudes)).round())


def estimate_from_runs(
    runs: pd.DataFrame, values: np.ndarray, block_values: np.ndarray | None = None
) -> Estimate:
    """Estimate the mean of `values`, one for each row of `runs`, as the kind of split requires.

    For a fixed test set, `block_values` of shape (runs, blocks) has the values on its blocks.
    """
    match get_split_dependence(runs["split"].iloc[0]):
        case SplitDependence.INDEPENDENT:
            return run_t_test(values)
        case SplitDependence.RESAMPLED_ROWS:
            return run_t_test(values, _compute_test_train_ratio(runs))
        case SplitDependence.GROUPED_FOLDS:
            return _estimate_from_groups(runs, values, _compute_test_train_ratio(runs))
        case SplitDependence.GROUPED_HOLD_OUT:
            # An outlying group shifts the scores twice: as test rows, and as training rows.
            return _estimate_from_groups(runs, values, 2 * _compute_test_train_ratio(runs))
        case SplitDependence.TIME_WINDOWS:
            return _estimate_from_windows(runs, values)
        case SplitDependence.FIXED_TEST_SET:
            return _estimate_from_blocks(values, block_values)


def count_effective_groups(groups: np.ndarray | None) -> float:
    """Return Kish's effective number of groups, which is lower if a few groups have most rows."""
    if groups is None:
        return np.nan
    return len(groups) ** 2 / float((np.bincount(groups) ** 2).sum())


def run_t_test(values: ArrayLike, overlap: float = 0.0, groups: float = np.inf) -> Estimate:
    """Run the one-sample t-test or, with an `overlap`, Nadeau and Bengio's corrected one.

    The variance of the mean of n `values` is `(1 / n + overlap)` times the sample variance. There
    are `min(n, groups) - 1` degrees of freedom, since resampling the same groups adds none.
    """
    from statsmodels.stats.weightstats import DescrStatsW

    sample = np.asarray(values, dtype=float)
    mean = sample.mean()
    if not _compute_variance(sample) > 0:
        return Estimate(mean)
    # `DescrStatsW` has no parameter for either correction. The sum of its weights sets the degrees
    # of freedom, and scaling the deviations from the mean sets the variance.
    run_count = len(sample)
    unit_count = min(run_count, groups)
    scale = np.sqrt((1 + run_count * overlap) * (unit_count - 1) / (run_count - 1))
    deviations = DescrStatsW(scale * (sample - mean), np.full(run_count, unit_count / run_count))
    low_offset, high_offset = deviations.tconfint_mean(_INTERVAL_ALPHA)
    _, p_value, _ = deviations.ttest_mean(-mean)  # Zero, as a deviation from the mean.
    return Estimate(mean, mean + low_offset, mean + high_offset, p_value)


def _compute_test_train_ratio(runs: pd.DataFrame) -> float:
    return runs["test_rows"].mean() / runs["train_rows"].mean()


def _estimate_from_groups(runs: pd.DataFrame, values: np.ndarray, overlap: float) -> Estimate:
    group_count = runs["groups"].iloc[0]
    if group_count < MIN_GROUP_COUNT:
        return Estimate(values.mean(), has_too_few_units=True)
    return run_t_test(values, overlap, group_count)


def _estimate_from_blocks(values: np.ndarray, block_values: np.ndarray | None) -> Estimate:
    """The variance of the mean is the sum of that over test rows and that over seeds."""
    if block_values is None:
        return Estimate(values.mean())
    if block_values.shape[1] < MIN_GROUP_COUNT:
        return Estimate(values.mean(), has_too_few_units=True)
    samples = [sample for sample in (block_values.mean(axis=0), values) if len(sample) > 1]
    sample_sizes = np.array([len(sample) for sample in samples])
    components = np.array([_compute_variance(sample) for sample in samples]) / sample_sizes
    variance = components.sum()
    if not variance > 0:
        return Estimate(values.mean())
    degrees_of_freedom = variance**2 / (components**2 / (sample_sizes - 1)).sum()
    return _run_satterthwaite_test(values.mean(), variance, degrees_of_freedom)


def _estimate_from_windows(runs: pd.DataFrame, values: np.ndarray) -> Estimate:
    """Drift need not average out, so the mean is given the variance of a single window.

    The correlation of two windows is taken to be the fraction of test rows that they share.
    """
    # A window starts where its training rows end.
    starts, first_runs, window_indices = np.unique(
        runs["train_rows"].to_numpy(), return_index=True, return_inverse=True
    )
    sizes = runs["test_rows"].to_numpy()[first_runs]
    ends = starts + sizes
    window_count = len(starts)
    if min(window_count, (ends[-1] - starts[0]) / sizes.mean()) < _MIN_PERIOD_COUNT:
        return Estimate(values.mean(), has_too_few_units=True)
    shared_row_counts = (np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)).clip(0)
    correlation = shared_row_counts / np.sqrt(np.outer(sizes, sizes))
    centering = np.eye(window_count) - 1 / window_count
    covariance = centering @ correlation @ centering
    degrees_of_freedom = covariance.trace() ** 2 / (covariance**2).sum()
    window_means = np.bincount(window_indices, values) / np.bincount(window_indices)
    variance = _compute_variance(window_means) * (window_count - 1) / covariance.trace()
    return _run_satterthwaite_test(values.mean(), variance, degrees_of_freedom)


def _compute_variance(sample: np.ndarray) -> float:
    """Return the sample variance, or 0 if the values differ only by rounding errors."""
    return float(sample.var(ddof=1)) if round(np.ptp(sample), SCORE_DECIMALS) else 0.0


def _run_satterthwaite_test(mean: float, variance: float, degrees_of_freedom: float) -> Estimate:
    """statsmodels and SciPy use Satterthwaite's rule only to compare independent samples."""
    from scipy import special

    if not variance > 0:
        return Estimate(mean)
    standard_error = np.sqrt(variance)
    margin = special.stdtrit(degrees_of_freedom, 1 - _INTERVAL_ALPHA / 2) * standard_error
    p_value = 2 * special.stdtr(degrees_of_freedom, -abs(mean) / standard_error)
    return Estimate(mean, mean - margin, mean + margin, p_value)
