"""The style and layouts that all figures share, and saving figures."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from apm.utils.messages import replace_control_characters

type Plotter = Callable[[], Figure]

FIGURE_WIDTH = 7.0  # in inches: both columns of a journal page

BLACK = "#000000"
GREY = "#767676"
LIGHT_GREY = "#c4c4c4"
# Okabe and Ito's palette. Markers or dashes repeat each distinction, for printing in greyscale.
BLUE = "#0072b2"
GREEN = "#009e73"
RED = "#d55e00"
EXTRA_COLORS = ("#cc79a7", "#e69f00", "#56b4e9")

_MAX_PANELS_PER_ROW = 4
_MAX_LABEL_LENGTH = 32
_LABEL_PREFIX_LENGTH = 12

_RC_PARAMS: dict[Any, Any] = {
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.labelsize": "medium",
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 2.2,
    "pdf.fonttype": 42,  # Journals reject Type 3 fonts.
    "savefig.dpi": 220,
    "text.parse_math": False,  # Users' names may contain dollar signs.
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


def save_figures(plotters: Mapping[str, Plotter], output_directory: Path) -> set[str]:
    """Save each figure under its key, as PDF and PNG. Return the keys, except of placeholders."""
    figures_directory = output_directory / "figures"
    figures_directory.mkdir(parents=True, exist_ok=True)
    plotted_names = set()
    with mpl.rc_context():
        mpl.rcdefaults()  # A user's matplotlibrc must not change the files.
        mpl.rcParams.update(_RC_PARAMS)
        first_names: dict[Plotter, str] = {}
        for name, plot in plotters.items():
            first_name = first_names.setdefault(plot, name)
            if first_name != name:  # One figure has two names.
                for suffix in ("png", "pdf"):
                    source = figures_directory / f"{first_name}.{suffix}"
                    source.copy(figures_directory / f"{name}.{suffix}")
                continue
            figure = plot()
            figure.savefig(figures_directory / f"{name}.png")
            figure.set_layout_engine("none")  # The PDF reuses the PNG's layout.
            figure.savefig(figures_directory / f"{name}.pdf", metadata={"CreationDate": None})
            if figure.axes:
                plotted_names.add(name)
    return plotted_names


def make_panel_grid(titles: list[str], xlabel: str, ylabel: str) -> tuple[Figure, list[Axes]]:
    """Return a figure with a small panel for each title. All panels share both axes."""
    row_count = math.ceil(len(titles) / _MAX_PANELS_PER_ROW)
    column_count = max(math.ceil(len(titles) / row_count), 2)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.6 + row_count * min(2.4, 6 / column_count)))
    grid = list(figure.subplots(row_count, column_count, sharex=True, sharey=True).flat)
    for axes in grid[len(titles) :]:
        axes.remove()
    panels = grid[: len(titles)]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(truncate_label(title), y=1)  # An explicit `y` skips a slow measurement.
    for axes in panels[-column_count:]:
        axes.tick_params(labelbottom=True)
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel)
    return figure, panels


def make_placeholder_figure(message: str) -> Figure:
    """Return a figure without axes, for a declared output that has no data to plot."""
    figure = Figure(figsize=(FIGURE_WIDTH, 0.6))
    figure.text(0.5, 0.5, message, ha="center", va="center", color=GREY)
    return figure


def shade_alternate_rows(axes: Axes, row_count: int) -> None:
    for row in range(0, row_count, 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)


def truncate_label(label: str) -> str:
    """Remove the middle of a long label, since the names of a grid's points differ at the end."""
    if len(label) > _MAX_LABEL_LENGTH:
        suffix_length = _MAX_LABEL_LENGTH - _LABEL_PREFIX_LENGTH - 1
        label = f"{label[:_LABEL_PREFIX_LENGTH]}\N{HORIZONTAL ELLIPSIS}{label[-suffix_length:]}"
    return replace_control_characters(label)


def set_log_scale(axes: Axes, axis_name: Literal["x", "y"]) -> None:
    """Label the ticks as 0.5, 1, 2. The default labels need mathtext, which is disabled."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    tick_multiples = (1,) if high / low >= 100 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=tick_multiples))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
