"""The cost of a split: the sum over both children of weight times entropy.

With `t(n) = n log n`, rows of total weight `n` and class weights `n[k]` cost `t(n) - sum t(n[k])`.
Weights are integers and `t` is a fixed-point lookup table, so costs are exact integer sums that do
not depend on the order of evaluation. Throughout this package, `entropy_terms` is that table.
"""

from typing import NamedTuple

import numpy as np

from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned


class NodeRows(NamedTuple):
    """The distinct training rows in a node, sorted by class.

    Class indices are local to the node: every index below `n_classes` occurs in it.
    """

    rows: np.ndarray  # (rows,): indices into the training data
    labels: np.ndarray  # (rows or more,): local class indices
    weights: np.ndarray  # (rows or more,): bootstrap draw counts
    class_weights: np.ndarray  # (n_classes or more,): total weight of each class
    n_classes: int
    total_weight: int
    stack_index: int = -1  # of the node's indicator counts, if they are stored


def make_entropy_table(total_weight: int) -> np.ndarray:
    """Return `t(n) = n log n` in fixed point, for `n` from 0 to `total_weight` inclusive."""
    n = np.arange(total_weight + 1.0)
    terms = n * np.log(np.maximum(n, 1.0))
    return np.rint(terms * (2.0**52 / max(terms[-1], 1.0))).astype(np.int64)


@inlined
def compute_split_cost(node: NodeRows, left_weights: np.ndarray, entropy_terms: np.ndarray) -> int:
    """Return the cost of the split whose left child has weight `left_weights[k]` of class `k`."""
    left_total = class_term_sum = 0
    for k in range(node.n_classes):
        left_total += signed(left_weights[k])
        class_term_sum += sum_entropy_terms(entropy_terms, left_weights[k], node.class_weights[k])
    return sum_entropy_terms(entropy_terms, left_total, node.total_weight) - class_term_sum


@inlined
def sum_entropy_terms(entropy_terms: np.ndarray, left_weight: int, total_weight: int) -> int:
    """Return `t(left_weight) + t(total_weight - left_weight)`."""
    left_term = entropy_terms[unsigned(left_weight)]
    return left_term + entropy_terms[unsigned(total_weight) - unsigned(left_weight)]
