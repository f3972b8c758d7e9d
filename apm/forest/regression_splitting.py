"""Finding the split of one node on one feature that minimizes the squared error.

Every method is exact. They differ in how they compute each threshold's left sums:

- few thresholds: compare every row with `WIDTH` thresholds at once;
- few ranks per row: accumulate a histogram by rank;
- otherwise: renumber the node's ranks consecutively, with a bitmap or by sorting, and accumulate a
  histogram by those *local ranks*.

A histogram bin is `residual sum << 32 | weight`, so that one addition updates both.
"""

from typing import Any, NamedTuple

import numpy as np

from apm.forest.criterion import NO_SPLIT, NodeSplit
from apm.forest.sorting import MAX_RADIX, fill_keys, get_key_index, get_key_rank, sort_keys
from apm.forest.squared_error import NO_SCORE, RegressionNode, compute_scores, convert_to_cost
from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned
from apm.native.simd import (
    WIDTH,
    broadcast_scalar,
    convert_lanes,
    count_set_bits,
    load_vector,
    reduce_max,
    reduce_min,
    select_lanes,
    store_vector,
)

# Up to these limits, each method is faster than the next one.
_MAX_PAIRWISE_ROWS = 32
_MAX_BINS_PER_ROW = 4
_MAX_WORDS_PER_ROW = 8

_WORD_BITS = 64
_MAX_RANK = np.iinfo(np.int32).max
_LANE_INDICES = np.arange(WIDTH, dtype=np.int32)


class SearchBuffers(NamedTuple):
    """Preallocated arrays that every split search reuses."""

    node_ranks: np.ndarray  # (rows + WIDTH,): the rank of each of the node's rows
    bins: np.ndarray  # (rows + WIDTH,): zero between searches
    left_sums: np.ndarray  # (rows + WIDTH,): the cumulative sums of `bins`
    bin_ranks: np.ndarray  # (rows + WIDTH,): the rank of each local rank
    bitmap: np.ndarray  # (words,): a bit for each rank in the node; zero between searches
    word_offsets: np.ndarray  # (words,): the number of set bits in the earlier words
    keys: np.ndarray  # (rows + WIDTH,)
    sort_buffer: np.ndarray  # (rows + WIDTH,)
    sort_counts: np.ndarray  # (MAX_RADIX,)


def allocate_search_buffers(n_rows: int) -> SearchBuffers:
    """Allocate the buffers for nodes of at most `n_rows` rows, with ranks below `n_rows`."""
    size = n_rows + WIDTH
    n_words = n_rows // _WORD_BITS + 1
    return SearchBuffers(
        node_ranks=np.empty(size, np.int32),
        bins=np.zeros(size, np.int64),
        left_sums=np.empty(size, np.int64),
        bin_ranks=np.empty(size, np.int32),
        bitmap=np.zeros(n_words, np.uint64),
        word_offsets=np.empty(n_words, np.uint64),
        keys=np.empty(size, np.int64),
        sort_buffer=np.empty(size, np.int64),
        sort_counts=np.empty(MAX_RADIX, np.uint32),
    )


@inlined
def find_best_split(
    node: RegressionNode, ranks: np.ndarray, n_values: int, buffers: SearchBuffers
) -> NodeSplit:
    """Return a split of minimum cost, without its `right_rank`. See `find_next_rank`.

    ranks: (all rows,), each below `n_values`
    """
    size = len(node.rows)
    if n_values <= WIDTH + 1:
        thresholds = load_vector(_LANE_INDICES, 0, WIDTH)
        return _select_best_lane(node, _score_thresholds(node, ranks, thresholds), thresholds)
    if size <= _MAX_PAIRWISE_ROWS:
        return _search_pairwise(node, ranks, buffers.node_ranks)
    if n_values <= _MAX_BINS_PER_ROW * size:
        for i in range(size):
            buffers.bins[ranks[node.rows[i]]] += _pack_row(node, i)
        return _scan_bins(node, n_values, buffers)
    if n_values <= _MAX_WORDS_PER_ROW * _WORD_BITS * size:
        n_bins = _fill_bins_with_bitmap(node, ranks, n_values, buffers)
    else:
        n_bins = _fill_bins_by_sorting(node, ranks, buffers)
    cost, best_bin, _ = _scan_bins(node, n_bins, buffers)
    return NodeSplit(cost, signed(buffers.bin_ranks[best_bin]), 0)


@inlined
def find_next_rank(rows: np.ndarray, ranks: np.ndarray, left_rank: int) -> int:
    """Return the smallest of `ranks[rows]` that exceeds `left_rank`. There must be one."""
    min_gap = unsigned(_MAX_RANK)
    for row in rows:
        min_gap = min(min_gap, unsigned(ranks[row] - left_rank - 1))  # A negative gap wraps around.
    return left_rank + 1 + signed(min_gap)


@inlined
def _score_thresholds(node: RegressionNode, ranks: np.ndarray, thresholds: Any) -> Any:
    """Return the score of the split after each rank in the vector `thresholds`."""
    left_sums = left_weights = broadcast_scalar(np.int32(0), WIDTH)
    for i in range(len(node.rows)):
        goes_right = ranks[node.rows[i]] > thresholds
        left_sums += select_lanes(goes_right, 0, broadcast_scalar(node.residuals[i], WIDTH))
        left_weights += select_lanes(goes_right, 0, broadcast_scalar(node.weights[i], WIDTH))
    return compute_scores(left_sums, left_weights, node.total_weight)


