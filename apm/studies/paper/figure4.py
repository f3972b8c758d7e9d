"""The paper's Figure 4, and its comparison with the published curves."""

import pandas as pd
from matplotlib.figure import Figure

from apm.report.plotting import FIGURE_WIDTH, LIGHT_GREY, make_placeholder_figure, set_log_scale
from apm.studies.paper.markets import MARKETS, get_market_title, order_markets
from apm.studies.paper.styles import (
    MARKET_STYLES,
    add_market_legend,
    assign_styles,
    make_curve_styles,
)

_AXIS_LABELS = {
    "l2_error": "L2 error",
    "l2_ratio": "L2 error / RF's",
    "excess_error": "Error \N{MINUS SIGN} Bayes error",
    "error_difference": "Error \N{MINUS SIGN} RF's",
}
_PUBLISHED_STYLE = {"color": LIGHT_GREY, "linewidth": 3, "marker": "o", "markersize": 2}
_QUARTILE_BAND_COLUMNS = ("l2_ratio", "error_difference")


def plot_figure4(table: pd.DataFrame) -> Figure:
    curves = {market: table[table["market"] == market] for market in order_markets(table["market"])}
    styles = assign_styles(curves)
    if table["bayes_error"].nunique() > 1:
        styles = make_curve_styles(styles)
    figure = Figure(figsize=(FIGURE_WIDTH, 5.2))
    panels = figure.subplots(2, 2).flat
    for axes, letter, (column, label) in zip(panels, "abcd", _AXIS_LABELS.items(), strict=True):
        for market, curve in curves.items():
            axes.plot(curve["bayes_error"], curve[column], **styles[market])
        if column in _QUARTILE_BAND_COLUMNS:
            band_columns = ["bayes_error", f"{column}_q25", f"{column}_q75"]
            for market in ("LB", "AB"):
                band = curves[market][band_columns].to_numpy(float)
                axes.fill_between(*band.T, color=styles[market]["color"], alpha=0.15, linewidth=0)
        axes.set(title=f"({letter})", xlabel="Bayes error", ylabel=label, xlim=(0, 0.51))
    figure.axes[0].set_ylim(bottom=0)
    set_log_scale(figure.axes[1], "y")
    add_market_legend(figure, styles)
    return figure


def plot_against_published(table: pd.DataFrame) -> Figure:
    if table["published_l2_error"].isna().all():
        return make_placeholder_figure("No Bayes error of this run has a published value.")
    curves = {market: table[table["market"] == market] for market in MARKETS}
    figure = Figure(figsize=(FIGURE_WIDTH, 4.4))
    grid = figure.subplots(2, len(curves), sharex=True, sharey="row")
    for panels, column in zip(grid, ("l2_error", "excess_error"), strict=True):
        for axes, (market, curve) in zip(panels, curves.items(), strict=True):
            bayes_errors = curve["bayes_error"]
            axes.plot(bayes_errors, curve[f"published_{column}"], **_PUBLISHED_STYLE)
            axes.plot(bayes_errors, curve[column], **MARKET_STYLES[market])
        panels[0].set(ylabel=_AXIS_LABELS[column], xlim=(0, 0.51))
    for axes, market in zip(grid[0], curves, strict=True):
        axes.set_title(get_market_title(market))
    grid[0, 0].set_ylim(bottom=0)
    figure.supxlabel("Bayes error")
    figure.legend(grid[0, 0].lines, ["Published", "Ours"], loc="outside upper center", ncols=2)
    return figure
