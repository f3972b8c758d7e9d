import numpy as np

from apm.report.comparisons import find_cliques

RANKS = np.array([1.0, 1.5, 2.0, 2.6, 5.0])


def test_cliques_are_maximal():
    assert find_cliques(RANKS, 1.2) == [(1.0, 2.0), (1.5, 2.6)]


def test_no_cliques_without_test():
    assert find_cliques(RANKS, np.nan) == []
