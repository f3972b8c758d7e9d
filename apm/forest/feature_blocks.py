"""Scoring random regression splits on a *block* of `WIDTH` adjacent features at once."""

from typing import NamedTuple

import numpy as np

from apm.forest.ranking import RankedColumns
from apm.forest.squared_error import RegressionNode, compute_scores
from apm.native.compilation import inlined
from apm.native.dtypes import signed
from apm.native.simd import (
    WIDTH,
    allocate_aligned,
    broadcast_scalar,
    convert_lanes,
    load_vector,
    select_lanes,
    store_vector,
)

# Multiplying a uniform 32-bit integer by each of these odd numbers gives a uniform one per lane.
_LANE_MULTIPLIERS = np.frombuffer(np.random.RandomState(0).bytes(4 * WIDTH), "<i4") | 1
_FRACTION_BITS = 23  # few enough that a float32 fraction of a range is less than the range


class BlockSplits(NamedTuple):
    """One split per feature, for the blocks that were scored in the current node."""

    ranks: np.ndarray  # (blocks, rows, WIDTH), from `make_rank_blocks`
    is_scored: np.ndarray  # (blocks,)
    scores: np.ndarray  # (blocks * WIDTH,): NaN for a constant feature
    left_ranks: np.ndarray  # (blocks * WIDTH,)


def make_rank_blocks(columns: RankedColumns) -> np.ndarray:
    """Return `blocks[feature // WIDTH, row, feature % WIDTH]`, padded with constant features."""
    n_features, n_rows = columns.ranks.shape
    n_blocks = -(-n_features // WIDTH)
    dtype = np.min_scalar_type(columns.n_values.max() - 1)  # More of them then fit in the cache.
    blocks = allocate_aligned(n_blocks * n_rows * WIDTH, dtype)
    blocks = blocks.reshape(n_blocks, n_rows, WIDTH)
    blocks[-1] = 0
    for lane in range(WIDTH):
        lane_ranks = columns.ranks[lane::WIDTH]
        blocks[: len(lane_ranks), :, lane] = lane_ranks
    return blocks


def allocate_block_splits(rank_blocks: np.ndarray) -> BlockSplits:
    n_blocks = len(rank_blocks)
    return BlockSplits(
        rank_blocks,
        np.empty(n_blocks, np.bool_),
        allocate_aligned(n_blocks * WIDTH, np.float32),
        allocate_aligned(n_blocks * WIDTH, np.int32),
    )


@inlined
def score_random_splits(
    node: RegressionNode, block: int, uniform_draw: float, splits: BlockSplits
) -> None:
    """Split each feature of `block` after a uniform random rank in its range within the node."""
    ranks = splits.ranks[block]
    min_ranks = max_ranks = load_vector(ranks, WIDTH * signed(node.rows[0]), WIDTH)
    for i in range(len(node.rows)):
        row_ranks = load_vector(ranks, WIDTH * signed(node.rows[i]), WIDTH)
        min_ranks = min(min_ranks, row_ranks)
        max_ranks = max(max_ranks, row_ranks)
    random_bits = load_vector(_LANE_MULTIPLIERS, 0, WIDTH) * int(uniform_draw * 2.0**32)
    numerators = (random_bits >> (32 - _FRACTION_BITS)) & ((1 << _FRACTION_BITS) - 1)
    fractions = convert_lanes(numerators, np.float32) * 2.0**-_FRACTION_BITS
    ranges = convert_lanes(convert_lanes(max_ranks - min_ranks, np.int32), np.float32)
    thresholds = convert_lanes(min_ranks, np.int32) + convert_lanes(fractions * ranges, np.int32)

    left_sums = left_weights = broadcast_scalar(np.int32(0), WIDTH)
    for i in range(len(node.rows)):
        row_ranks = load_vector(ranks, WIDTH * signed(node.rows[i]), WIDTH)
        goes_right = convert_lanes(row_ranks, np.int32) > thresholds
        left_sums += select_lanes(goes_right, 0, broadcast_scalar(node.residuals[i], WIDTH))
        left_weights += select_lanes(goes_right, 0, broadcast_scalar(node.weights[i], WIDTH))
    scores = compute_scores(left_sums, left_weights, node.total_weight)
    store_vector(splits.scores, WIDTH * block, scores)
    store_vector(splits.left_ranks, WIDTH * block, thresholds)
    splits.is_scored[block] = True
