"""Finding the split of one node on one feature that maximizes the information gain."""

from typing import NamedTuple

import numpy as np

from apm.forest.criterion import NO_SPLIT, NodeSplit
from apm.forest.entropy import NodeRows, compute_split_cost, sum_entropy_terms
from apm.forest.histogram import LANES, build_histogram
from apm.forest.screening import MAX_BINS, MIN_BINS, choose_bin_count, screen_keys
from apm.forest.sorting import MAX_RADIX, fill_keys, get_key_index, get_key_rank, sort_keys
from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned
from apm.native.simd import WIDTH, allocate_aligned

# A histogram is faster than sorting up to this many bins per row, and than screening up to one.
_MAX_BINS_PER_ROW = 4


class ScratchBuffers(NamedTuple):
    """Preallocated arrays that every split search reuses."""

    counts: np.ndarray  # histogram bins, or radix sort buckets
    keys: np.ndarray  # (rows + WIDTH,)
    sort_buffer: np.ndarray  # (rows + WIDTH,)
    left_weights: np.ndarray  # (classes,): weight to the left of the threshold
    class_terms: np.ndarray  # (classes,): `t(left weight) + t(right weight)`
    lower_bounds: np.ndarray  # (MAX_BINS,): lower bound on the cost of a split inside each bin


def allocate_scratch(n_rows: int, n_classes: int) -> ScratchBuffers:
    return ScratchBuffers(
        allocate_aligned(max(_MAX_BINS_PER_ROW * n_rows, MAX_RADIX, LANES * n_classes), np.uint32),
        np.empty(n_rows + WIDTH, np.int64),
        np.empty(n_rows + WIDTH, np.int64),
        np.empty(n_classes, np.uint32),
        np.empty(n_classes, np.int64),
        np.empty(MAX_BINS, np.int64),
    )


@inlined
def find_best_split(
    node: NodeRows,
    ranks: np.ndarray,
    n_values: int,
    cost_limit: int,
    entropy_terms: np.ndarray,
    scratch: ScratchBuffers,
) -> NodeSplit:
    """Return the first split of minimum cost, if that cost is less than `cost_limit`.

    Otherwise the returned cost is at least `cost_limit`. It is `NO_SPLIT` if the feature is
    constant in the node.

    ranks: (all rows,), each below `n_values`
    """
    counts, keys, sort_buffer, left_weights, _, lower_bounds = scratch
    size = len(node.rows)
    use_screening = choose_bin_count(node) >= MIN_BINS
    if n_values * node.n_classes <= (1 if use_screening else _MAX_BINS_PER_ROW) * size:
        stride = build_histogram(node, ranks, n_values, counts)
        return scan_histogram(node, n_values, stride, entropy_terms, scratch)

    for k in range(node.n_classes):
        left_weights[k] = 0
    min_rank, max_rank = fill_keys(node.rows, ranks, keys)
    if min_rank == max_rank:
        return NodeSplit(NO_SPLIT, 0, 0)
    if use_screening:
        size, min_rank, max_rank = screen_keys(
            node,
            keys,
            min_rank,
            max_rank,
            cost_limit,
            entropy_terms,
            counts,
            lower_bounds,
            left_weights,
        )
        if size < 2:
            return NodeSplit(cost_limit, 0, 0)
    is_in_buffer = sort_keys(keys, size, min_rank, max_rank, sort_buffer, counts)
    sorted_keys = sort_buffer if is_in_buffer else keys
    best_split = _scan_sorted_keys(node, sorted_keys[:size], entropy_terms, scratch)
    return best_split if best_split.cost < cost_limit else NodeSplit(cost_limit, 0, 0)


