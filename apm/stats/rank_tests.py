"""Comparisons of methods over many data sets. See docs/statistics.md.

`means` has a row for each data set and a column for each method. `loss` is such a table in which
lower is better.
"""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats

from apm.stats.intervals import SCORE_DECIMALS
from apm.stats.multiplicity import adjust_holm
from apm.stats.paired_tests import classify_test_result

MAX_EXACT_DATASETS = 500
_RESAMPLE_COUNT = 2000


def compute_dataset_means(runs: pd.DataFrame, metric: str, method: str = "method") -> pd.DataFrame:
    """Return the means of `metric`: a row for each data set, a column for each `runs[method]`."""
    return runs.groupby(["dataset", method], sort=False)[metric].mean().unstack()


def compute_geometric_ratios(means: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return each column's geometric mean ratio to `baseline`, and its number of data sets.

    Zero has no logarithm, so a data set with a score of zero is excluded for all methods.
    """
    nonzero_means = means[~(means == 0).any(axis=1)]
    ratios = nonzero_means.div(nonzero_means.reindex(columns=[baseline])[baseline], axis=0)
    return pd.DataFrame({"ratio": np.exp(np.log(ratios).mean()), "datasets": ratios.count()})


def count_wins(loss: pd.DataFrame) -> pd.DataFrame:
    """Count the data sets that each method wins, ties and loses against each opponent."""
    rows = []
    for method, opponent in permutations(loss.columns, 2):
        signs = np.sign(_compute_differences(loss, method, opponent))
        rows.append((method, opponent, (signs < 0).sum(), (signs == 0).sum(), (signs > 0).sum()))
    return pd.DataFrame(rows, columns=["method", "opponent", "wins", "ties", "losses"])


def run_wilcoxon_tests(
    loss: pd.DataFrame, baseline: str, alpha: float, is_relative: bool = False
) -> pd.DataFrame:
    """Test each other method against `baseline` by signed ranks, as one family for Holm.

    `min_p_holm` is the `p_holm` that a method would have if all methods won every untied data set.
    If `is_relative`, differences are ranked as the logarithms of the ratios would be.
    """
    rows = []
    for method in loss.columns.drop(baseline):
        differences = _compute_differences(loss, method, baseline)
        if is_relative:  # Unlike a logarithm, this is also defined for a loss of zero or less.
            magnitudes = (loss[method].abs() + loss[baseline].abs()).to_numpy()
            differences = differences / np.where(magnitudes > 0, magnitudes, 1)
        nonzero = differences[differences != 0]
        is_testable = len(nonzero) > 0 and len(differences) > 1
        p_value = compute_signed_rank_p_value(nonzero) if is_testable else np.nan
        min_p_value = 2.0 ** (1 - len(nonzero)) if is_testable else np.nan
        signed_rank_sum = np.sign(nonzero) @ stats.rankdata(np.abs(nonzero))
        is_identical = len(differences) > 0 and len(nonzero) == 0
        rows.append((method, len(differences), p_value, min_p_value, signed_rank_sum, is_identical))
    tests = pd.DataFrame(
        rows, columns=["method", "datasets", "p", "min_p", "signed_rank_sum", "is_identical"]
    )
    tests["p_holm"] = adjust_holm(tests["p"].astype(float))
    tests["min_p_holm"] = adjust_holm(tests.pop("min_p").astype(float))
    results = zip(
        tests.pop("signed_rank_sum"), tests["p_holm"], tests.pop("is_identical"), strict=True
    )
    tests["outcome_holm"] = [
        classify_test_result(rank_sum, p_holm, alpha, identical)
        for rank_sum, p_holm, identical in results
    ]
    return tests


def compute_signed_rank_p_value(differences: np.ndarray) -> float:
    """Return Wilcoxon's two-sided p-value for nonzero `differences`, whose magnitudes may tie.

    It is exact, over all assignments of signs, for up to `MAX_EXACT_DATASETS` differences.
    statsmodels lacks this test, and SciPy's is exact with ties only for up to 13.
    """
    if len(differences) > MAX_EXACT_DATASETS:
        return stats.wilcoxon(differences, method="asymptotic").pvalue
    # Doubling makes the mean rank of tied values an integer.
    ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    statistic = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    # The null distribution of the sum of the positive ranks, from 0 up to the statistic.
    probabilities = np.zeros(statistic + 1)
    probabilities[0] = 1.0
    for rank in ranks:
        probabilities[rank:] = probabilities[rank:] + probabilities[:-rank]
        probabilities /= 2
    return min(1.0, 2 * probabilities.sum())


def compute_rank_intervals(loss: pd.DataFrame) -> pd.DataFrame:
    """Return the 95% percentile interval of each method's mean rank, by resampling the data sets.

    `scipy.stats.bootstrap` agrees up to sampling error, but would change the reported bounds.
    """
    ranks = loss.round(SCORE_DECIMALS).rank(axis=1).to_numpy()
    dataset_count, method_count = ranks.shape
    bounds = np.full((2, method_count), np.nan)
    if dataset_count > 1:
        probabilities = np.full(dataset_count, 1 / dataset_count)
        counts = np.random.default_rng(0).multinomial(dataset_count, probabilities, _RESAMPLE_COUNT)
        bounds = np.quantile(counts @ ranks / dataset_count, [0.025, 0.975], axis=0)
    return pd.DataFrame({"method": loss.columns, "low": bounds[0], "high": bounds[1]})


def rank_methods(means: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return each column's mean rank, with Friedman's p-value and Nemenyi's critical difference.

    Only methods with a score on every data set are ranked.
    """
    ranks = means.dropna(axis=1).round(SCORE_DECIMALS).rank(axis=1)
    dataset_count, method_count = ranks.shape
    friedman_p = np.nan
    critical_difference = np.nan
    if dataset_count > 1 and method_count > 2 and ranks.std(axis=1).any():
        friedman_p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
        # Neither statsmodels nor SciPy has Nemenyi's test.
        standard_error = np.sqrt(method_count * (method_count + 1) / (12 * dataset_count))
        critical_range = stats.studentized_range.isf(alpha, method_count, np.inf)
        critical_difference = critical_range * standard_error
    return pd.DataFrame(
        {
            "method": ranks.columns,
            "mean_rank": ranks.mean().to_numpy(),
            "datasets": dataset_count,
            "friedman_p": friedman_p,
            "critical_difference": critical_difference,
        }
    )


def _compute_differences(loss: pd.DataFrame, method: str, opponent: str) -> np.ndarray:
    return (loss[method] - loss[opponent]).to_numpy().round(SCORE_DECIMALS)
