"""The ablation study's figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from apm.report.plotting import (
    FIGURE_WIDTH,
    GREY,
    make_panel_grid,
    make_placeholder_figure,
    shade_alternate_rows,
    truncate_label,
)
from apm.studies.paper.markets import MARKETS
from apm.studies.paper.styles import MARKET_STYLES, add_market_legend, make_curve_styles

_GAP_LABELS = {
    "figure4_gap": "Gap on synthetic problems (L2 error)",
    "table1_gap": "Gap on real data (points of error)",
}


def plot_gaps(gaps: pd.DataFrame) -> Figure:
    if gaps[list(_GAP_LABELS)].isna().all(axis=None):
        return make_placeholder_figure("Nothing that was run has a published value.")
    variants = gaps["variant"].unique()
    positions = np.arange(len(variants))
    figure = Figure(figsize=(FIGURE_WIDTH, 1.1 + 0.34 * len(variants)))
    panels = figure.subplots(1, len(_GAP_LABELS), sharey=True)
    for axes, (column, label) in zip(panels, _GAP_LABELS.items(), strict=True):
        values = gaps.pivot(index="variant", columns="market", values=column).loc[variants]
        for market, offset in zip(MARKETS, np.linspace(-0.27, 0.27, len(MARKETS)), strict=True):
            axes.plot(values[market], positions + offset, ls="", ms=3.5, **MARKET_STYLES[market])
        shade_alternate_rows(axes, len(variants))
        for position in positions[values.isna().all(axis=1)]:
            transform = axes.get_yaxis_transform()
            axes.text(0.03, position, "not measured", transform=transform, color=GREY, va="center")
        axes.set(xlabel=label, xlim=(0, None), ylim=(len(variants) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(positions, map(truncate_label, variants))
    add_market_legend(figure)
    return figure


def plot_residuals(figure4: pd.DataFrame) -> Figure:
    published_rows = figure4.dropna(subset="published_l2_error")
    rows_by_variant = dict(list(published_rows.groupby("variant", sort=False)))
    if not rows_by_variant:
        return make_placeholder_figure("No variant ran at a published Bayes error.")
    figure, panels = make_panel_grid(
        list(rows_by_variant), "Bayes error", "L2 error \N{MINUS SIGN} published"
    )
    styles = MARKET_STYLES
    if published_rows["bayes_error"].nunique() > 1:
        styles = make_curve_styles(styles)
    for axes, rows in zip(panels, rows_by_variant.values(), strict=True):
        axes.axhline(0, color=GREY, linewidth=0.6, linestyle="--")
        for market, curve in rows.groupby("market", sort=False):
            residuals = curve["l2_error"] - curve["published_l2_error"]
            axes.plot(curve["bayes_error"], residuals, **styles[market])
    panels[0].set_xlim(0, 0.51)
    add_market_legend(figure, styles)
    return figure
