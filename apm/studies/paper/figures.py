"""The paper's Figures 2 and 3."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from apm.report.plotting import BLACK, BLUE, FIGURE_WIDTH, GREY, RED
from apm.studies.paper.demonstrations.triangle import VERTICES


def plot_betting_functions(betting: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 2.4))
    bets_by_function = betting.groupby("betting", sort=False)
    panels = figure.subplots(1, bets_by_function.ngroups, sharey=True)
    for axes, (name, bets) in zip(panels, bets_by_function, strict=True):
        axes.plot(bets["price"], bets["bet_on_1"], color=BLUE, linewidth=1.6)
        axes.plot(bets["price"], bets["bet_on_0"], "--", color=RED, linewidth=1.6)
        axes.plot(bets["price"], bets["bet_on_1"] + bets["bet_on_0"], ":", color=BLACK)
        axes.set(title=f"{name.capitalize()} betting", xlabel="Price of class 1")
    panels[0].set_ylabel("Share of budget")
    labels = ["Bet on class 1", "Bet on class 0", "Total"]
    figure.legend(panels[0].lines, labels, loc="outside upper center", ncols=3)
    return figure


def plot_triangle_prices(points: pd.DataFrame, triangle: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 3.3))
    panels = figure.subplots(1, 2, sharey=True)
    accuracy = triangle.set_index("stage")["accuracy"]
    for axes, stage in zip(panels, ("before", "after"), strict=True):
        scatter = axes.scatter(
            points["x"],
            points["y"],
            c=points[f"price_{stage}"],
            cmap="RdBu",
            vmin=0,
            vmax=1,
            s=9,
            edgecolors=GREY,
            linewidths=0.15,
        )
        axes.add_patch(Polygon(VERTICES, fill=False, edgecolor=BLACK, linewidth=0.8))
        title = f"{stage.capitalize()} training: {accuracy[stage]:.2%} correct"
        axes.set(title=title, xlabel="x", xlim=(0, 1), ylim=(0, 1), aspect="equal")
    panels[0].set_ylabel("y")
    figure.colorbar(scatter, ax=panels, label="Price of being inside", shrink=0.85)
    return figure
