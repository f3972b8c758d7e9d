"""Reference implementations of the paper's algorithms on dense arrays: the kernels' oracle.

`beliefs` has a row of class shares for each participant. A row of zeros means that it is inactive.
"""

import numpy as np


def compute_constant_bet(h, c):
    return h


def compute_linear_bet(h, c):
    return (1 - c) * h


def compute_aggressive_bet(h, c):
    return np.minimum(np.maximum((h - c) / 0.01, 0.0), 1.0)


def compute_custom_bet(h, c):
    """Not in the paper: it bets on a class even if the share `h` is zero."""
    return (0.2 + 0.8 * h) * (1 - c) ** 2


BETS = {
    "constant": compute_constant_bet,
    "linear": compute_linear_bet,
    "aggressive": compute_aggressive_bet,
}


def compute_bets(beliefs, price, bet):
    return bet(beliefs, price) * beliefs.any(axis=1, keepdims=True)


def compute_price(budgets, beliefs, bet):
    """Algorithm 4: bisect on the total stake `n` and, for each `n`, on every class's price."""
    is_active = beliefs.any(axis=1)
    budgets = budgets[is_active] / budgets[is_active].sum()
    beliefs = beliefs[is_active]

    def solve_class_prices(n):
        low = np.zeros(beliefs.shape[1])
        high = np.ones(beliefs.shape[1])
        for _ in range(45):
            middle = (low + high) / 2
            is_too_low = budgets @ bet(beliefs, middle) > n * middle
            low = np.where(is_too_low, middle, low)
            high = np.where(is_too_low, high, middle)
        return low

    low = 0.0
    high = beliefs.shape[1]
    for _ in range(45):
        n = (low + high) / 2
        if solve_class_prices(n).sum() > 1:
            low = n
        else:
            high = n
    prices = solve_class_prices(high)
    return prices / prices.sum()


def train_budgets(budgets, rows, outcomes, bet, etas):
    """Algorithm 3: one pass over rows of beliefs, by eq. 4. Return the new budgets."""
    for beliefs, outcome, eta in zip(rows, outcomes, etas, strict=True):
        if not beliefs.any():
            continue
        c = compute_price(budgets, beliefs, bet)
        bets = compute_bets(beliefs, c, bet)
        if c[outcome] > 0 and bets.any():
            eta = min(eta, 1 / bets.sum(axis=1).max())
            budgets = budgets + eta * budgets * (bets[:, outcome] / c[outcome] - bets.sum(1))
    return budgets


def compute_total_entropy(y):
    """Return the entropy of the labels `y`, multiplied by their count."""
    counts = np.unique(y, return_counts=True)[1]
    return -(counts * np.log(counts / len(y))).sum()


def compute_split_cost(y, goes_left):
    return compute_total_entropy(y[goes_left]) + compute_total_entropy(y[~goes_left])


def find_min_split_cost(X, y):
    """Return the minimum cost over all columns and thresholds. Missing values sort first."""
    columns = np.where(np.isnan(X), -np.inf, X).T
    costs = [compute_split_cost(y, x <= value) for x in columns for value in np.unique(x)[:-1]]
    return min(costs, default=np.inf)


def compute_brier_score(model, X, y):
    return ((model.predict_proba(X) - (model.classes_ == y[:, None])) ** 2).sum(axis=1).mean()
