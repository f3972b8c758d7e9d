"""Pruning most of a feature's thresholds before any row is sorted.

The node's rows are counted into bins of adjacent ranks. That gives the exact cost of each split
between bins, and a lower bound on the cost of any split inside a bin. Only bins whose bound does
not exceed the best known cost are sorted, so the tree is the same as with an exhaustive search.

The bound: the cost is concave in each class's left weight, so its minimum is at a vertex, where
each class of the bin goes entirely to one side. Adding several classes to a side costs at least the
sum of the costs of adding each alone. So the bound sums, over classes, the cheaper side's cost.
"""

import numpy as np

from apm.forest.criterion import NO_SPLIT
from apm.forest.entropy import NodeRows
from apm.forest.sorting import compute_bit_length, get_key_rank
from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned

MIN_BINS = 16
MAX_BINS = 128
_ROWS_PER_BIN_AND_CLASS = 2
_ROUNDING_TOLERANCE = 64  # per class, in the fixed-point units of `entropy_terms`


@inlined
def choose_bin_count(node: NodeRows) -> int:
    return min(len(node.rows) // (_ROWS_PER_BIN_AND_CLASS * node.n_classes), MAX_BINS)


@inlined
def screen_keys(
    node: NodeRows,
    keys: np.ndarray,
    min_rank: int,
    max_rank: int,
    cost_limit: int,
    entropy_terms: np.ndarray,
    counts: np.ndarray,
    lower_bounds: np.ndarray,
    left_weights: np.ndarray,
) -> tuple[int, int, int]:
    """Select the range of ranks that may contain the best split, if it costs at most `cost_limit`.

    Move that range's keys to the front of `keys`. Return their count and the inclusive range.

    keys: (node rows or more,), with ranks from `min_rank` to `max_rank`
    counts: (bins * node classes or more,), scratch buffer
    lower_bounds: (MAX_BINS,), scratch buffer
    left_weights: (node classes or more,), zero on entry; output: the weights below the range
    """
    shift = compute_bit_length((max_rank - min_rank) // choose_bin_count(node))
    n_classes = node.n_classes
    n_bins = ((max_rank - min_rank) >> shift) + 1
    for index in range(n_bins * n_classes):
        counts[index] = 0
    for i in range(len(node.rows)):
        index = unsigned(((get_key_rank(keys[i]) - min_rank) >> shift) * n_classes) + node.labels[i]
        counts[index] += node.weights[i]

    boundary_cost = _compute_bounds(node, n_bins, entropy_terms, counts, lower_bounds, left_weights)
    cost_limit = min(cost_limit, boundary_cost)
    first_bin = n_bins
    last_bin = -1
    for bin_index in range(n_bins):
        is_candidate = lower_bounds[bin_index] - _ROUNDING_TOLERANCE * n_classes <= cost_limit
        first_bin = min(first_bin, bin_index if is_candidate else n_bins)
        last_bin = bin_index if is_candidate else last_bin
    if last_bin < 0:
        return 0, 0, 0

    for k in range(n_classes):
        weight_below = 0
        for bin_index in range(first_bin):
            weight_below += signed(counts[unsigned(bin_index * n_classes + k)])
        left_weights[k] = weight_below
    min_rank += first_bin << shift
    n_ranks = (last_bin + 1 - first_bin) << shift
    n_selected = 0
    for i in range(len(node.rows)):
        key = keys[i]
        keys[unsigned(n_selected)] = key
        n_selected += unsigned(get_key_rank(key) - min_rank) < unsigned(n_ranks)
    return n_selected, min_rank, min_rank + n_ranks - 1


@inlined
def _compute_bounds(
    node: NodeRows,
    n_bins: int,
    entropy_terms: np.ndarray,
    counts: np.ndarray,
    lower_bounds: np.ndarray,
    left_weights: np.ndarray,
) -> int:
    """Write each bin's lower bound, and return the minimum cost of a split between bins.

    counts: (n_bins * node classes or more,), the weights indexed by `bin * node.n_classes + k`
    lower_bounds: (n_bins or more,), output
    left_weights: (node classes or more,), scratch buffer, zero on entry
    """
    best_cost = NO_SPLIT
    weight_below = 0
    for bin_index in range(n_bins):
        bin_weight = 0
        for k in range(node.n_classes):
            bin_weight += signed(counts[unsigned(bin_index * node.n_classes + k)])
        weight_above = node.total_weight - weight_below - bin_weight
        term_below = entropy_terms[unsigned(weight_below)]
        term_above = entropy_terms[unsigned(weight_above)]
        bound = term_below + term_above
        cost = entropy_terms[unsigned(weight_below + bin_weight)] + term_above
        for k in range(node.n_classes):
            # The weights of class `k` inside, below and above the bin.
            inside = signed(counts[unsigned(bin_index * node.n_classes + k)])
            below = signed(left_weights[k])
            above = signed(node.class_weights[k]) - below - inside
            sum_if_left = entropy_terms[unsigned(below + inside)] + entropy_terms[unsigned(above)]
            sum_if_right = entropy_terms[unsigned(below)] + entropy_terms[unsigned(above + inside)]
            bound += min(
                entropy_terms[unsigned(weight_below + inside)] - term_below - sum_if_left,
                entropy_terms[unsigned(weight_above + inside)] - term_above - sum_if_right,
            )
            cost -= sum_if_left
            left_weights[k] = below + inside
        best_cost = min(best_cost, cost if weight_above > 0 else NO_SPLIT)
        lower_bounds[bin_index] = bound
        weight_below += bin_weight
    return best_cost
