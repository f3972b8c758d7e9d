"""The comparison study's tables."""

from collections.abc import Iterator

import pandas as pd

from apm.io.result_tables import write_csv_tables
from apm.stats.paired_tests import ComparisonOutcome, run_paired_tests
from apm.stats.rank_tests import compute_dataset_means, compute_geometric_ratios, rank_methods
from apm.studies.compare.definition import CompareStudy
from apm.studies.compare.settings import (
    ALPHA,
    MARKET_METHODS,
    METRIC_TITLES,
    SECOND_BASELINE_METHOD,
    TESTED_METRICS,
)
from apm.studies.config import BASELINE_METHOD
from apm.studies.paper.markets import UNTRAINED_MARKET
from apm.studies.report_context import ReportContext, select_real_runs, select_synthetic_runs

_COUNT_COLUMNS = ["better", "worse", "tested"]
_SUMMARY_COLUMNS = [
    *("baseline", "method", "metric", "ratio", "datasets"),
    *(*_COUNT_COLUMNS, "worst_dataset", "worst_ratio"),
]
_SYNTHETIC_SUMMARY_COLUMNS = ["method", "levels", "l2_error", "ratio", "above_rf", *_COUNT_COLUMNS]


def write_tables(context: ReportContext[CompareStudy]) -> None:
    runs = select_real_runs(context.scores)
    runs_by_baseline = {
        BASELINE_METHOD: runs,
        SECOND_BASELINE_METHOD: runs[
            runs["method"].isin([SECOND_BASELINE_METHOD, *MARKET_METHODS])
        ],
    }
    tests = {}
    summary_rows: list[dict[str, object]] = []
    for baseline, compared_runs in runs_by_baseline.items():
        tests[baseline] = run_paired_tests(compared_runs, TESTED_METRICS, baseline, ALPHA)
        summary_rows.extend(_iter_summary_rows(compared_runs, tests[baseline], baseline))
    shared_runs = _select_shared_splits(runs)
    ranks = {
        metric: rank_methods(compute_dataset_means(shared_runs, metric), ALPHA)
        for metric in TESTED_METRICS
    }
    synthetic = _make_synthetic_table(select_synthetic_runs(context.scores))
    write_csv_tables(
        context.output_directory,
        summary=pd.DataFrame(summary_rows, columns=_SUMMARY_COLUMNS),
        datasets=_make_dataset_table(runs),
        tests=pd.concat(tests, names=["baseline"]).reset_index(level=0),
        ranks=pd.concat(ranks, names=["metric"]).reset_index(level=0),
        synthetic=synthetic,
        synthetic_summary=_summarize_synthetic_table(synthetic),
    )


def _select_shared_splits(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs on the splits that all methods ran. Slow methods run only the first few."""
    method_counts = runs.groupby(["dataset", "repetition"])["method"].transform("size")
    return runs[method_counts == method_counts.groupby(runs["dataset"]).transform("max")]


def _make_dataset_table(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.groupby(["dataset", "method"], as_index=False).agg(
        **{metric: (metric, "mean") for metric in [*METRIC_TITLES, "predict_seconds"]},
        repetitions=("repetition", "size"),
        split=("split", "first"),
    )


def _iter_summary_rows(
    runs: pd.DataFrame, tests: pd.DataFrame, baseline: str
) -> Iterator[dict[str, object]]:
    """Yield a row for each metric and method, over all data sets."""
    if baseline not in runs["method"].array:
        return
    paired_runs_by_method = {
        method: _select_shared_splits(runs[runs["method"].isin([method, baseline])])
        for method in runs["method"].unique()
    }
    for metric in METRIC_TITLES:
        for method, paired_runs in paired_runs_by_method.items():
            means = compute_dataset_means(paired_runs, metric)
            mean_ratio = compute_geometric_ratios(means, baseline).loc[method]
            row = {"baseline": baseline, "method": method, "metric": metric, **mean_ratio}
            # Unlike the geometric mean, the worst ratio includes scores of 0, and can be infinite.
            ratios = (means[method] / means[baseline]).mask(means[method] == means[baseline], 1)
            if method != baseline and ratios.notna().any():
                row |= {"worst_dataset": ratios.idxmax(), "worst_ratio": ratios.max()}
            if method != baseline and metric in TESTED_METRICS:
                is_selected = (tests["method"] == method) & (tests["metric"] == metric)
                row |= _count_outcomes(tests[is_selected])
            yield row


def _count_outcomes(tests: pd.DataFrame) -> dict[str, int]:
    outcomes = tests["outcome_holm"]
    return {
        "better": (outcomes == ComparisonOutcome.BETTER).sum(),
        "worse": (outcomes == ComparisonOutcome.WORSE).sum(),
        "tested": (outcomes != ComparisonOutcome.NOT_TESTED).sum(),
    }


def _make_synthetic_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each Bayes error and method, with its L2 error tested against RF's."""
    keys = ["bayes_error", "method"]
    table = runs.groupby(keys, as_index=False)["l2_error"].mean()
    rf_errors = table[table["method"] == UNTRAINED_MARKET].set_index("bayes_error")["l2_error"]
    table["rf_l2_error"] = table["bayes_error"].map(rf_errors)
    tests = run_paired_tests(runs, ["l2_error"], UNTRAINED_MARKET, ALPHA, by="bayes_error")
    return table.merge(tests[[*keys, "p", "p_holm", "outcome_holm"]], how="left", on=keys)


def _summarize_synthetic_table(synthetic: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each method, over the Bayes errors that it shares with RF."""
    rows = []
    for method, levels in synthetic.dropna(subset="rf_l2_error").groupby("method"):
        row = {
            "method": method,
            "levels": len(levels),
            "l2_error": levels["l2_error"].mean(),
            "ratio": levels["l2_error"].mean() / levels["rf_l2_error"].mean(),
            "above_rf": (levels["l2_error"] > levels["rf_l2_error"]).sum(),
        }
        if method != UNTRAINED_MARKET:
            row |= _count_outcomes(levels)
        rows.append(row)
    summary = pd.DataFrame(rows, columns=_SYNTHETIC_SUMMARY_COLUMNS)
    return summary.sort_values("ratio", kind="stable")
