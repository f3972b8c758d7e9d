"""The histogram of a node's weight by class and by the rank of one feature."""

import numpy as np

from apm.forest.entropy import NodeRows
from apm.native.compilation import inlined
from apm.native.dtypes import unsigned
from apm.native.simd import broadcast_scalar, load_vector, select_lanes, store_vector

LANES = 16
_LANE_RANKS = np.arange(LANES, dtype=np.uint8)


@inlined
def build_histogram(node: NodeRows, ranks: np.ndarray, n_values: int, counts: np.ndarray) -> int:
    """Set `counts[k * stride + rank]` to the weight of class `k` at `rank`. Return the stride.

    ranks: (all rows,), each below `n_values`
    counts: (node classes * max(n_values, LANES) or more,), output
    """
    if n_values > LANES:
        for index in range(n_values * node.n_classes):
            counts[index] = 0
        for i in range(len(node.rows)):
            counts[node.labels[i] * unsigned(n_values) + ranks[node.rows[i]]] += node.weights[i]
        return n_values

    # With so few bins, each increment in memory would stall on the previous store, so one vector
    # holds cumulative counts. Rows are sorted by class, so each class's counts are the difference
    # between its cumulative counts and the previous class's.
    lane_ranks = load_vector(_LANE_RANKS, 0, LANES)
    cumulative = broadcast_scalar(np.uint32(0), LANES)
    for i in range(len(node.rows)):
        cumulative += select_lanes(
            lane_ranks == ranks[node.rows[i]], broadcast_scalar(node.weights[i], LANES), 0
        )
        store_vector(counts, LANES * node.labels[i], cumulative)
    for index in range(LANES * (node.n_classes - 1), 0, -LANES):
        store_vector(
            counts,
            index,
            load_vector(counts, index, LANES) - load_vector(counts, index - LANES, LANES),
        )
    return LANES
