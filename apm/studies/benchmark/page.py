"""A benchmark's report: its pages, and its summary for a terminal."""

from collections.abc import Mapping
from functools import partial
from textwrap import fill

import pandas as pd

from apm.report.text import escape_markdown, format_number
from apm.studies.benchmark.definition import ALPHA, BenchmarkStudy, list_baselines
from apm.studies.benchmark.figures import plan_figures
from apm.studies.benchmark.layouts import choose_summary_format_spec, describe_ratios
from apm.studies.benchmark.protocol import describe_protocol
from apm.studies.benchmark.tables import write_tables
from apm.studies.benchmark.warnings import list_warnings
from apm.studies.report_context import ReportContext
from apm.studies.study import PAGE_FILE
from apm.utils.messages import replace_control_characters
from apm.utils.tasks import Task

_REGRESSION_DIRECTORY = "regression"
_MAX_PRINTED_METHODS = 20
_MAX_PRINTED_WARNINGS = 5
_LINE_WIDTH = 88


def write_report(context: ReportContext[BenchmarkStudy]) -> str:
    """Write each task's report, and return a summary. Of two, regression has a subdirectory."""
    if len(context.tasks) == 1:
        return _write_task_report(context, None)
    directory = context.output_directory
    classification = context.select_task(Task.CLASSIFICATION, directory)
    regression = context.select_task(Task.REGRESSION, directory / _REGRESSION_DIRECTORY)
    regression_page = f"{_REGRESSION_DIRECTORY}/{PAGE_FILE}"
    return (
        f"Classification\n\n{_write_task_report(classification, regression_page)}\n\n"
        f"Regression, in {regression_page}\n\n{_write_task_report(regression, f'../{PAGE_FILE}')}"
    )


def _write_task_report(context: ReportContext[BenchmarkStudy], other_page: str | None) -> str:
    """`other_page` is the relative URL of the other task's report."""
    result = write_tables(context)
    tables, summary, pools, means_tables = result
    metrics = context.metrics
    figures = plan_figures(context, result)
    protocol = describe_protocol(context, tables)
    protocol_markdown = "\n\n".join(map(escape_markdown, protocol)) + "\n"
    (context.output_directory / "protocol.md").write_text(protocol_markdown, encoding="utf-8")
    warnings = list_warnings(context, tables)
    format_specs = {
        name: choose_summary_format_spec(summary[name], pool) for name, pool in pools.items()
    }
    ratio_notes = describe_ratios(context, result)
    context.write_page(
        {name: figure.plotter for name, figure in figures.items()},
        [metric.name for metric in metrics if summary[metric.name].notna().any()],
        extra_captions={name: figure.caption for name, figure in figures.items()},
        study=context.study,
        other_page=other_page,
        pools=pools,
        ratio_notes=ratio_notes,
        baselines=list_baselines(context),
        summary=summary,
        tables=tables,
        format_specs=format_specs,
        means_tables=means_tables,
        protocol=protocol,
        alpha=ALPHA,
        warnings=[*context.notices, *warnings],  # The notices have been printed already.
    )
    return "\n\n".join(
        [*_format_warnings(warnings), _format_summary(summary, format_specs), *ratio_notes]
    )


def _format_warnings(warnings: list[str]) -> list[str]:
    paragraphs = warnings[:_MAX_PRINTED_WARNINGS]
    if omitted_count := len(warnings) - len(paragraphs):
        paragraphs.append(f"The report has {omitted_count:,} more warnings.")
    return [fill(paragraph, _LINE_WIDTH) for paragraph in paragraphs]


def _format_summary(summary: pd.DataFrame, format_specs: Mapping[str, str]) -> str:
    rows = summary[:_MAX_PRINTED_METHODS]
    columns = {
        name: rows[name].map(partial(format_number, format_spec=format_spec))
        for name, format_spec in format_specs.items()
    }
    first_metric_name = next(iter(format_specs))
    ranks = rows[f"{first_metric_name}_rank"]
    columns["rank"] = ranks.map(partial(format_number, format_spec=".2f"))
    if summary[f"{first_metric_name}_elo_low"].notna().any() and len(summary) > 1:
        ratings = rows[f"{first_metric_name}_elo"]
        columns["Elo"] = ratings.map(partial(format_number, format_spec=".0f"))
    columns["fit (s)"] = rows["fit_wall_seconds"].map(format_number)
    method_names = rows["method"].map(replace_control_characters).tolist()
    text = pd.DataFrame(columns).set_axis(method_names).to_string()
    if omitted_count := len(summary) - len(rows):
        text += f"\nand {omitted_count:,} more, in summary.csv"
    return text
