"""The figure of a method's scores over its grid."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from apm.config.references import format_parameter
from apm.evaluation.method_spec import MethodSpec
from apm.report.plotting import BLUE, FIGURE_WIDTH, GREY, truncate_label


def format_sensitivity_caption(spec: MethodSpec) -> str:
    """`spec` is any point of the grid."""
    parameters = " and ".join(spec.grid_point)
    caption = f"{spec.grid_name}: the mean score over the data sets at each value of {parameters}. "
    if len(spec.grid_point) > 1:
        caption += (
            "Each pale line is one setting of the other parameters, and the dark one is their "
            "mean. "
        )
    return caption + (
        "A dashed line is a baseline. These are test scores, so the best point flatters the method."
    )


def plot_sensitivity(
    specs: list[MethodSpec],
    summary: pd.DataFrame,
    metric_titles: Mapping[str, str],
    baseline_titles: Mapping[str, str],
) -> Figure:
    """Plot a row of panels for each metric, and a column for each parameter of the grid `specs`."""
    grid = pd.DataFrame(
        [
            {parameter: format_parameter(value) for parameter, value in spec.grid_point.items()}
            for spec in specs
        ],
        index=[spec.names[0] for spec in specs],
    )
    scores = summary.set_index("method")
    figure = Figure(figsize=(FIGURE_WIDTH, 0.6 + 1.6 * len(metric_titles)))
    panels = figure.subplots(
        len(metric_titles), grid.shape[1], sharex="col", sharey="row", squeeze=False
    )
    for panel_row, (name, title) in zip(panels, metric_titles.items(), strict=True):
        for axes, parameter in zip(panel_row, grid, strict=True):
            _plot_parameter(axes, grid[parameter], scores[name], baseline_titles)
        panel_row[0].set_ylabel(truncate_label(title))
    for axes, parameter in zip(panels[-1], grid, strict=True):
        axes.set_xlabel(truncate_label(parameter))
    return figure


def _plot_parameter(
    axes: Axes, parameter_values: pd.Series, scores: pd.Series, baseline_titles: Mapping[str, str]
) -> None:
    """`parameter_values` and `scores` are indexed by method."""
    value_indices, distinct_values = pd.factorize(parameter_values)
    # A grid is a Cartesian product, so this has the shape (values, settings of other parameters).
    lines = scores[parameter_values.index].groupby(value_indices).agg(list).tolist()
    axes.plot(lines, color=BLUE, alpha=0.25, linewidth=0.8)
    axes.plot(pd.DataFrame(lines).mean(axis=1), "o-", color=BLUE, markersize=3.5)
    for index, (baseline, title) in enumerate(baseline_titles.items()):
        if pd.isna(scores[baseline]):
            continue
        axes.axhline(scores[baseline], color=GREY, linewidth=0.8, linestyle="--")
        x = 1 - index / len(baseline_titles)  # The labels of similar scores must not overlap.
        axes.annotate(
            truncate_label(title),
            (x, scores[baseline]),
            color=GREY,
            xycoords=axes.get_yaxis_transform(),
            ha="right",
            va="bottom",
        )
    axes.set_xticks(range(len(distinct_values)), map(truncate_label, distinct_values))
    axes.margins(0.08, 0.15)
