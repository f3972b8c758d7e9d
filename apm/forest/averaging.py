"""Predictions of a regression forest: averages of the means of the leaves that a row reaches."""

import numpy as np

from apm.forest.routing import route_through_trees
from apm.forest.trees import Forest, LeafMoments
from apm.native.compilation import kernel
from apm.native.dtypes import unsigned


def average_leaves(forest: Forest[LeafMoments], leaves: np.ndarray) -> np.ndarray:
    """Return the forest's prediction for the rows that reach `leaves[tree, row]`."""
    predictions = np.zeros(leaves.shape[1])
    _average_leaves(forest.leaves.mean, leaves, predictions)
    return predictions


def predict_out_of_bag(
    forest: Forest[LeafMoments], X: np.ndarray, in_bag: np.ndarray
) -> np.ndarray:
    """Return each row's mean prediction over the trees that did not draw it, or NaN if all did.

    X: (rows, features), float32, the training rows
    in_bag: (trees, rows)
    """
    means = np.zeros(len(X))
    tree_counts = np.zeros(len(X))
    for tree, is_in_bag in enumerate(in_bag):
        rows = np.flatnonzero(~is_in_bag)
        leaves = route_through_trees(forest, X.take(rows, axis=0), tree, tree + 1)[0]
        _update_running_means(forest.leaves.mean, leaves, rows, tree_counts, means)
    return np.where(tree_counts > 0, means, np.nan)


@kernel
def _average_leaves(means: np.ndarray, leaves: np.ndarray, predictions: np.ndarray) -> None:
    """Set `predictions[row]` to the mean of `means[leaves[:, row]]`.

    It sums differences from the first tree, so an offset in the targets adds no rounding error.

    means: (leaves,)
    leaves: (trees, rows)
    predictions: (rows,), output, initialized to zero
    """
    for tree in range(1, len(leaves)):
        for row in range(len(predictions)):
            predictions[row] += means[unsigned(leaves[tree, row])] - means[unsigned(leaves[0, row])]
    for row in range(len(predictions)):
        predictions[row] = means[unsigned(leaves[0, row])] + predictions[row] / len(leaves)


@kernel
def _update_running_means(
    leaf_means: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
) -> None:
    """Add `leaf_means[leaves[i]]` to the `counts[rows[i]]` values averaged in `means[rows[i]]`."""
    for i in range(len(rows)):
        row = unsigned(rows[i])
        counts[row] += 1
        means[row] += (leaf_means[unsigned(leaves[i])] - means[row]) / counts[row]
