"""A benchmark's tables: the scores on each data set, and the comparisons over all of them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from apm.engine.records import RunStatus
from apm.engine.score_table import MEMORY_COLUMN, TIME_COLUMNS
from apm.evaluation.metrics import Metric
from apm.io.result_tables import write_csv, write_csv_tables
from apm.report.text_tables import write_text_table
from apm.stats.paired_tests import get_blocks_column, run_paired_tests
from apm.stats.rank_tests import (
    compute_rank_intervals,
    count_wins,
    rank_methods,
    run_wilcoxon_tests,
)
from apm.studies.benchmark.definition import ALPHA, BenchmarkStudy, list_baselines
from apm.studies.benchmark.layouts import (
    BenchmarkTables,
    format_means,
    make_means_table,
    make_summary_table,
    pivot_methods,
)
from apm.studies.benchmark.pooling import MetricPool, compute_ratios
from apm.studies.benchmark.ratings import RatedMethods, make_search_curves, rate_methods
from apm.studies.diagnostics import compare_with_prior
from apm.studies.report_context import ReportContext
from apm.utils.tasks import Task

_MIN_SECONDS = 1e-6  # A geometric mean needs positive times.


def write_tables(context: ReportContext[BenchmarkStudy]) -> BenchmarkTables:
    """`context` has one task."""
    scores = context.scores
    baselines = list_baselines(context)
    pools = {metric.name: MetricPool(metric, scores, baselines) for metric in context.metrics}
    dataset_table = _make_dataset_table(scores, pools)
    means = {
        name: pool.select_complete(pivot_methods(dataset_table, name))
        for name, pool in pools.items()
    }
    losses = {name: pool.to_loss(means[name]) for name, pool in pools.items()}
    ranks = _stack_tables({name: _compute_ranks(loss) for name, loss in losses.items()}, "metric")
    wins = {name: count_wins(loss) for name, loss in losses.items()}
    wilcoxon_tests = {
        (baseline, name): _test_over_datasets(loss, baseline, pools[name].metric)
        for baseline in baselines
        for name, loss in losses.items()
    }
    paired_tests = {
        baseline: _test_on_each_dataset(scores, baseline, context.metrics) for baseline in baselines
    }
    rated = [rate_methods(scores, pool) for pool in pools.values()]
    tables = {
        "datasets": dataset_table,
        "wins": _stack_tables(wins, "metric"),
        "wilcoxon": _stack_tables(wilcoxon_tests, "baseline", "metric"),
        "tests": _stack_tables(paired_tests, "baseline"),
        "ranks": ranks,
        "guessing": compare_with_prior(scores, context.prior_scores, ALPHA, context.task),
    }
    if context.task is Task.REGRESSION:
        error_means = {name: means[name] for name in pools if pools[name].metric.is_scale_dependent}
        tables["ratios"] = _make_ratio_table(dataset_table, error_means, baselines)
    if not context.trials.empty:
        validation_metric = context.study.spec.validation_metrics[context.task]
        tables["search_curves"] = make_search_curves(
            context.trials, context.prior_scores, rated[0], validation_metric
        )
    summary = _make_summary_table(dataset_table, means, ranks, rated)
    means_tables = {
        metric.name: make_means_table(context, tables, metric) for metric in context.metrics
    }
    result = BenchmarkTables(tables, summary, pools, means_tables)
    _write_files(context, result)
    return result


def _write_files(context: ReportContext[BenchmarkStudy], result: BenchmarkTables) -> None:
    directory = context.output_directory
    # One paper can include the tables of both tasks.
    label_prefix = "regression-" if context.task is Task.REGRESSION else ""
    write_csv_tables(directory, **result.tables)
    ratio_names = {name: f"{name}_ratio" for name, pool in result.pools.items() if pool.uses_ratios}
    write_csv(result.summary.rename(columns=ratio_names), directory / "summary.csv")
    write_text_table(make_summary_table(context, result), directory / "summary", label_prefix)
    for metric in context.metrics:
        texts = format_means(result.tables["datasets"], metric).rename_axis(columns=None)
        write_csv(texts.reset_index(allow_duplicates=True), directory / f"tables/{metric.name}.csv")
        path_stem = directory / "tables" / metric.name
        write_text_table(result.means_tables[metric.name], path_stem, label_prefix)


def _make_dataset_table(scores: pd.DataFrame, pools: Mapping[str, MetricPool]) -> pd.DataFrame:
    """Return a row for each data set and method, with each metric's mean and standard deviation."""
    runs = scores.assign(failed=scores["status"] != RunStatus.OK)
    aggregations = {"runs": ("status", "size"), "failed": ("failed", "sum")}
    for name, pool in pools.items():
        runs[f"{name}_sd"] = runs[name] / runs["dataset"].map(pool.units)
        aggregations |= {name: (name, "mean"), f"{name}_sd": (f"{name}_sd", "std")}
    aggregations |= {column: (column, "mean") for column in TIME_COLUMNS}
    aggregations[MEMORY_COLUMN] = (MEMORY_COLUMN, "max")
    table = runs.groupby(["dataset", "method"], sort=False, as_index=False).agg(**aggregations)
    for name, pool in pools.items():
        table[f"{name}_sd"] *= table["dataset"].map(pool.units)
    return table


