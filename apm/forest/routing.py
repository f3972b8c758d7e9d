"""Routing rows to leaves.

A queue of rows descends each tree in lockstep, one level at a time. The steps are branchless and
independent, so the processor pipelines them, which is faster than traversing one row at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from apm.forest.trees import FEATURE, LEFT, THRESHOLD, Forest
from apm.native.arrays import empty
from apm.native.compilation import inlined, kernel
from apm.native.dtypes import INDEX, signed, unsigned

_BLOCK_ELEMENTS = 1 << 20  # elements of X per block; each block reloads every tree into the cache
_LEAVES_PER_CALL = 1 << 23  # bounds the delay before Python handles SIGINT
_QUEUE_SIZE = 128  # rows: enough to fill the pipeline, and few enough to stay in the L1 cache
_STEPS_PER_REFILL = 4  # levels descended before the rows that reached a leaf are replaced
_SPLIT_FIELD_COUNT = 4


class _RowQueue(NamedTuple):
    """The rows that are descending a tree. Each array has shape (_QUEUE_SIZE,)."""

    rows: np.ndarray
    row_offsets: np.ndarray  # index of each row's first element in the flattened block of X
    nodes: np.ndarray  # each row's current node: a split index, or `~leaf`


class Router:
    """A forest, with a check that routing reads only inside each row."""

    def __init__(self, forest: Forest[Any]) -> None:
        self.forest = forest
        self._n_features = forest.splits[:, FEATURE].max(initial=0) + 1

    def find_leaves(self, X: np.ndarray) -> np.ndarray:
        """Return `leaves[tree, row]` for float32 rows."""
        if X.shape[1] < self._n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the forest splits on feature index "
                f"{self._n_features - 1}."
            )
        return route_rows(self.forest, X)


def route_rows(forest: Forest[Any], X: np.ndarray) -> np.ndarray:
    """Return `leaves[tree, row]`, as forest-wide leaf indices, for the float32 matrix `X`."""
    leaves = np.empty((forest.n_trees, len(X)), INDEX)
    forest_arrays = (forest.first_split, forest.splits.ravel(), forest.missing_goes_right)
    rows_per_call = _LEAVES_PER_CALL // len(leaves) + 1
    X_flat = X.ravel()
    for begin in range(0, len(X), rows_per_call):
        end = min(begin + rows_per_call, len(X))
        _route_row_range(*forest_arrays, X_flat, X.shape[1], begin, end, leaves)
    return leaves


def route_through_trees(forest: Forest[Any], X: np.ndarray, begin: int, end: int) -> np.ndarray:
    """Return `route_rows(forest, X)[begin:end]`, without visiting the other trees."""
    return route_rows(forest._replace(first_split=forest.first_split[begin : end + 1]), X) + begin


@kernel
def _route_row_range(
    first_split: np.ndarray,
    splits: np.ndarray,
    missing_goes_right: np.ndarray,
    X_flat: np.ndarray,
    n_features: int,
    first_row: int,
    end_row: int,
    leaves: np.ndarray,
) -> None:
    """Fill `leaves[:, first_row:end_row]`. A row goes right where `X[row, feature] > threshold`.

    first_split: (trees + 1,)
    splits: (splits * 4,), `Forest.splits` flattened
    missing_goes_right: (splits,)
    X_flat: (rows * n_features,), in row-major order
    leaves: (trees, rows), output
    """
    block_size = max(_BLOCK_ELEMENTS // n_features, _QUEUE_SIZE)
    queue = _RowQueue(
        empty(_QUEUE_SIZE, signed), empty(_QUEUE_SIZE, signed), empty(_QUEUE_SIZE, signed)
    )
    for begin in range(first_row, end_row, block_size):
        end = min(begin + block_size, end_row)
        X_block = X_flat[begin * n_features : end * n_features]
        has_missing = _has_missing_values(X_block)
        for tree in range(len(leaves)):
            split_begin = first_split[tree]
            split_end = first_split[tree + 1]
            block_leaves = leaves[tree, begin:end]
            if split_begin == split_end:  # The tree is a single leaf.
                for row in range(len(block_leaves)):
                    block_leaves[row] = split_begin + tree
                continue
            _traverse_tree(
                splits[_SPLIT_FIELD_COUNT * split_begin : _SPLIT_FIELD_COUNT * split_end],
                missing_goes_right[split_begin:split_end],
                has_missing,
                X_block,
                n_features,
                queue,
                split_begin + tree,
                block_leaves,
            )


@inlined
def _has_missing_values(values: np.ndarray) -> bool:
    has_missing = False
    for i in range(len(values)):
        has_missing |= np.isnan(values[i])
    return has_missing


@inlined
def _traverse_tree(
    splits: np.ndarray,
    missing_goes_right: np.ndarray,
    has_missing: bool,
    X_block: np.ndarray,
    n_features: int,
    queue: _RowQueue,
    first_leaf: int,
    leaves: np.ndarray,
) -> None:
    """Set `leaves[row]` to `first_leaf` plus the index of the leaf that the row reaches.

    splits: (tree splits * 4,)
    missing_goes_right: (tree splits,)
    X_block: (block rows * n_features,)
    leaves: (block rows,), output
    """
    rows, row_offsets, nodes = queue
    n_queued = next_row = 0
    while n_queued > 0 or next_row < len(leaves):
        while n_queued < _QUEUE_SIZE and next_row < len(leaves):
            i = unsigned(n_queued)
            rows[i] = next_row
            row_offsets[i] = next_row * n_features
            nodes[i] = 0
            n_queued += 1
            next_row += 1
        for _ in range(_STEPS_PER_REFILL):
            for i in range(n_queued):
                node = nodes[i]
                # All ones at a leaf: the row then evaluates the root and discards the result.
                leaf_mask = node >> 63
                split_offset = (node & ~leaf_mask) * _SPLIT_FIELD_COUNT
                value = X_block[unsigned(row_offsets[i] + splits[unsigned(split_offset + FEATURE)])]
                threshold = np.int32(splits[unsigned(split_offset + THRESHOLD)]).view(np.float32)
                goes_right = value > threshold
                if has_missing:
                    goes_right |= np.isnan(value) & missing_goes_right[unsigned(node & ~leaf_mask)]
                child = splits[unsigned(split_offset + LEFT + goes_right)]
                nodes[i] = (node & leaf_mask) | (child & ~leaf_mask)
        # Compact the queue without a branch. An unfinished row's leaf is overwritten later.
        n_unfinished = unsigned(0)
        for i in range(n_queued):
            row = rows[i]
            node = nodes[i]
            leaves[unsigned(row)] = first_leaf + ~node
            row_offset = row_offsets[i]
            rows[n_unfinished] = row
            row_offsets[n_unfinished] = row_offset
            nodes[n_unfinished] = node
            n_unfinished += unsigned(node >= 0)
        n_queued = signed(n_unfinished)
