"""Construction of one oblivious tree by a Newton step (Friedman, Hastie and Tibshirani, 2000).

With `G` and `H` the sums of its rows' gradients and second derivatives, a leaf's value is
`-G / (H + penalty)`, and it lowers the loss by half of `G ** 2 / (H + penalty)`.
"""

from typing import Any, NamedTuple

import numpy as np

from apm.learners.boosting.bins import MAX_BINS, Bins
from apm.native.arrays import empty, zeros
from apm.native.compilation import inlined, kernel
from apm.native.dtypes import unsigned
from apm.native.simd import broadcast_scalar, extract_lane, load_vector, store_vector

DEPTH = 6
# The number of features per pass over the rows. Their updates are independent, so they overlap,
# whereas consecutive updates of one bin must wait for each other.
FEATURE_BATCH_SIZE = 4
# In pairs of sums. The padding keeps a batch's histograms from competing for the same cache sets.
_HISTOGRAM_SIZE = 2 ** (DEPTH - 1) * MAX_BINS + 104


class SplitCandidates(NamedTuple):
    """The output and the features that each level of a tree evaluates."""

    output: np.ndarray  # (depth,): the output whose derivatives score the split
    features: np.ndarray  # (depth, candidates)


@kernel
def grow_tree(
    bins: Bins,
    derivatives: np.ndarray,
    candidates: SplitCandidates,
    penalty: float,
    learning_rate: float,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Write one tree to `feature`, `threshold` and `value`, and add its leaf values to `outputs`.

    A leaf's value is `-learning_rate * G / (H + penalty)`. Shapes: `derivatives` (outputs, rows, 2)
    with the gradient and the second derivative, `feature` and `threshold` (depth,), `value`
    (outputs, 2 ** depth), `outputs` (outputs, rows).
    """
    row_count = bins.codes.shape[1]
    leaf_count = value.shape[1]
    leaves = zeros(row_count, np.uint8)
    histograms = empty(2 * FEATURE_BATCH_SIZE * _HISTOGRAM_SIZE, np.float32)
    gains = empty(MAX_BINS, np.float32)
    for level in range(DEPTH):
        level_derivatives = derivatives[candidates.output[level]]
        features = candidates.features[level]
        best_gain = -np.inf
        best_feature = 0
        best_bin = MAX_BINS - 1
        for first_index in range(0, len(features), FEATURE_BATCH_SIZE):
            batch = features[first_index : first_index + FEATURE_BATCH_SIZE]
            stride = _fill_histograms(
                bins, batch, leaves, 1 << level, level_derivatives, histograms
            )
            for slot in range(len(batch)):
                bin_count = bins.n_bins[batch[slot]]
                histogram = histograms[2 * slot * _HISTOGRAM_SIZE :]
                _compute_split_gains(
                    histogram, stride, bin_count, 1 << level, np.float32(penalty), gains
                )
                for b in range(bin_count - 1):
                    if gains[b] > best_gain:
                        best_gain = gains[b]
                        best_feature = batch[slot]
                        best_bin = b
        best_threshold = bins.edges[best_feature, best_bin]
        feature[level] = best_feature
        threshold[level] = best_threshold
        codes = bins.codes[best_feature]
        for row in range(row_count):
            leaves[row] |= np.uint8(codes[row] > np.uint8(best_bin)) << level

    for output in range(len(value)):
        for offset in range(2 * leaf_count):
            histograms[offset] = 0
        for row in range(row_count):
            _add_pair(histograms, leaves[row], load_vector(derivatives[output], 2 * row, 2))
        for leaf in range(leaf_count):
            numerator = -learning_rate * histograms[2 * leaf]
            value[output, leaf] = numerator / (histograms[2 * leaf + 1] + penalty)
        for row in range(row_count):
            outputs[output, row] += value[output, leaves[row]]


@inlined
def _fill_histograms(
    bins: Bins,
    features: np.ndarray,
    leaves: np.ndarray,
    leaf_count: int,
    derivatives: np.ndarray,
    histograms: np.ndarray,
) -> int:
    """Sum `derivatives`, of shape (rows, 2), by leaf and bin, for one batch of `features`.

    The pair of a bin is at `slot * _HISTOGRAM_SIZE + leaf * stride + bin` in `histograms`, where
    `slot` is the index into `features`. Return `stride`. `leaves` has shape (rows,).
    """
    last_slot = len(features) - 1  # An incomplete batch repeats its last feature.
    stride = 0
    for feature in features:
        stride = max(stride, bins.n_bins[feature])
    for slot in range(FEATURE_BATCH_SIZE):
        for offset in range(2 * stride * leaf_count):
            histograms[unsigned(2 * slot * _HISTOGRAM_SIZE + offset)] = 0
    codes_0 = bins.codes[features[0]]
    codes_1 = bins.codes[features[min(1, last_slot)]]
    codes_2 = bins.codes[features[min(2, last_slot)]]
    codes_3 = bins.codes[features[last_slot]]
    for row in range(len(leaves)):
        # All loads precede the stores, which the compiler must assume to overwrite them.
        pair = load_vector(derivatives, 2 * row, 2)
        start = leaves[row] * stride
        row_codes = (codes_0[row], codes_1[row], codes_2[row], codes_3[row])
        for slot in range(FEATURE_BATCH_SIZE):
            _add_pair(histograms, slot * _HISTOGRAM_SIZE + start + row_codes[slot], pair)
    return stride


@inlined
def _add_pair(histogram: np.ndarray, index: int, pair: Any) -> None:
    store_vector(histogram, 2 * index, load_vector(histogram, 2 * index, 2) + pair)


@inlined
def _compute_split_gains(
    histogram: np.ndarray,
    stride: int,
    bin_count: int,
    leaf_count: int,
    penalty: np.float32,
    gains: np.ndarray,
) -> None:
    """Write to `gains[b]` the sum of `G ** 2 / (H + penalty)` over the leaves after a split at `b`.

    `histogram` is overwritten with its cumulative sums over the bins.
    """
    for b in range(bin_count):
        gains[b] = 0
    for leaf_offset in range(0, 2 * stride * leaf_count, 2 * stride):
        cumulative_sums = broadcast_scalar(np.float32(0), 2)
        for offset in range(leaf_offset, leaf_offset + 2 * bin_count, 2):
            cumulative_sums += load_vector(histogram, offset, 2)
            store_vector(histogram, offset, cumulative_sums)
        total_g = extract_lane(cumulative_sums, 0)
        total_h = extract_lane(cumulative_sums, 1)
        for b in range(bin_count):
            left_g = histogram[unsigned(leaf_offset + 2 * b)]
            left_h = histogram[unsigned(leaf_offset + 2 * b + 1)]
            left_gain = left_g * left_g / (left_h + penalty)
            right_gain = (total_g - left_g) * (total_g - left_g) / (total_h - left_h + penalty)
            gains[b] += left_gain + right_gain
