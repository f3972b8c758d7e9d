"""The paper's Figure 2: what one participant bets at each price."""

import numpy as np
import pandas as pd

from apm.market.betting import BUILT_IN_BETTINGS
from apm.market.prices import compute_bets
from apm.studies.paper.markets import PAPER_MARKETS, TRAINED_MARKETS

_BELIEF = 0.2  # the participant's probability of class 1


def compute_betting_curves(epsilon: float) -> pd.DataFrame:
    price = np.linspace(0, 1, 401).round(4)
    curves = []
    for market in TRAINED_MARKETS:
        name = PAPER_MARKETS[market].betting
        betting = BUILT_IN_BETTINGS[str(name)](float(epsilon))
        bets_on_1 = compute_bets(betting, np.full_like(price, _BELIEF), price)
        bets_on_0 = compute_bets(betting, np.full_like(price, 1 - _BELIEF), 1 - price)
        curves.append(
            pd.DataFrame(
                {"betting": name, "price": price, "bet_on_1": bets_on_1, "bet_on_0": bets_on_0}
            )
        )
    return pd.concat(curves).round(6)
