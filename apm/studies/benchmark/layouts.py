"""The layouts of the summary and of each metric's means, for HTML, Markdown and LaTeX."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.evaluation.metrics import Metric
from apm.report.text import BETTER_MARK, MISSING_VALUE, WORSE_MARK, format_number
from apm.report.text_tables import Cell, TextTable
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.benchmark.definition import ALPHA, BenchmarkStudy, list_baselines
from apm.studies.benchmark.pooling import MetricPool
from apm.studies.report_context import ReportContext

_FAILURE_MARK = "\N{DAGGER}"
_FAILURE_NOTE = f"{_FAILURE_MARK} Some runs failed, and are scored as guessing."
_MAX_DECIMALS = 8
_RATIO_FORMAT_SPEC = ".3f"
_OUTCOME_MARKS = {ComparisonOutcome.BETTER: BETTER_MARK, ComparisonOutcome.WORSE: WORSE_MARK}

type Tables = Mapping[str, pd.DataFrame]  # by the stems of the files in tables/


class BenchmarkTables(NamedTuple):
    tables: Tables
    # As summary.csv, but a metric's column has its name even if it holds ratios.
    summary: pd.DataFrame
    pools: Mapping[str, MetricPool]  # by metric
    means_tables: Mapping[str, TextTable]  # by metric


def make_means_table(
    context: ReportContext[BenchmarkStudy], tables: Tables, metric: Metric
) -> TextTable:
    """Return a row for each data set and a column for each method."""
    means = pivot_methods(tables["datasets"], metric.name)
    texts = format_means(tables["datasets"], metric)
    baseline = list_baselines(context)[0]
    marks = _find_marks(tables["tests"], baseline, metric, ["dataset", "method"])
    format_specs = _choose_row_format_specs(means, metric)
    rows = []
    for dataset, row_means in means.iterrows():
        is_best = _find_best(row_means, metric.to_loss(row_means), format_specs[dataset])
        cells = [
            Cell(texts.loc[dataset, method], is_best[method], marks.get((dataset, method), ""))
            for method in means.columns
        ]
        rows.append([Cell(str(dataset)), *cells])

    footer_rows = []
    ranks = tables["ranks"].loc[tables["ranks"]["metric"] == metric.name].set_index("method")
    if len(means) > 1 and len(means.columns) > 1:
        mean_ranks = ranks["mean_rank"].reindex(means.columns)
        footer_rows.append([Cell("Mean rank"), *_make_cells(mean_ranks, mean_ranks, ".2f")])
    sentences = [
        f"{metric.title}: mean ± standard deviation over the splits.",
        f"{metric.direction.capitalize()} is better, and the best is bold.",
    ]
    if marks:
        test = "a t-test for the kind of split, with Holm's adjustment over the data sets"
        sentences.append(_describe_marks(context.glossary.get_title(baseline), test))
    if tables["datasets"]["failed"].any():
        sentences.append(_FAILURE_NOTE)
    headings = ["Data set", *context.glossary.list_titles(means.columns)]
    return TextTable(headings, rows, " ".join(sentences), footer_rows)


def make_summary_table(
    context: ReportContext[BenchmarkStudy], result: BenchmarkTables
) -> TextTable:
    """Return a row for each method."""
    tables, summary, pools, _ = result
    summary = summary.set_index("method")
    metrics = [metric for metric in context.metrics if summary[metric.name].notna().any()]
    baseline = list_baselines(context)[0]
    baseline_title = context.glossary.get_title(baseline)
    dataset_count = tables["datasets"]["dataset"].nunique()
    is_ranked = dataset_count > 1 and len(summary) > 1 and bool(metrics)
    titles = context.glossary.list_titles(summary.index)
    columns = [
        (
            "Method",
            [
                Cell(title, mark=_FAILURE_MARK if failure_count else "")
                for title, failure_count in zip(titles, summary["failed"], strict=True)
            ],
        )
    ]
    sentences = ["Mean scores over the splits. The best is bold."]
    if is_ranked:
        columns.append(("Elo", _make_elo_cells(summary, metrics[0].name)))
        anchor_title = context.glossary.get_title(pools[metrics[0].name].reference)
        sentences = [
            f"Mean scores over {dataset_count} data sets, with mean ranks in parentheses. The best "
            f"is bold. Elo is of the first metric, with 1000 for {anchor_title}, and has a 95% "
            "interval."
        ]
    sentences += describe_ratios(context, result)

    has_marks = False
    for metric in metrics:
        marks = _find_marks(
            tables["wilcoxon" if is_ranked else "tests"], baseline, metric, "method"
        )
        has_marks |= bool(marks)
        scores = summary[metric.name]
        format_spec = choose_summary_format_spec(scores, pools[metric.name])
        cells = _make_cells(scores, metric.to_loss(scores), format_spec)
        for index, (method, rank) in enumerate(summary[f"{metric.name}_rank"].items()):
            text = cells[index].text + (f" ({rank:.1f})" if is_ranked and pd.notna(rank) else "")
            cells[index] = Cell(text, cells[index].is_bold, marks.get(method, ""))
        columns.append((pools[metric.name].title, cells))
    columns.append(
        ("Fit (s)", [Cell(format_seconds(item)) for item in summary["fit_wall_seconds"]])
    )
    sentences.append("Times are geometric means of wall time.")
    if has_marks:
        test = "Wilcoxon's test, with Holm's adjustment" if is_ranked else "a corrected t-test"
        sentences.append(_describe_marks(baseline_title, test))
    if summary["failed"].any():
        sentences.append(_FAILURE_NOTE)
    headings, cell_columns = zip(*columns, strict=True)
    rows = list(map(list, zip(*cell_columns, strict=True)))
    return TextTable(list(headings), rows, " ".join(sentences))


def describe_ratios(context: ReportContext[BenchmarkStudy], result: BenchmarkTables) -> list[str]:
    """Return a sentence for each method to which the summary's ratios refer."""
    titles_by_reference = defaultdict(list)
    for name, pool in result.pools.items():
        if pool.uses_ratios and result.summary[name].notna().any():
            titles_by_reference[pool.reference].append(pool.metric.title)
    return [
        f"{', '.join(titles)}: the geometric mean of the ratios to "
        f"{context.glossary.get_title(reference)}."
        for reference, titles in titles_by_reference.items()
    ]


