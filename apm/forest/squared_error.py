"""The cost of a regression split: minus the reduction in the node's sum of squared errors.

A row's *residual* is its weight times the difference between its target and the node's mean. If the
left child has the weight `l` of the node's `n`, and the residual sum `s`, the split reduces the
squared error by `n * s^2 / (l * (n - l))`. The *score* of a split is that divided by `n`.

Residuals are 32-bit fixed-point numbers that sum to exactly zero, so sums do not depend on the
order of evaluation. Each node has its own center and scale. So neither an offset in the targets nor
an outlier in another node costs any precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from apm.forest.criterion import NO_SPLIT
from apm.native.compilation import inlined
from apm.native.dtypes import signed
from apm.native.simd import convert_lanes

NO_SCORE = np.float32(-1)  # less than the score of any split
# A node's residuals are scaled so that `sqrt(total weight * squared error)` has this value. By the
# Cauchy-Schwarz inequality, half of it bounds the residual sum of any subset.
RESIDUAL_NORM = 2.0**31
# Targets are scaled to below 2 to this power, the most for which no squared error can overflow.
_TARGET_EXPONENT = 470


class RegressionNode(NamedTuple):
    """The distinct training rows in a node, and the moments of their targets."""

    rows: np.ndarray  # (rows,): indices into the training data
    residuals: np.ndarray  # (rows or more,): int32
    weights: np.ndarray  # (rows or more,): int32 bootstrap draw counts
    total_weight: int
    mean: float
    squared_error: float


def scale_targets(y: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `y * 2**exponent`, which is exact, and `exponent`."""
    exponent = _TARGET_EXPONENT - math.frexp(np.abs(y).max())[1]
    return multiply_by_power_of_two(y, exponent), exponent


def multiply_by_power_of_two(values: np.ndarray, exponent: int) -> np.ndarray:
    """A faster `np.ldexp`. It uses two factors, since `2**exponent` may not be a float."""
    return values * 2.0 ** (exponent // 2) * 2.0 ** (exponent - exponent // 2)


@inlined
def gather_residuals(
    rows: np.ndarray,
    targets: np.ndarray,
    draw_counts: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> RegressionNode:
    """Return the node of `rows`. Its residuals are set only if its squared error is positive.

    targets, draw_counts: (all rows,); `targets` is from `scale_targets`
    residuals, weights: (node rows or more,), output
    """
    # Differences from one of the node's targets keep the one-pass variance well conditioned.
    origin = targets[rows[0]]
    total_weight = 0
    difference_sum = square_sum = 0.0
    for i in range(len(rows)):
        weight = signed(draw_counts[rows[i]])
        difference = targets[rows[i]] - origin
        weights[i] = weight
        total_weight += weight
        difference_sum += weight * difference
        square_sum += weight * difference * difference
    offset = difference_sum / total_weight
    squared_error = max(square_sum - difference_sum * offset, 0.0)
    if squared_error > 0:
        scale = RESIDUAL_NORM / np.sqrt(total_weight * squared_error)
        # Truncating the cumulative sum, not each term, keeps rounding errors from accumulating.
        cumulative_sum = 0.0
        previous_sum = 0
        for i in range(len(rows) - 1):
            cumulative_sum += weights[i] * (targets[rows[i]] - origin - offset)
            truncated_sum = int(cumulative_sum * scale)
            residuals[i] = truncated_sum - previous_sum
            previous_sum = truncated_sum
        residuals[len(rows) - 1] = -previous_sum
    return RegressionNode(rows, residuals, weights, total_weight, origin + offset, squared_error)


@inlined
def compute_scores(left_sums: Any, left_weights: Any, total_weight: int) -> Any:
    """Return the float32 score for each lane of two int32 vectors, or NaN if a child is empty."""
    sums = convert_lanes(left_sums, np.float32)
    right_weights = convert_lanes(total_weight - left_weights, np.float32)
    return sums * sums / (convert_lanes(left_weights, np.float32) * right_weights)


@inlined
def convert_to_cost(score: float, total_weight: int) -> int:
    """Return the cost of a split with `score`. That of `NO_SCORE` or NaN is `NO_SPLIT`."""
    return -int(np.float64(score) * total_weight) if score >= 0 else NO_SPLIT
