"""The comparison study's page."""

from functools import partial

import pandas as pd

from apm.evaluation.splitters import SplitDependence, get_split_dependence
from apm.io.result_tables import read_tables
from apm.report.comparisons import plot_critical_difference, plot_quality_against_time
from apm.report.plotting import BLUE, RED
from apm.studies.compare import settings
from apm.studies.compare.definition import CompareStudy
from apm.studies.compare.figures import plot_synthetic_l2_error
from apm.studies.config import BASELINE_METHOD
from apm.studies.experiments import resolve_methods
from apm.studies.report_context import ReportContext


def write_page(context: ReportContext[CompareStudy]) -> None:
    """Write the figures and the page, from the files of `write_tables`."""
    config = context.study.config
    tables = read_tables(context.output_directory)
    summary = tables["summary"]
    ratios = (
        summary[summary["baseline"] == BASELINE_METHOD]
        .pivot(index="method", columns="metric", values="ratio")
        .reindex(columns=list(settings.METRIC_TITLES))
        .sort_values("brier", kind="stable")
    )
    get_title = context.glossary.get_title
    colors = dict.fromkeys(map(get_title, settings.MARKET_METHODS), BLUE)
    colors[get_title(settings.SECOND_BASELINE_METHOD)] = RED
    ranks = tables["ranks"].assign(method=tables["ranks"]["method"].map(get_title))
    plotters = {
        "critical_difference": partial(
            plot_critical_difference, ranks, settings.METRIC_TITLES, colors
        ),
        "quality_against_time": partial(
            plot_quality_against_time,
            ratios[["fit_seconds", "brier"]].rename(index=get_title),
            "Fit time / the forest's",
            "Brier score / the forest's",
            colors,
        ),
        "synthetic": partial(plot_synthetic_l2_error, tables["synthetic"], get_title),
    }
    metric_names = list(settings.SHOWN_METRICS)
    if not tables["synthetic"].empty:
        metric_names.append("l2_error")
    baseline = resolve_methods(config, [BASELINE_METHOD])[0]
    context.write_page(
        plotters,
        metric_names,
        tables=tables,
        settings=settings,
        methods=list(ratios.index),
        baseline_method=BASELINE_METHOD,
        baseline_description=baseline.describe(),
        fixed_test_datasets=_list_fixed_test_datasets(tables["datasets"]),
        tree_count=config.real.trees,
    )


def _list_fixed_test_datasets(dataset_means: pd.DataFrame) -> list[str]:
    is_fixed = dataset_means["split"].map(get_split_dependence) == SplitDependence.FIXED_TEST_SET
    return list(dataset_means.loc[is_fixed, "dataset"].unique())
