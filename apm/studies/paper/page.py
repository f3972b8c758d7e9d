"""The paper's page."""

from functools import partial

import pandas as pd

from apm.io.result_tables import read_tables
from apm.report.plotting import Plotter
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.config import SYNTHETIC
from apm.studies.paper import markets
from apm.studies.paper.claims import MIN_HOLDS_FRACTION, MIN_PARTLY_FRACTION
from apm.studies.paper.definition import PaperStudy
from apm.studies.paper.figure4 import plot_against_published, plot_figure4
from apm.studies.paper.figures import plot_betting_functions, plot_triangle_prices
from apm.studies.paper.table1 import make_table1_layout
from apm.studies.report_context import ReportContext


def write_page(context: ReportContext[PaperStudy]) -> None:
    """Write the figures and the page, from the files of `write_tables`."""
    tables = read_tables(context.output_directory)
    plotters: dict[str, Plotter] = {
        "figure2": partial(plot_betting_functions, tables["betting"]),
        "figure3": partial(plot_triangle_prices, tables["triangle_points"], tables["triangle"]),
        "figure4": partial(plot_figure4, tables["figure4"]),
        "figure4_published": partial(plot_against_published, tables["figure4"]),
    }
    metric_names = ["error", "l2_error"]
    extra_market_counts = None
    if "extra_markets" in tables:
        metric_names.append("brier")
        extra_market_counts = _count_outcomes(tables["extra_markets"])
    context.write_page(
        plotters,
        metric_names,
        config=context.study.config,
        tables=tables,
        table1=make_table1_layout(tables["table1"], context.metadata),
        extra_market_counts=extra_market_counts,
        markets=markets,
        min_holds_fraction=MIN_HOLDS_FRACTION,
        min_partly_fraction=MIN_PARTLY_FRACTION,
    )


def _count_outcomes(tests: pd.DataFrame) -> pd.DataFrame:
    """Count each extra market's wins and losses, by type of data, metric and baseline."""
    outcomes = tests.assign(
        synthetic=tests["dataset"] == SYNTHETIC,
        better=tests["outcome_holm"] == ComparisonOutcome.BETTER,
        worse=tests["outcome_holm"] == ComparisonOutcome.WORSE,
    )
    keys = ["market", "synthetic", "metric", "baseline"]
    return outcomes.groupby(keys, sort=False, as_index=False).agg(
        better=("better", "sum"), worse=("worse", "sum"), tested=("worse", "size")
    )
