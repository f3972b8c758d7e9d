"""Paths between nodes and their roots. Node indices cover all leaves first, then all splits."""

from functools import cached_property

import numpy as np
from scipy import sparse

from apm.forest.trees import FEATURE, LEFT, RIGHT, THRESHOLD, Forest
from apm.native.dtypes import INDEX
from apm.native.sparse_probabilities import SparseProbabilities

NO_NODE = -1


class NodePaths:
    """Queries that follow a forest's parent links, which are computed on first use."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest

    def append_ancestors(self, leaves: np.ndarray) -> np.ndarray:
        """Append the ancestors of `leaves[tree, row]` along axis 0, padded with `NO_NODE`."""
        levels = [leaves]
        parents = self._parents[leaves]
        while (parents != NO_NODE).any():
            levels.append(parents)
            parents = self._parents[parents]
        return np.vstack([nodes[(nodes != NO_NODE).any(axis=1)] for nodes in levels])

    def get_path_conditions(self, node: int) -> list[tuple[int, float, bool, bool]]:
        """Return the split conditions on the path from the root to `node`.

        Each is (feature, threshold, whether the path goes right, whether missing values follow it).
        """
        path = []
        while (parent := self._parents[node]) != NO_NODE:
            split = parent - self.forest.n_leaves
            goes_right = bool(self._children[split, 1] == node)
            feature, threshold_bits = self.forest.splits[split, [FEATURE, THRESHOLD]]
            threshold = float(threshold_bits.view(np.float32))
            includes_missing = bool(self.forest.missing_goes_right[split]) == goes_right
            path.append((int(feature), threshold, goes_right, includes_missing))
            node = parent
        return path[::-1]

    def find_tree_index(self, node: int) -> int:
        """Return the index of the tree that contains `node`."""
        forest = self.forest
        if node < forest.n_leaves:
            return int(np.searchsorted(forest.first_leaf, node, side="right")) - 1
        return int(np.searchsorted(forest.first_split, node - forest.n_leaves, side="right")) - 1

    def compute_node_probabilities(self) -> SparseProbabilities:
        """Return each node's class probabilities, from the training weights of its leaves."""
        forest = self.forest
        leaves = forest.leaves
        shape = (len(self._parents) - 1, forest.n_classes)
        entry_leaves = np.repeat(np.arange(forest.n_leaves, dtype=INDEX), np.diff(leaves.start))
        weights = leaves.probability[leaves.pair] * forest.leaf_weight[entry_leaves]
        level_counts = sparse.csr_array((weights, (entry_leaves, leaves.label[leaves.pair])), shape)
        counts = level_counts
        while level_counts.nnz:  # Each iteration propagates the leaves' weights one level up.
            entries = level_counts.tocoo()
            parents = self._parents[entries.row]
            has_parent = parents != NO_NODE
            coordinates = (parents[has_parent], entries.col[has_parent])
            level_counts = sparse.csr_array((entries.data[has_parent], coordinates), shape)
            counts = counts + level_counts
        probabilities = counts.data / np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        return SparseProbabilities.from_entries(
            counts.indptr.astype(INDEX), counts.indices.astype(INDEX), probabilities
        )

    @cached_property
    def _children(self) -> np.ndarray:
        """The node indices of each split's left and right child, with shape (splits, 2)."""
        forest = self.forest
        trees = np.repeat(np.arange(forest.n_trees), np.diff(forest.first_split))[:, None]
        children = forest.splits[:, [LEFT, RIGHT]]
        split_nodes = forest.n_leaves + forest.first_split[trees] + children
        return np.where(children < 0, forest.first_leaf[trees] + ~children, split_nodes)

    @cached_property
    def _parents(self) -> np.ndarray:
        """Each node's parent, plus a sentinel so that `_parents[NO_NODE] == NO_NODE`."""
        n_leaves = self.forest.n_leaves
        n_splits = len(self.forest.splits)
        parents = np.full(n_leaves + n_splits + 1, NO_NODE, INDEX)
        parents[self._children] = n_leaves + np.arange(n_splits)[:, None]
        return parents
