"""Histograms of all low-cardinality features at once, counted only in a split's smaller child.

An *indicator* is a bit that is set for the rows that have one rank of one such feature. A node's
*indicator counts* are its total weights by class and by indicator. The larger child's counts are
the parent's minus the smaller child's (histogram subtraction).
"""

from typing import NamedTuple

import numpy as np

from apm.forest.entropy import NodeRows
from apm.forest.histogram import LANES
from apm.forest.ranking import RankedColumns
from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned
from apm.native.simd import broadcast_scalar, load_vector, select_lanes, store_vector

NO_INDICATORS = -1
_MAX_CARDINALITY = 4
_LANE_BITS = 1 << np.arange(LANES, dtype=np.uint32)
_MAX_STACK_ELEMENTS = 1 << 22  # in the indicator counts of all pending nodes together


class Indicators(NamedTuple):
    """Each low-cardinality feature has one indicator for each rank except rank 0."""

    bitsets: np.ndarray  # (rows, words): one bit per indicator, `LANES` bits per word
    first_indicator: np.ndarray  # (features,): the indicator of rank 1, or `NO_INDICATORS`
    features_per_node: float  # mean number of low-cardinality features that a node evaluates
    stack_depth: int  # number of nodes whose counts can be stored; 0 if bitsets would be slower


def make_indicators(columns: RankedColumns, n_classes: int, max_features: int) -> Indicators:
    """Encode the features that have at most `_MAX_CARDINALITY` distinct values as bitsets."""
    ranks, _, n_values = columns
    n_rows = ranks.shape[1]
    is_low_cardinality = n_values <= _MAX_CARDINALITY
    n_indicators = np.where(is_low_cardinality, n_values - 1, 0)
    features_per_node = max_features * float(is_low_cardinality.mean())
    first_indicator = n_indicators.cumsum() - n_indicators
    n_words = (int(n_indicators.sum()) + LANES - 1) // LANES
    if not 0 < n_words <= 2 * features_per_node:
        return Indicators(np.empty((0, 0), np.uint16), first_indicator, 0.0, 0)

    features = np.repeat(np.arange(len(n_indicators)), n_indicators)
    indicator_ranks = (1 + np.arange(len(features)) - first_indicator[features]).astype(ranks.dtype)
    words = np.zeros((n_words, n_rows), np.uint16)
    for indicator, (feature, rank) in enumerate(zip(features, indicator_ranks, strict=True)):
        words[indicator // LANES] |= (ranks[feature] == rank) * np.uint16(1 << indicator % LANES)
    return Indicators(
        bitsets=words.T.copy(),
        first_indicator=np.where(is_low_cardinality, first_indicator, NO_INDICATORS),
        features_per_node=features_per_node,
        stack_depth=min(_MAX_STACK_ELEMENTS // (n_classes * n_words * LANES), n_rows),
    )


@inlined
def is_bitset_faster(indicators: Indicators, node: NodeRows, smaller_child_size: int) -> bool:
    """Return whether the children's indicator counts take less work than per-feature histograms."""
    vector_operations = indicators.bitsets.shape[1] * (smaller_child_size + 2 * node.n_classes)
    return vector_operations <= len(node.rows) * indicators.features_per_node


@inlined
def count_indicators(
    bitsets: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    draw_counts: np.ndarray,
    classes: np.ndarray,
    indicator_counts: np.ndarray,
) -> None:
    """Set `indicator_counts[k, j]` to the total weight of the `rows` of class `k` with bit `j` set.

    bitsets: (all rows, words)
    rows: (node rows,)
    labels, draw_counts: (all rows,), each row's class and weight
    classes: the classes `k` to write, which must include those of `rows`
    indicator_counts: (all classes, words * LANES), output
    """
    stride = indicator_counts.shape[1]
    lane_bits = load_vector(_LANE_BITS, 0, LANES)
    for k in range(len(classes)):
        for begin in range(0, stride, LANES):
            store_vector(
                indicator_counts, classes[k] * stride + begin, broadcast_scalar(np.uint32(0), LANES)
            )
    for i in range(len(rows)):
        row = rows[i]
        weight = broadcast_scalar(draw_counts[row], LANES)
        index = labels[row] * stride
        for word in range(bitsets.shape[1]):
            increment = select_lanes((lane_bits & bitsets[row, word]) == 0, 0, weight)
            store_vector(
                indicator_counts, index, load_vector(indicator_counts, index, LANES) + increment
            )
            index += LANES


@inlined
def subtract_counts(
    parent: np.ndarray, smaller_child: np.ndarray, classes: np.ndarray, is_left_smaller: bool
) -> None:
    """Compute the larger child's indicator counts as `parent - smaller_child`, for `classes`.

    Both arrays have shape (all classes, indicators). On return, `parent` holds the right child's
    counts and `smaller_child` holds the left child's.
    """
    stride = parent.shape[1]
    smaller_output, larger_output = (
        (smaller_child, parent) if is_left_smaller else (parent, smaller_child)
    )
    for k in range(len(classes)):
        for index in range(classes[k] * stride, (classes[k] + 1) * stride, LANES):
            smaller_counts = load_vector(smaller_child, index, LANES)
            store_vector(larger_output, index, load_vector(parent, index, LANES) - smaller_counts)
            store_vector(smaller_output, index, smaller_counts)


@inlined
def extract_histogram(
    node: NodeRows,
    classes: np.ndarray,
    indicator_counts: np.ndarray,
    first_indicator: int,
    n_values: int,
    counts: np.ndarray,
) -> None:
    """Fill `counts[k * n_values + rank]` for the feature whose rank 1 is `first_indicator`.

    Rank 0 has no indicator, so its count is the class's weight minus the other ranks' counts.

    classes: (node classes or more,), the global index of each local class `k`
    indicator_counts: (all classes, indicators)
    counts: (node classes * n_values or more,), output
    """
    for k in range(node.n_classes):
        remaining_weight = signed(node.class_weights[k])
        for rank in range(1, n_values):
            weight = indicator_counts[classes[k], unsigned(first_indicator + rank - 1)]
            counts[unsigned(k * n_values + rank)] = weight
            remaining_weight -= signed(weight)
        counts[unsigned(k * n_values)] = remaining_weight
