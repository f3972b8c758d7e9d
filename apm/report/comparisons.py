"""Figures that compare many methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from apm.report.plotting import (
    BLACK,
    FIGURE_WIDTH,
    make_placeholder_figure,
    set_log_scale,
    shade_alternate_rows,
    truncate_label,
)
from apm.report.text import format_p_value
from apm.utils.messages import format_count

type MethodColors = Mapping[str, str]  # by method; any other method is black

_MIN_SECONDS = 1e-5  # A logarithmic axis cannot show 0.
_ROW_INCHES = 0.17
_BAR_SPACING = 0.45  # in rows of method labels


def plot_critical_difference(
    ranks: pd.DataFrame, metric_titles: Mapping[str, str], colors: MethodColors
) -> Figure:
    """Plot a diagram for each metric. `ranks` has `metric` and the columns of `rank_methods`."""
    if ranks.empty or ranks["method"].nunique() < 2:
        return make_placeholder_figure("Fewer than two methods ran on every data set.")
    ranks_by_metric = ranks.groupby("metric", sort=False)
    figure = Figure()
    panels = figure.subplots(ranks_by_metric.ngroups, squeeze=False).flatten()
    for axes, (metric, metric_ranks) in zip(panels, ranks_by_metric, strict=True):
        sorted_ranks = metric_ranks.sort_values("mean_rank", kind="stable")
        _plot_rank_diagram(axes, sorted_ranks, metric_titles[metric], colors)
    row_count = max(axes.get_ylim()[0] for axes in panels)
    figure.set_size_inches(FIGURE_WIDTH, (0.7 + _ROW_INCHES * row_count) * len(panels))
    return figure


def find_cliques(sorted_ranks: np.ndarray, critical_difference: float) -> list[tuple[float, float]]:
    """Return the first and last rank of each maximal range narrower than `critical_difference`."""
    if np.isnan(critical_difference):
        return []
    end_indices = np.searchsorted(sorted_ranks, sorted_ranks + critical_difference) - 1
    last_indices, first_indices = np.unique(end_indices, return_index=True)
    return [
        (sorted_ranks[first], sorted_ranks[last])
        for first, last in zip(first_indices, last_indices, strict=True)
        if last > first
    ]


def plot_quality_against_time(
    points: pd.DataFrame, time_label: str, score_label: str, colors: MethodColors
) -> Figure:
    """`points` is indexed by method, best first. Its two columns are the time and the score."""
    points = points.dropna()
    if points.empty:
        return make_placeholder_figure("No method has both a time and a score.")
    figure = Figure(figsize=(FIGURE_WIDTH, 0.7 + 0.2 * len(points)))
    score_axes, time_axes = figure.subplots(1, 2, sharey=True)
    seconds, scores = points.to_numpy(float).T
    seconds = seconds.clip(min=_MIN_SECONDS)
    positions = np.arange(len(points))
    point_colors = [colors.get(method, BLACK) for method in points.index]
    for axes, values, label in (
        (score_axes, scores, score_label),
        (time_axes, seconds, time_label),
    ):
        axes.scatter(values, positions, 20, point_colors)
        axes.set(xlabel=label, xmargin=0.07, ylim=(len(points) - 0.5, -0.5))
        shade_alternate_rows(axes, len(points))
    score_axes.set_yticks(positions, map(truncate_label, points.index))
    time_axes.set_xlim(seconds.min() / 2, seconds.max() * 2)
    set_log_scale(time_axes, "x")
    return figure


def _plot_rank_diagram(
    axes: Axes, sorted_ranks: pd.DataFrame, metric_title: str, colors: MethodColors
) -> None:
    test = sorted_ranks.iloc[0]  # Every row repeats the results of the tests.
    method_count = len(sorted_ranks)
    cliques = find_cliques(sorted_ranks["mean_rank"].to_numpy(), test["critical_difference"])
    for number, clique in enumerate(cliques, start=1):
        y = _BAR_SPACING * number
        axes.plot(clique, [y, y], color=BLACK, linewidth=2.2, zorder=3, clip_on=False)

    top = _BAR_SPACING * len(cliques) + 1
    left = 0.7
    right = method_count + 0.3
    for index, row in enumerate(sorted_ranks.itertuples()):
        is_left = index < method_count / 2
        x = left if is_left else right
        y = top + index if is_left else top + method_count - 1 - index
        color = colors.get(row.method, BLACK)
        axes.plot([row.mean_rank, row.mean_rank, x], [0, y, y], color=color, linewidth=0.6)
        label = f" {truncate_label(row.method)} ({row.mean_rank:.1f}) "
        axes.text(x, y, label, color=color, ha="right" if is_left else "left", va="center")

    title = f"{metric_title}: mean rank over {format_count(test['datasets'], 'data set')}"
    if pd.notna(test["friedman_p"]):
        title += f"\nFriedman's p {format_p_value(test['friedman_p'])}"
        title += f", critical difference {test['critical_difference']:.1f}"
    axes.set(xlim=(left, right), ylim=(top + method_count / 2, 0), yticks=[])
    axes.set_xticks(range(1, method_count + 1, 1 + method_count // 13))
    axes.xaxis.tick_top()
    axes.set_title(title, loc="center")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
