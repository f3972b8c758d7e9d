"""The tables of one data set's evaluation."""

import numpy as np
import pandas as pd

from apm.datasets.metadata import ColumnRole, DatasetMetadata
from apm.engine.records import RunStatus
from apm.engine.score_table import BIN_COLUMNS, IMPORTANCES_COLUMN
from apm.io.result_tables import write_csv, write_csv_tables
from apm.stats.paired_tests import ComparisonOutcome, estimate_mean, run_paired_tests
from apm.studies.config import BASELINE_METHOD
from apm.studies.diagnostics import compare_with_prior
from apm.studies.evaluate.definition import ALPHA, EvaluateStudy
from apm.studies.evaluate.residuals import make_coverage_table, make_residual_table
from apm.studies.evaluate.scoring import SCORINGS, Scoring
from apm.studies.evaluate.thresholds import make_threshold_table
from apm.studies.evaluate.verdict import format_verdict
from apm.studies.report_context import ReportContext
from apm.utils.tasks import Task


def write_tables(context: ReportContext[EvaluateStudy]) -> None:
    scores = context.scores
    (metadata,) = context.metadata.values()
    scoring = SCORINGS[metadata.task]
    summary = make_summary_table(scores, scoring)
    prior_tests = compare_with_prior(scores, context.prior_scores, ALPHA, metadata.task)
    prior_outcomes = prior_tests.groupby("method")["outcome_holm"].agg(_combine_outcomes)
    summary["against_guessing"] = summary["method"].map(prior_outcomes)
    write_csv(summary, context.output_directory / "summary.csv")
    prior_summary = pd.DataFrame([_summarize_runs(context.prior_scores, scoring)])
    is_regression = metadata.task is Task.REGRESSION
    make_task_tables = _make_regression_tables if is_regression else _make_class_tables
    write_csv_tables(
        context.output_directory,
        guessing=prior_summary,
        importances=_make_importance_table(scores, metadata, scoring.importance_column),
        **make_task_tables(context, metadata.name),
    )
    verdict = format_verdict(summary, prior_summary.iloc[0], metadata)
    (context.output_directory / "verdict.txt").write_text(verdict, encoding="utf-8")


def make_summary_table(scores: pd.DataFrame, scoring: Scoring) -> pd.DataFrame:
    """Return a row for each method, sorted by the primary metric."""
    summary = pd.DataFrame(_summarize_runs(runs, scoring) for _, runs in scores.groupby("method"))
    # The verdict reports a win on either metric, so all tests form one family.
    tests = run_paired_tests(
        scores, list(scoring.tested), BASELINE_METHOD, ALPHA, family=["dataset"]
    )
    for metric in scoring.tested:
        results = tests[tests["metric"] == metric].set_index("method")
        results = results[["difference", "low", "high", "p_corrected", "p_holm", "outcome_holm"]]
        results = results.rename(columns={"low": "difference_low", "high": "difference_high"})
        summary = summary.join(results.add_prefix(f"{metric}_"), on="method")
    return summary.sort_values(scoring.primary, kind="stable", ignore_index=True)


def make_reliability_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each method and non-empty bin of the top probability, pooled over runs."""
    bins = (
        scores[["method", *BIN_COLUMNS]]
        .explode(BIN_COLUMNS)
        .astype(dict.fromkeys(BIN_COLUMNS, float))
    )
    bins["bin"] = np.concatenate([np.arange(len(counts)) for counts in scores["bin_rows"]])
    totals = bins.groupby(["method", "bin"]).sum().query("bin_rows > 0")
    return pd.DataFrame(
        {
            "rows": totals["bin_rows"],
            "confidence": totals["bin_confidence"] / totals["bin_rows"],
            "accuracy": totals["bin_correct"] / totals["bin_rows"],
        }
    ).reset_index()


def _make_class_tables(
    context: ReportContext[EvaluateStudy], dataset_name: str
) -> dict[str, pd.DataFrame]:
    class_names = context.class_names.get(dataset_name) or ["0", "1"]  # A generator has none.
    positive_class = context.study.config.evaluate.positive_class
    return {
        "reliability": make_reliability_table(context.scores),
        "thresholds": make_threshold_table(context.scores, class_names, positive_class),
    }


def _make_regression_tables(
    context: ReportContext[EvaluateStudy], dataset_name: str
) -> dict[str, pd.DataFrame]:
    predictions = {
        method: rows
        for method in context.scores["method"].unique()
        if not (rows := context.read_predictions(dataset_name, method)).empty
    }
    return {
        "residuals": make_residual_table(predictions),
        "coverage": make_coverage_table(predictions),
    }


def _make_importance_table(
    scores: pd.DataFrame, metadata: DatasetMetadata, mean_column: str
) -> pd.DataFrame:
    """Return a row for each method and feature: the increase in loss when it is permuted."""
    feature_names = [
        column.name for column in metadata.columns if column.role == ColumnRole.FEATURE
    ]
    measured_runs = scores.reindex(columns=["method", IMPORTANCES_COLUMN]).dropna()
    rows = [
        (method, feature_name, increases.mean(), increases.min(), increases.max())
        for method, importances in measured_runs.groupby("method")[IMPORTANCES_COLUMN]
        for feature_name, increases in zip(
            feature_names, np.array(list(importances)).T, strict=True
        )
    ]
    table = pd.DataFrame(rows, columns=["method", "column", mean_column, "least", "most"])
    return table.sort_values(["method", mean_column], ascending=[True, False], kind="stable")


def _summarize_runs(runs: pd.DataFrame, scoring: Scoring) -> dict[str, object]:
    """Return one method's means and confidence intervals, by column."""
    means = runs[[*scoring.shown, "fit_seconds", "predict_seconds"]].mean()
    row = {"method": runs["method"].iloc[0], **means.to_dict()}
    for name, metric in scoring.shown.items():
        if metric.bounds:
            estimate = estimate_mean(runs, name)
            row[f"{name}_low"] = np.clip(estimate.low, *metric.bounds)
            row[f"{name}_high"] = np.clip(estimate.high, *metric.bounds)
    failed_count = (runs["status"] != RunStatus.OK).sum()
    return row | {"repetitions": len(runs), "split": runs["split"].iloc[0], "failed": failed_count}


def _combine_outcomes(outcomes: pd.Series) -> str:
    """Return "better" if any metric's outcome is, and otherwise the first metric's outcome."""
    return (
        ComparisonOutcome.BETTER
        if (outcomes == ComparisonOutcome.BETTER).any()
        else outcomes.iloc[0]
    )