def _test_over_datasets(loss: pd.DataFrame, baseline: str, metric: Metric) -> pd.DataFrame:
    if baseline not in loss:  # It has no quantiles.
        loss = pd.DataFrame(columns=[baseline], dtype=float)
    return run_wilcoxon_tests(loss, baseline, ALPHA, metric.is_scale_dependent)


def _test_on_each_dataset(
    scores: pd.DataFrame, baseline: str, metrics: list[Metric]
) -> pd.DataFrame:
    """A metric with an ideal value is tested on each run's distance from that."""
    scores = scores.copy()
    for metric in metrics:
        if metric.ideal_value is not None:
            signs = np.sign(scores[metric.name] - metric.ideal_value)
            for column in scores.columns.intersection(
                [metric.name, get_blocks_column(metric.name)]
            ):
                scores[column] = signs * (scores[column] - metric.ideal_value)
    names = [metric.name for metric in metrics]
    maximized_names = [metric.name for metric in metrics if metric.higher_is_better]
    return run_paired_tests(scores, names, baseline, ALPHA, higher_is_better=maximized_names)


def _make_ratio_table(
    dataset_table: pd.DataFrame, error_means: Mapping[str, pd.DataFrame], baselines: list[str]
) -> pd.DataFrame:
    """Return each method's errors and fit time over each baseline's."""
    means = {**error_means, "fit_wall_seconds": pivot_methods(dataset_table, "fit_wall_seconds")}
    ratios = {
        (baseline, name): compute_ratios(table, baseline).drop(baseline).reset_index()
        for baseline in baselines
        for name, table in means.items()
        if baseline in table
    }
    return _stack_tables(ratios, "baseline", "metric")


def _compute_ranks(loss: pd.DataFrame) -> pd.DataFrame:
    return rank_methods(loss, ALPHA).merge(compute_rank_intervals(loss), on="method")


def _make_summary_table(
    dataset_table: pd.DataFrame,
    means: Mapping[str, pd.DataFrame],
    ranks: pd.DataFrame,
    rated: list[RatedMethods],
) -> pd.DataFrame:
    """Return a row for each method, sorted by its mean rank on the first metric."""
    summary = dataset_table.groupby("method", sort=False)[["runs", "failed"]].sum()
    for pool, *_ in rated:
        metric = pool.metric
        metric_ranks = ranks[ranks["metric"] == metric.name].set_index("method")
        summary[metric.name] = pool.compute_average(means[metric.name])
        summary[f"{metric.name}_rank"] = metric_ranks["mean_rank"]
        summary[f"{metric.name}_rank_low"] = metric_ranks["low"]
        summary[f"{metric.name}_rank_high"] = metric_ranks["high"]
    for column in TIME_COLUMNS:
        seconds = pivot_methods(dataset_table, column).clip(lower=_MIN_SECONDS)
        summary[column] = np.exp(np.log(seconds).mean())
    summary[MEMORY_COLUMN] = dataset_table.groupby("method")[MEMORY_COLUMN].max()
    for pool, ratings, _ in rated:
        summary = summary.join(ratings.add_prefix(f"{pool.metric.name}_"))
    return summary.sort_values(f"{rated[0].pool.metric.name}_rank", kind="stable").reset_index()


def _stack_tables(tables: Mapping, *key_columns: str) -> pd.DataFrame:
    """Concatenate the values of `tables`, and store its keys in `key_columns`."""
    return pd.concat(tables, names=key_columns).reset_index(level=list(key_columns))
