"""Solvers of the price equations for one row (eq. 5).

    demand[k](c[k]) = n * c[k] for each class k,    sum(c) = 1

A class's demand is `sum(budget * bet(share, c))` over its bids, and `n` is the sum of all stakes.
Each solver receives the classes' supports in `price`, of shape (segments,), and overwrites them
with the prices. Its work array `scratch` has shape (SCRATCH_ROWS, classes).
"""
