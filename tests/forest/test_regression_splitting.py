"""Each regression split search, compared with an exhaustive search in float64."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.forest.criterion import NO_SPLIT
from apm.forest.regression_splitting import allocate_search_buffers, find_best_split
from apm.forest.squared_error import gather_residuals, scale_targets
from apm.native.compilation import inlined

MAX_VALUES = 10**6
BUFFERS = allocate_search_buffers(MAX_VALUES)  # shared, so that a search must leave them clean


@inlined  # as the builder is: a caller that counts references would free the node's arrays
def search_node(rows, targets, draw_counts, node_arrays, ranks, n_values, buffers):
    node = gather_residuals(rows, targets, draw_counts, node_arrays[0], node_arrays[1])
    return find_best_split(node, ranks, n_values, buffers)


@numba.njit
def run_split_search(targets, weights, ranks, n_values, buffers):
    rows = np.arange(len(ranks)).astype(np.uint32)
    node_arrays = np.empty(len(ranks), np.int32), np.empty(len(ranks), np.int32)
    return search_node(rows, targets, weights, node_arrays, ranks, n_values, buffers)


def compute_explained_fractions(y, weights, ranks):
    """Return the fraction of the squared error that the split after each rank removes."""
    residuals = weights * (y - np.average(y, weights=weights))
    values, indices = np.unique(ranks, return_inverse=True)
    left_sums = np.bincount(indices, residuals).cumsum()[:-1]
    left_weights = np.bincount(indices, weights).cumsum()[:-1]
    reductions = left_sums**2 * (1 / left_weights + 1 / (weights.sum() - left_weights))
    return dict(zip(values[:-1], reductions / (residuals**2 / weights).sum(), strict=True))


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(
    seed=st.integers(0, 9999),
    n_rows=st.sampled_from([2, 8, 9, 32, 33, 64, 65, 300, 3000]),
    n_values=st.sampled_from([1, 2, 9, 10, 64, 200, 5000, MAX_VALUES]),
    signal=st.sampled_from([0.0, 30.0]),
    max_weight=st.sampled_from([1, 4, 60]),
)
def test_split_matches_exhaustive_search(seed, n_rows, n_values, signal, max_weight):
    rng = np.random.default_rng(seed)
    ranks = rng.integers(n_values, size=n_rows).astype(np.uint32)
    y = signal * (ranks > rng.integers(n_values)) + rng.standard_t(2, n_rows)
    weights = rng.integers(1, max_weight + 1, n_rows).astype(np.uint32)
    split = run_split_search(scale_targets(y)[0], weights, ranks, n_values, BUFFERS)
    fractions = compute_explained_fractions(y, weights, ranks)
    if not fractions:
        assert split.cost == NO_SPLIT
        return
    best_fraction = max(fractions.values())
    assert fractions[split.left_rank] == pytest.approx(best_fraction, rel=1e-5, abs=1e-9)
    assert -split.cost * int(weights.sum()) / 2**62 == pytest.approx(best_fraction, abs=1e-5)
