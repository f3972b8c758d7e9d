"""The table from which Figure 4 is plotted."""

import pandas as pd

from apm.stats.paired_tests import run_paired_tests
from apm.studies.paper.markets import ALPHA, UNTRAINED_MARKET
from apm.studies.paper.published import compute_figure4_means
from apm.studies.report_context import select_synthetic_runs

_PERCENTILES = (5, 25, 50, 75, 95)


def make_figure4_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each Bayes error and market: means, tests against RF, and percentiles."""
    runs = select_synthetic_runs(scores)
    keys = ["bayes_error", "market"]
    table = compute_figure4_means(scores)
    for metric in ("l2_error", "error"):
        tests = run_paired_tests(runs, [metric], UNTRAINED_MARKET, ALPHA, by="bayes_error")
        tests = tests.set_index(["bayes_error", "method"])
        results = tests[["p", "p_holm", "outcome", "outcome_holm"]].add_prefix(f"{metric}_")
        table = table.join(results, on=keys)
    return table.join(_summarize_relative_scores(runs), on=keys)


def _summarize_relative_scores(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the means and percentiles of the scores relative to RF's on the same problem."""
    problem_keys = ["bayes_error", "repetition"]
    rf_runs = runs[runs["method"] == UNTRAINED_MARKET].set_index(problem_keys)
    paired = runs.join(rf_runs[["l2_error", "error"]].add_suffix("_rf"), on=problem_keys)
    paired["l2_ratio"] = paired["l2_error"] / paired["l2_error_rf"]
    paired["error_difference"] = paired["error"] - paired["error_rf"]
    groups = paired.groupby(["bayes_error", "method"])[["l2_ratio", "error_difference"]]
    percentiles = [
        groups.quantile(percent / 100).add_suffix(f"_q{percent}") for percent in _PERCENTILES
    ]
    return pd.concat([groups.mean(), *percentiles], axis=1)
