"""Significance tests on per-run scores. See docs/statistics.md."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.stats.intervals import (
    SCORE_DECIMALS,
    Estimate,
    choose_score_unit,
    estimate_from_runs,
    run_t_test,
)
from apm.stats.multiplicity import adjust_holm


class ComparisonOutcome(StrEnum):
    """The result of testing a method against a baseline. Frames hold the plain string values."""

    BETTER = "better"
    WORSE = "worse"
    NOT_SIGNIFICANT = "not significant"
    NOT_TESTED = "not tested"  # one run, or the same difference on every run
    IDENTICAL = "identical"  # equal on every run
    CANNOT_TELL = "cannot tell"  # too few groups or time periods


class _PairedTest(NamedTuple):
    p: float
    difference: float
    low: float
    high: float
    p_corrected: float
    is_identical: bool
    has_too_few_units: bool


def get_blocks_column(metric: str) -> str:
    """Return the name of the scores' column that has `metric` on the blocks of a fixed test set."""
    return f"{metric} by block"


def estimate_mean(runs: pd.DataFrame, metric: str) -> Estimate:
    """Estimate one method's mean score on one data set."""
    runs = runs[runs[metric].notna()]
    if runs.empty:
        return Estimate(np.nan)
    unit = choose_score_unit(runs, metric)
    values = runs[metric].to_numpy(float) / unit
    return estimate_from_runs(runs, values, _get_block_values(runs, metric, unit)).rescale(unit)


def classify_test_result(difference: float, p: float, alpha: float, identical: bool = False) -> str:
    """Return the value of a `ComparisonOutcome`. A negative `difference` is better."""
    if identical:
        outcome = ComparisonOutcome.IDENTICAL
    elif np.isnan(p):
        outcome = ComparisonOutcome.NOT_TESTED
    elif p >= alpha:
        outcome = ComparisonOutcome.NOT_SIGNIFICANT
    elif difference < 0:
        outcome = ComparisonOutcome.BETTER
    else:
        outcome = ComparisonOutcome.WORSE
    return outcome.value


def run_paired_tests(
    scores: pd.DataFrame,
    metrics: Sequence[str],
    baseline: str,
    alpha: float,
    by: str = "dataset",
    family: Sequence[str] = ("method", "metric"),
    higher_is_better: Collection[str] = (),
) -> pd.DataFrame:
    """Test each method against `baseline`: a row for each value of `by`, method and metric.

    Runs are paired by repetition. `p` and `outcome` are those of the plain paired t-test. The
    interval and `p_corrected` account for the kind of split. `p_holm` and `outcome_holm` are also
    adjusted over the rows that have equal values in the `family` columns.
    """
    rows = []
    for unit, unit_runs in scores.groupby(by, sort=False):
        runs_by_method = {
            method: runs.set_index("repetition").sort_index()
            for method, runs in unit_runs.groupby("method")
        }
        baseline_runs = runs_by_method.pop(baseline, None)
        if baseline_runs is None:
            continue
        for metric, (method, runs) in product(metrics, runs_by_method.items()):
            test = _run_paired_test(runs, baseline_runs, metric)
            if test is not None:
                rows.append((unit, method, metric, *test))

    tests = pd.DataFrame(rows, columns=[by, "method", "metric", *_PairedTest._fields])
    # Without rows, pandas cannot infer the types.
    tests = tests.astype({by: scores[by].dtype, **_PairedTest.__annotations__})
    is_identical = tests.pop("is_identical")
    has_too_few_units = tests.pop("has_too_few_units")
    tests["p_holm"] = adjust_holm(tests["p_corrected"], [tests[column] for column in family])
    differences = tests["difference"]
    loss_differences = differences.mask(tests["metric"].isin(higher_is_better), -differences)
    for p_column, outcome_column in (("p", "outcome"), ("p_holm", "outcome_holm")):
        results = zip(loss_differences, tests[p_column], is_identical, strict=True)
        tests[outcome_column] = [
            classify_test_result(difference, p_value, alpha, identical)
            for difference, p_value, identical in results
        ]
    tests["outcome_holm"] = tests["outcome_holm"].mask(
        has_too_few_units & ~is_identical, ComparisonOutcome.CANNOT_TELL.value
    )
    return tests


def _run_paired_test(
    runs: pd.DataFrame, baseline_runs: pd.DataFrame, metric: str
) -> _PairedTest | None:
    """Return None if no repetition has both scores. The frames are indexed by repetition."""
    differences = runs[metric] - baseline_runs[metric]
    if differences.hasnans:
        differences = differences.dropna()
        runs = runs.loc[differences.index]
        baseline_runs = baseline_runs.loc[differences.index]
    if differences.empty:
        return None
    unit = choose_score_unit(baseline_runs, metric)
    values = differences.to_numpy(float) / unit
    block_values = _get_block_values(runs, metric, unit)
    baseline_block_values = _get_block_values(baseline_runs, metric, unit)
    block_differences = None
    if block_values is not None and baseline_block_values is not None:
        block_differences = block_values - baseline_block_values
    corrected = estimate_from_runs(runs, values, block_differences).rescale(unit)
    return _PairedTest(
        p=run_t_test(values).p,
        difference=corrected.mean,
        low=corrected.low,
        high=corrected.high,
        p_corrected=corrected.p,
        is_identical=not values.round(SCORE_DECIMALS).any(),
        has_too_few_units=corrected.has_too_few_units,
    )


def _get_block_values(runs: pd.DataFrame, metric: str, unit: float) -> np.ndarray | None:
    """Return an array of shape (runs, blocks), or None unless every run has block scores."""
    column = runs.get(get_blocks_column(metric))
    return None if column is None or column.hasnans else np.array(column.tolist()) / unit
