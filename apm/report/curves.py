"""Figures of quality against cost: time, the number of trials, or the number of training rows."""

import math
from collections.abc import Mapping
from itertools import cycle, product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from apm.report.plotting import (
    BLACK,
    BLUE,
    EXTRA_COLORS,
    FIGURE_WIDTH,
    GREEN,
    GREY,
    LIGHT_GREY,
    RED,
    make_placeholder_figure,
    set_log_scale,
    truncate_label,
)

_MIN_SECONDS = 1e-5  # A logarithmic axis cannot show 0.
_MAX_LEGEND_ROWS = 30
_PANELS_PER_ROW = 4
_LINE_STYLES = [
    {"marker": marker, "linestyle": dashes, "color": color, "markersize": 3}
    for (marker, dashes), color in product(
        [("o", "-"), ("s", "--"), ("^", ":")], [BLUE, RED, GREEN, BLACK, *EXTRA_COLORS]
    )
]


def find_pareto_front(seconds: np.ndarray, losses: np.ndarray) -> list[int]:
    """Return the indices of the points that no other beats on both, fastest first."""
    front: list[int] = []
    for index in np.lexsort((losses, seconds)).tolist():
        if not front or losses[index] < losses[front[-1]]:
            front.append(index)
    return front


def plot_pareto_front(points: pd.DataFrame, score_label: str, higher_is_better: bool) -> Figure:
    """`points` is indexed by title, and has `seconds`, `score`, and its `low` and `high`."""
    points = points.dropna(subset=["seconds", "score"])
    if points.empty:
        return make_placeholder_figure("No method has both a time and a score.")
    points = points.sort_values("score", ascending=not higher_is_better, kind="stable")
    seconds = points["seconds"].to_numpy(float).clip(min=_MIN_SECONDS)
    scores = points["score"].to_numpy(float)
    front = find_pareto_front(seconds, -scores if higher_is_better else scores)
    # Numbers stay legible where names would overlap. Among many, the front and the best get one.
    numbered = sorted([*front, *np.setdiff1d(range(len(points)), front)][:_MAX_LEGEND_ROWS])

    figure = Figure(figsize=(FIGURE_WIDTH, max(3, 0.6 + 0.165 * len(numbered))))
    axes, legend_axes = figure.subplots(1, 2, width_ratios=[2.3, 1])
    limits = seconds.min() / 2, seconds.max() * 2
    axes.vlines(seconds, points["low"], points["high"], LIGHT_GREY, linewidth=0.8)
    axes.step([*seconds[front], limits[1]], scores[[*front, front[-1]]], BLUE, where="post")
    axes.scatter(seconds, scores, 6, GREY)
    for row, index in enumerate(numbered):
        color = BLUE if index in front else BLACK
        circle = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": color, "lw": 0.6}
        style = {"color": color, "ha": "center", "va": "center", "size": 6, "bbox": circle}
        axes.text(seconds[index], scores[index], str(index + 1), **style)
        legend_axes.text(0.04, row, str(index + 1), **style)
        legend_axes.text(0.12, row, truncate_label(points.index[index]), color=color, va="center")
    legend_axes.set(ylim=(max(len(numbered), 14) - 0.5, -0.5))
    legend_axes.set_axis_off()
    axes.set(xlabel="Fit time (s)", ylabel=score_label, xlim=limits, ymargin=0.07)
    set_log_scale(axes, "x")
    return figure


def plot_search_curves(
    curves: Mapping[str, pd.Series], baselines: Mapping[str, float], score_label: str
) -> Figure:
    """Each curve is a score by the number of trials. Both mappings are by title."""
    if not curves:
        return make_placeholder_figure("No search has a score.")
    figure = Figure(figsize=(FIGURE_WIDTH, 3))
    axes = figure.subplots()
    _plot_lines(axes, curves)
    for score, dashes in zip(baselines.values(), cycle(["--", ":", "-."]), strict=False):
        axes.axhline(score, color=GREY, linewidth=0.8, linestyle=dashes)
    axes.set(xlabel="Trials", ylabel=score_label, ymargin=0.08)
    titles = map(truncate_label, [*curves, *baselines])
    figure.legend(axes.lines, titles, loc="outside right upper")
    return figure


def plot_learning_curves(curves: Mapping[str, Mapping[str, pd.Series]], score_label: str) -> Figure:
    """Each curve is a score by the number of training rows: by data set, and then by title."""
    column_count = min(len(curves), _PANELS_PER_ROW)
    row_count = math.ceil(len(curves) / column_count)
    titles = list(next(iter(curves.values())))
    legend_height = 0.17 * math.ceil(len(titles) / 3)
    panel_height = min(2.8, 5.6 / column_count)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.5 + legend_height + panel_height * row_count))
    for index, (dataset, dataset_curves) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(row_count, column_count, index)
        _plot_lines(axes, dataset_curves)
        axes.set_title(truncate_label(dataset), y=1)
    figure.supxlabel("Training rows")
    figure.supylabel(score_label)
    figure.legend(axes.lines, map(truncate_label, titles), loc="outside upper center", ncols=3)
    return figure


def _plot_lines(axes: Axes, curves: Mapping[str, pd.Series]) -> None:
    for curve, style in zip(curves.values(), cycle(_LINE_STYLES), strict=False):
        axes.plot(curve.index, curve.to_numpy(float), **style)  # type: ignore[arg-type]
    set_log_scale(axes, "x")