@inlined
def _search_pairwise(node: RegressionNode, ranks: np.ndarray, node_ranks: np.ndarray) -> NodeSplit:
    """Try the rank of each row as the threshold."""
    size = len(node.rows)
    for i in range(size):
        node_ranks[i] = ranks[node.rows[i]]
    best_ranks = broadcast_scalar(np.int32(-1), WIDTH)
    store_vector(node_ranks, size, best_ranks)  # These thresholds leave the left child empty.
    best_scores = broadcast_scalar(NO_SCORE, WIDTH)
    for begin in range(0, size, WIDTH):
        thresholds = load_vector(node_ranks, begin, WIDTH)
        scores = _score_thresholds(node, ranks, thresholds)
        best_ranks = select_lanes(scores > best_scores, thresholds, best_ranks)
        best_scores = max(scores, best_scores)
    return _select_best_lane(node, best_scores, best_ranks)


@inlined
def _fill_bins_with_bitmap(
    node: RegressionNode, ranks: np.ndarray, n_values: int, buffers: SearchBuffers
) -> int:
    """Fill `bins` and `bin_ranks` by local rank: the number of smaller ranks in the bitmap.

    Return the number of local ranks.
    """
    node_ranks = buffers.node_ranks
    bitmap = buffers.bitmap
    word_offsets = buffers.word_offsets
    word_bits = unsigned(_WORD_BITS)
    one = unsigned(1)
    for i in range(len(node.rows)):
        rank = unsigned(ranks[node.rows[i]])
        node_ranks[i] = rank
        bitmap[rank // word_bits] |= one << rank % word_bits
    n_words = (n_values - 1) // _WORD_BITS + 1
    n_bins = unsigned(0)
    for word in range(n_words):
        word_offsets[word] = n_bins
        n_bins += count_set_bits(bitmap[word])
    for i in range(len(node.rows)):
        rank = unsigned(np.uint32(node_ranks[i]))
        lower_bits = bitmap[rank // word_bits] & ((one << rank % word_bits) - one)
        local_rank = word_offsets[rank // word_bits] + count_set_bits(lower_bits)
        buffers.bins[local_rank] += _pack_row(node, i)
        buffers.bin_ranks[local_rank] = rank
    for word in range(n_words):
        bitmap[word] = 0
    return signed(n_bins)


@inlined
def _fill_bins_by_sorting(node: RegressionNode, ranks: np.ndarray, buffers: SearchBuffers) -> int:
    """Fill `bins` and `bin_ranks` by local rank. Return the number of local ranks."""
    size = len(node.rows)
    keys = buffers.keys
    min_rank, max_rank = fill_keys(node.rows, ranks, keys)
    if sort_keys(keys, size, min_rank, max_rank, buffers.sort_buffer, buffers.sort_counts):
        keys = buffers.sort_buffer
    local_rank = unsigned(0)
    previous_rank = min_rank
    for i in range(size):
        rank = get_key_rank(keys[i])
        local_rank += unsigned(rank != previous_rank)
        previous_rank = rank
        buffers.bins[local_rank] += _pack_row(node, signed(get_key_index(keys[i])))
        buffers.bin_ranks[local_rank] = rank
    return signed(local_rank) + 1


@inlined
def _pack_row(node: RegressionNode, index: int) -> int:
    return (signed(node.residuals[unsigned(index)]) << 32) + node.weights[unsigned(index)]


@inlined
def _scan_bins(node: RegressionNode, n_bins: int, buffers: SearchBuffers) -> NodeSplit:
    """Return the best split after one of the first `n_bins` bins, and reset those to zero."""
    bins = buffers.bins
    left_sums = buffers.left_sums
    cumulative_sum = 0
    for index in range(n_bins):
        cumulative_sum += bins[index]
        left_sums[index] = cumulative_sum
    zeros = broadcast_scalar(np.int64(0), WIDTH)
    store_vector(left_sums, n_bins, zeros)
    indices = best_indices = load_vector(_LANE_INDICES, 0, WIDTH)
    best_scores = broadcast_scalar(NO_SCORE, WIDTH)
    for begin in range(0, n_bins, WIDTH):
        store_vector(bins, begin, zeros)
        packed = load_vector(left_sums, begin, WIDTH)
        scores = compute_scores(
            convert_lanes(packed >> 32, np.int32),
            convert_lanes(packed, np.int32),
            node.total_weight,
        )
        best_indices = select_lanes(scores > best_scores, indices, best_indices)
        best_scores = max(scores, best_scores)
        indices += WIDTH
    return _select_best_lane(node, best_scores, best_indices)


@inlined
def _select_best_lane(node: RegressionNode, scores: Any, left_ranks: Any) -> NodeSplit:
    """Return the split with the maximum of `scores`, and of those the minimum of `left_ranks`."""
    best_score = reduce_max(max(scores, NO_SCORE))  # The inner `max` replaces NaN.
    if best_score == NO_SCORE:
        return NodeSplit(NO_SPLIT, 0, 0)
    left_rank = reduce_min(select_lanes(scores == best_score, left_ranks, _MAX_RANK))
    return NodeSplit(convert_to_cost(best_score, node.total_weight), signed(left_rank), 0)
