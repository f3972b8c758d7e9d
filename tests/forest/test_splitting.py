"""The histogram, sorting and screening split searches, compared with an exhaustive search."""

import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.forest.criterion import NO_SPLIT
from apm.forest.entropy import NodeRows, make_entropy_table
from apm.forest.splitting import allocate_scratch, find_best_split


@numba.njit
def call_find_best_split(*arguments):
    return find_best_split(*arguments)


def run_split_search(node, ranks, n_values, cost_limit, entropy_terms):
    scratch = allocate_scratch(len(ranks), node.n_classes)
    return call_find_best_split(node, ranks, n_values, cost_limit, entropy_terms, scratch)


def search_exhaustively(node, ranks, entropy_terms):
    """Return the first minimum-cost (cost, left rank, right rank), or None for constant `ranks`."""
    unique_ranks, rank_indices = np.unique(ranks, return_inverse=True)
    if len(unique_ranks) == 1:
        return None
    counts = np.zeros((len(unique_ranks), node.n_classes), int)
    np.add.at(counts, (rank_indices, node.labels), node.weights)
    left_weights = counts.cumsum(axis=0)[:-1]
    right_weights = counts.sum(axis=0) - left_weights
    costs = sum(
        entropy_terms[weights.sum(axis=1)] - entropy_terms[weights].sum(axis=1)
        for weights in (left_weights, right_weights)
    )
    best_index = costs.argmin()
    return costs[best_index], unique_ranks[best_index], unique_ranks[best_index + 1]


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(
    seed=st.integers(0, 9999),
    n_rows=st.sampled_from([9, 64, 65, 300, 3000]),
    n_classes=st.sampled_from([2, 3, 9]),
    n_values=st.sampled_from([1, 3, 16, 17, 200, 5000, 10**6]),
    noise=st.sampled_from([0.0, 0.02, 0.3, 100.0]),
    skew=st.sampled_from([1, 12]),
    max_weight=st.sampled_from([1, 4, 60]),
)
def test_split_matches_exhaustive_search(
    seed, n_rows, n_classes, n_values, noise, skew, max_weight
):
    rng = np.random.default_rng(seed)
    labels = np.sort(np.r_[:n_classes, rng.integers(n_classes, size=n_rows - n_classes)])
    values = ((labels + rng.random(n_rows)) / n_classes + noise * rng.normal(size=n_rows)) % 1
    ranks = (values**skew * n_values).astype(np.uint32)
    weights = rng.integers(1, max_weight + 1, n_rows)
    arrays = (np.arange(n_rows), labels, weights, np.bincount(labels, weights))
    node = NodeRows(*(array.astype(np.uint32) for array in arrays), n_classes, int(weights.sum()))
    entropy_terms = make_entropy_table(node.total_weight)

    expected = search_exhaustively(node, ranks, entropy_terms)
    if expected is None:
        assert run_split_search(node, ranks, n_values, NO_SPLIT, entropy_terms).cost == NO_SPLIT
        return
    for cost_limit in NO_SPLIT, expected[0] + 1:
        assert run_split_search(node, ranks, n_values, cost_limit, entropy_terms) == expected
    # A feature whose cost exceeds the limit must not be reported as constant (`NO_SPLIT`), because
    # the node's descendants would skip it.
    cost_limit = expected[0] // 2
    split = run_split_search(node, ranks, n_values, cost_limit, entropy_terms)
    assert cost_limit <= split.cost < NO_SPLIT
