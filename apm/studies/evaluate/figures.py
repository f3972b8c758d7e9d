"""The figures of one data set's evaluation."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from apm.evaluation.metrics import METRICS
from apm.report.plotting import (
    BLUE,
    EXTRA_COLORS,
    FIGURE_WIDTH,
    GREEN,
    GREY,
    RED,
    make_panel_grid,
    make_placeholder_figure,
    truncate_label,
)
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.evaluate.residuals import ALL_ROWS

_OUTCOME_STYLES = {ComparisonOutcome.BETTER: (BLUE, "<"), ComparisonOutcome.WORSE: (RED, ">")}
_RESIDUAL_BIN_COUNT = 10


def plot_differences(summary: pd.DataFrame, metrics: list[str]) -> Figure:
    compared = summary.dropna(subset=f"{metrics[0]}_difference")
    if compared.empty:
        return make_placeholder_figure("No method was compared with the forest.")
    figure = Figure(figsize=(FIGURE_WIDTH, 0.8 + 0.28 * len(compared)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric in zip(panels, metrics, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.6, linestyle="--")
        for position, (_, row) in enumerate(compared.iterrows()):
            color, marker = _OUTCOME_STYLES.get(row[f"{metric}_outcome_holm"], (GREY, "o"))
            interval = row[[f"{metric}_difference_low", f"{metric}_difference_high"]]
            axes.plot(interval, [position, position], color=color)
            axes.plot(row[f"{metric}_difference"], position, marker, color=color, markersize=5)
        axes.set_xlabel(f"{METRICS[metric].title} \N{MINUS SIGN} the forest's")
        axes.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(range(len(compared)), map(truncate_label, compared["method"]))
    panels[0].set_ylim(len(compared) - 0.5, -0.5)
    return figure


def plot_reliability(bins: pd.DataFrame, methods: list[str]) -> Figure:
    figure, panels = make_panel_grid(methods, "Mean top probability", "Share correct")
    for axes, method in zip(panels, methods, strict=True):
        curve = bins[bins["method"] == method]
        marker_areas = 4 + 70 * curve["rows"] / curve["rows"].sum()
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=0.6)
        axes.plot(curve["confidence"], curve["accuracy"], color=BLUE, linewidth=0.8)
        axes.scatter(
            curve["confidence"], curve["accuracy"], marker_areas, color=BLUE, clip_on=False
        )
    lower_limit = np.floor(10 * bins[["confidence", "accuracy"]].min(axis=None) - 0.5) / 10
    limits = (max(lower_limit, 0), 1.02)
    panels[0].set(xlim=limits, ylim=limits)
    return figure


def plot_thresholds(thresholds: pd.DataFrame, methods: list[str]) -> Figure:
    methods = [method for method in methods if (thresholds["method"] == method).any()]
    if not methods:
        return make_placeholder_figure("Precision and recall are shown only for two classes.")
    positive_class = truncate_label(str(thresholds["positive_class"].iloc[0]))
    xlabel = f"Threshold on the probability of {positive_class}"
    figure, panels = make_panel_grid(methods, xlabel, "Precision and recall")
    for axes, method in zip(panels, methods, strict=True):
        curve = thresholds[thresholds["method"] == method]
        axes.plot(curve["threshold"], curve["precision"], color=BLUE, label="Precision")
        axes.plot(curve["threshold"], curve["recall"], "--", color=RED, label="Recall")
    panels[0].set(xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(handles=panels[0].lines, loc="outside upper right", ncols=2)
    return figure


def plot_residuals(residuals: pd.DataFrame, methods: list[str]) -> Figure:
    methods = [method for method in methods if (residuals["method"] == method).any()]
    if not methods:
        return make_placeholder_figure("No method has predictions.")
    figure, panels = make_panel_grid(methods, "Prediction", "Target \N{MINUS SIGN} prediction")
    for axes, method in zip(panels, methods, strict=True):
        rows = residuals.loc[residuals["method"] == method, ["prediction", "residual"]]
        bins = np.ceil(_RESIDUAL_BIN_COUNT * rows["prediction"].rank(pct=True))
        means = rows.groupby(bins).mean()
        x, y = rows.to_numpy().T
        axes.scatter(x, y, s=3, color=BLUE, alpha=0.3, linewidths=0, rasterized=True)
        axes.axhline(0, color=GREY, linewidth=0.6, linestyle="--")
        axes.plot(*means.to_numpy().T, "o-", color=RED)
    panels[0].locator_params(nbins=4)
    return figure


def plot_coverage(coverage: pd.DataFrame, methods: list[str]) -> Figure:
    methods = [method for method in methods if (coverage["method"] == method).any()]
    if not methods:
        return make_placeholder_figure("No method predicts quantiles.")
    figure = Figure(figsize=(FIGURE_WIDTH, 3))
    overall_axes, quintile_axes = panels = figure.subplots(1, 2)
    widest = coverage["nominal"].max()
    styles = zip(cycle((BLUE, RED, GREEN, *EXTRA_COLORS)), cycle("os^vD"))
    for method, (color, marker) in zip(methods, styles, strict=False):
        rows = coverage[coverage["method"] == method]
        style = {"color": color, "marker": marker, "markersize": 3.5, "clip_on": False}
        is_overall = rows["quintile"] == ALL_ROWS
        overall_axes.plot("nominal", "coverage", data=rows[is_overall], **style)
        by_quintile = rows[~is_overall & (rows["nominal"] == widest)]
        quintile_axes.plot("quintile", "coverage", data=by_quintile, **style)
    labels = list(map(truncate_label, methods))
    figure.legend(list(overall_axes.lines), labels, loc="outside upper right", ncols=3)
    overall_axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=0.6)
    overall_axes.set(xlabel="Nominal coverage", ylabel="Coverage", xlim=(0, 1), ylim=(0, 1))
    overall_axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    quintile_axes.axhline(widest, color=GREY, linewidth=0.6, linestyle="--")
    quintile_axes.set(
        xlabel="Quintile of the prediction",
        ylabel=f"Coverage of the {widest:.0%} interval",
        xticks=range(1, 6),
        ylim=(max(0, min(quintile_axes.get_ylim()[0], 2 * widest - 1.1)), 1),
    )
    for axes in panels:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