@inlined
def evaluate_random_split(
    node: NodeRows,
    ranks: np.ndarray,
    uniform_draw: float,
    entropy_terms: np.ndarray,
    scratch: ScratchBuffers,
) -> NodeSplit:
    """Return the split after rank `min_rank + floor(uniform_draw * (max_rank - min_rank))`.

    ranks: (all rows,); `min_rank` and `max_rank` are taken over the node's rows
    """
    min_rank, max_rank = fill_keys(node.rows, ranks, scratch.keys)
    if min_rank == max_rank:
        return NodeSplit(NO_SPLIT, 0, 0)
    left_rank = min_rank + int(uniform_draw * (max_rank - min_rank))
    for k in range(node.n_classes):
        scratch.left_weights[k] = 0
    for i in range(len(node.rows)):
        scratch.left_weights[node.labels[i]] += node.weights[i] * (
            get_key_rank(scratch.keys[i]) <= left_rank
        )
    cost = compute_split_cost(node, scratch.left_weights, entropy_terms)
    return NodeSplit(cost, left_rank, left_rank + 1)


@inlined
def scan_histogram(
    node: NodeRows, n_values: int, stride: int, entropy_terms: np.ndarray, scratch: ScratchBuffers
) -> NodeSplit:
    """Return the best split of the histogram `scratch.counts[k * stride + rank]`.

    Each rank in turn moves to the left child, and the split after each nonempty rank is evaluated.
    """
    counts = scratch.counts
    n_classes = unsigned(node.n_classes)
    for label in range(node.n_classes):
        scratch.left_weights[label] = 0
    best_split = NodeSplit(NO_SPLIT, 0, 0)
    cost = NO_SPLIT
    left_rank = 0
    left_total = 0
    for rank in range(n_values):
        previous_left_total = left_total
        class_term_sum = 0
        left_total = 0
        k = unsigned(0)
        while k < n_classes:
            scratch.left_weights[k] += counts[k * unsigned(stride) + unsigned(rank)]
            left_total += signed(scratch.left_weights[k])
            class_term_sum += sum_entropy_terms(
                entropy_terms, scratch.left_weights[k], node.class_weights[k]
            )
            k += unsigned(1)
        is_nonempty = left_total > previous_left_total
        if is_nonempty & (cost < best_split.cost):
            best_split = NodeSplit(cost, left_rank, rank)
        if left_total == node.total_weight:
            break
        if is_nonempty:
            cost = sum_entropy_terms(entropy_terms, left_total, node.total_weight) - class_term_sum
            left_rank = rank
    return best_split


@inlined
def _scan_sorted_keys(
    node: NodeRows, keys: np.ndarray, entropy_terms: np.ndarray, scratch: ScratchBuffers
) -> NodeSplit:
    """Return the best split between consecutive `keys`, which are sorted and number at least two.

    Each row in turn moves to the left child, which changes only the entropy term of its class.
    On entry, `scratch.left_weights` holds the class weights of the rows ranked below `keys`.
    """
    class_term_sum = left_total = 0
    for k in range(node.n_classes):
        scratch.class_terms[k] = sum_entropy_terms(
            entropy_terms, scratch.left_weights[k], node.class_weights[k]
        )
        left_total += signed(scratch.left_weights[k])
        class_term_sum += scratch.class_terms[k]
    best_cost = NO_SPLIT
    best_index = 0
    for i in range(len(keys) - 1):
        row_index = get_key_index(keys[i])
        k = node.labels[row_index]
        weight = node.weights[row_index]
        left_total += signed(weight)
        scratch.left_weights[k] += weight
        term = sum_entropy_terms(entropy_terms, scratch.left_weights[k], node.class_weights[k])
        class_term_sum += term - scratch.class_terms[k]
        scratch.class_terms[k] = term
        cost = sum_entropy_terms(entropy_terms, left_total, node.total_weight) - class_term_sum
        cost = NO_SPLIT if get_key_rank(keys[i]) == get_key_rank(keys[i + 1]) else cost
        best_index = i if cost < best_cost else best_index
        best_cost = min(cost, best_cost)
    return NodeSplit(best_cost, get_key_rank(keys[best_index]), get_key_rank(keys[best_index + 1]))