def format_means(dataset_table: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return each mean and standard deviation as text, by data set and method."""
    format_specs = _choose_row_format_specs(pivot_methods(dataset_table, metric.name), metric)
    texts = [
        format_number(mean, format_specs[dataset])
        + (f" ± {deviation:{format_specs[dataset]}}" if pd.notna(deviation) else "")
        + (_FAILURE_MARK if failure_count else "")
        for dataset, mean, deviation, failure_count in dataset_table[
            ["dataset", metric.name, f"{metric.name}_sd", "failed"]
        ].itertuples(index=False)
    ]
    return pivot_methods(dataset_table.assign(_text=texts), "_text")


def format_seconds(seconds: float) -> str:
    return format_number(seconds, ".0f" if seconds >= 100 else "#.3g" if seconds >= 0.1 else ".3f")


def pivot_methods(dataset_table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a row for each data set and a column for each method, both in the study's order."""
    table = dataset_table.pivot(index="dataset", columns="method", values=column)
    return table.loc[dataset_table["dataset"].unique(), dataset_table["method"].unique()]


def choose_summary_format_spec(scores: pd.Series, pool: MetricPool) -> str:
    return _RATIO_FORMAT_SPEC if pool.uses_ratios else _choose_format_spec(scores, pool.metric)


def _choose_row_format_specs(means: pd.DataFrame, metric: Metric) -> dict[object, str]:
    """Return a format for each data set. They are equal unless the scores' scales can differ."""
    if metric.is_scale_dependent:
        return {dataset: _choose_format_spec(row, metric) for dataset, row in means.iterrows()}
    return dict.fromkeys(means.index, _choose_format_spec(means, metric))


def _choose_format_spec(values: pd.Series | pd.DataFrame, metric: Metric) -> str:
    """Return a format with at least three significant digits at the median size."""
    magnitudes = np.abs(values.to_numpy(float))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    decimals = 2 - np.floor(np.log10(np.median(magnitudes))) if magnitudes.size else 3
    if metric.is_scale_dependent and abs(decimals) > _MAX_DECIMALS:
        return ".2e"
    return f".{int(np.clip(decimals, 0, _MAX_DECIMALS))}f"


def _make_cells(values: pd.Series, losses: pd.Series, format_spec: str) -> list[Cell]:
    is_best = _find_best(values, losses, format_spec)
    return [Cell(format_number(value, format_spec), is_best[key]) for key, value in values.items()]


def _make_elo_cells(summary: pd.DataFrame, metric_name: str) -> list[Cell]:
    ratings = summary[f"{metric_name}_elo"]
    cells = _make_cells(ratings, -ratings, ".0f")
    intervals = summary[[f"{metric_name}_elo_low", f"{metric_name}_elo_high"]].to_numpy()
    return [
        cell if np.isnan(low) else Cell(f"{cell.text} ({low:.0f}, {high:.0f})", cell.is_bold)
        for cell, (low, high) in zip(cells, intervals, strict=True)
    ]


def _find_best(values: pd.Series, losses: pd.Series, format_spec: str) -> dict[object, bool]:
    """Values that equal the best after rounding count too."""
    best_text = format_number(values[losses == losses.min()].min(), format_spec)
    return {
        key: format_number(value, format_spec) == best_text != MISSING_VALUE
        for key, value in values.items()
    }


def _find_marks(
    tests: pd.DataFrame, baseline: str, metric: Metric, key_columns: str | list[str]
) -> dict[object, str]:
    selected = tests[(tests["baseline"] == baseline) & (tests["metric"] == metric.name)]
    outcomes = selected.set_index(key_columns)["outcome_holm"]
    return {key: _OUTCOME_MARKS[item] for key, item in outcomes.items() if item in _OUTCOME_MARKS}


def _describe_marks(baseline_title: str, test_name: str) -> str:
    return (
        f"{BETTER_MARK} and {WORSE_MARK} mark a method that is better or worse than "
        f"{baseline_title} at the {ALPHA} level, by {test_name}."
    )
