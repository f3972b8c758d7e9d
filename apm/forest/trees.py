"""The array representation of a forest, whether built by apm or converted from scikit-learn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apm.native.dtypes import INDEX, compute_offsets
from apm.native.sparse_probabilities import SparseProbabilities

FEATURE, THRESHOLD, LEFT, RIGHT = range(4)


class LeafClasses(NamedTuple):
    """The nonzero class probabilities of consecutive leaves."""

    entry_counts: np.ndarray  # (leaves,): number of classes with nonzero probability
    labels: np.ndarray  # (entries,)
    probabilities: np.ndarray  # (entries,)


class LeafMoments(NamedTuple):
    """The weighted moments of each leaf's training targets."""

    mean: np.ndarray  # (leaves,)
    std: np.ndarray  # (leaves,): the standard deviation; a variance could overflow


class Trees(NamedTuple):
    """A batch of trees, as concatenated arrays of splits and leaves.

    A row of `splits` has the int32 fields `FEATURE`, `THRESHOLD`, `LEFT` and `RIGHT`, 16 bytes in
    all, with the float32 threshold stored as its bits. An input goes right if its value exceeds the
    threshold. A child is the index of a later split, or `~leaf`, relative to its tree. A tree's
    root is its split 0, unless the tree is a single leaf.
    """

    n_splits: np.ndarray  # (trees,)
    splits: np.ndarray  # (splits, 4)
    missing_goes_right: np.ndarray  # (splits,)
    leaf_weight: np.ndarray  # (leaves,): total weight of the leaf's training rows


type _Structure = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
type TreeBatch = tuple[Trees, LeafClasses | LeafMoments]


class Forest[Leaves = SparseProbabilities](NamedTuple):
    """All trees of a forest, with splits and leaves encoded as in `Trees`.

    Tree `t` starts at split `first_split[t]` and, since each tree has one leaf more than it has
    splits, at leaf `first_split[t] + t`.
    """

    first_split: np.ndarray  # (trees + 1,)
    splits: np.ndarray  # (splits, 4)
    missing_goes_right: np.ndarray  # (splits,)
    leaf_weight: np.ndarray  # (leaves,)
    leaves: Leaves  # by default the class probabilities, of shape (leaves, classes)
    n_classes: int = 0  # 0 for regression

    @property
    def n_trees(self) -> int:
        return len(self.first_split) - 1

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_weight)

    @property
    def first_leaf(self) -> np.ndarray:
        """The index of each tree's first leaf, followed by `n_leaves`."""
        return self.first_split + np.arange(self.n_trees + 1, dtype=INDEX)


class RegressionForest(Forest[LeafMoments]):
    """A forest whose leaves hold the moments of a numeric target."""

    __slots__ = ()


def make_classification_forest(batches: Sequence[TreeBatch], n_classes: int) -> Forest:
    structure, (entry_counts, labels, probabilities) = _concatenate_batches(batches)
    leaves = SparseProbabilities.from_entries(compute_offsets(entry_counts), labels, probabilities)
    return Forest(*structure, leaves, n_classes)


def make_regression_forest(batches: Sequence[TreeBatch]) -> RegressionForest:
    structure, moments = _concatenate_batches(batches)
    return RegressionForest(*structure, LeafMoments(*moments))


def _concatenate_batches(batches: Sequence[TreeBatch]) -> tuple[_Structure, list[np.ndarray]]:
    """Return the first four fields of `Forest`, and the concatenated arrays of the leaves."""
    (n_splits, splits, missing_goes_right, leaf_weight), leaf_arrays = (
        [np.concatenate(arrays) for arrays in zip(*records, strict=True)]
        for records in zip(*batches, strict=True)
    )
    return (compute_offsets(n_splits), splits, missing_goes_right, leaf_weight), leaf_arrays
