"""The comparison study's figures."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from apm.report.plotting import BLUE, GREY, make_panel_grid, make_placeholder_figure
from apm.studies.paper.markets import UNTRAINED_MARKET


def plot_synthetic_l2_error(synthetic: pd.DataFrame, get_title: Callable[[str], str]) -> Figure:
    curves = dict(list(synthetic[synthetic["method"] != UNTRAINED_MARKET].groupby("method")))
    if not curves:
        return make_placeholder_figure("No method was compared with RF on the synthetic problems.")
    figure, panels = make_panel_grid(list(map(get_title, curves)), "Bayes error", "L2 error")
    for axes, curve in zip(panels, curves.values(), strict=True):
        axes.plot(curve["bayes_error"], curve["rf_l2_error"], ".--", color=GREY)
        axes.plot(curve["bayes_error"], curve["l2_error"], "o-", color=BLUE)
    panels[0].set(xlim=(0, 0.51), ylim=(0, None))
    return figure
