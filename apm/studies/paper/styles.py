"""The color, marker and line style of each market."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from apm.report.plotting import BLACK, BLUE, EXTRA_COLORS, GREEN, RED, truncate_label
from apm.studies.paper.markets import get_market_title

type MarketStyles = dict[str, dict[str, Any]]  # the keyword arguments of `Line2D`, by market

MARKET_STYLES: MarketStyles = {
    "RF": {"color": BLACK, "marker": "o"},
    "CB": {"color": BLUE, "marker": "s"},
    "LB": {"color": GREEN, "marker": "^"},
    "AB": {"color": RED, "marker": "D"},
}
_EXTRA_MARKERS = "vPX*"
# CB nearly equals AB, so it is a wide line under AB's dashed one.
_CURVE_OVERRIDES: MarketStyles = {
    "CB": {"marker": "", "linewidth": 2.8, "alpha": 0.55},
    "AB": {"marker": "", "linestyle": (0, (3, 1.5))},
}


def assign_styles(markets: Iterable[str]) -> MarketStyles:
    """Return the styles of the paper's markets, and of any others among `markets`."""
    extra_markets = [market for market in markets if market not in MARKET_STYLES]
    styles = dict(MARKET_STYLES)
    for market, color, marker in zip(extra_markets, cycle(EXTRA_COLORS), cycle(_EXTRA_MARKERS)):
        styles[market] = {"color": color, "marker": marker}
    return styles


def make_curve_styles(styles: MarketStyles) -> MarketStyles:
    """Adapt styles for single points to curves of many points."""
    return {
        market: style | _CURVE_OVERRIDES.get(market, {"markevery": 3})
        for market, style in styles.items()
    }


def add_market_legend(figure: Figure, styles: MarketStyles = MARKET_STYLES) -> None:
    lines = [Line2D([], [], markersize=3.5, **style) for style in styles.values()]
    labels = [truncate_label(get_market_title(market)) for market in styles]
    figure.legend(lines, labels, loc="outside upper center", ncols=4)
