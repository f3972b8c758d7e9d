"""Exact nearest-neighbor search over numeric and categorical columns with missing values.

scikit-learn's fast searches accept neither missing values nor categories, and break ties
arbitrarily. This is a k-d tree whose leaves are large enough to be scanned with SIMD instructions.

A point has the standardized numeric columns first, and then the categorical columns.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from apm.native.arrays import empty
from apm.native.compilation import inlined, kernel

MAX_LEAF_ROWS = 256
SIMD_BLOCK_ROWS = 32
# The squared distance between unequal categories: the mean of that between standardized numbers.
MISMATCH_DISTANCE = np.float32(2)
# A candidate is one int64. Its high bits are those of the float32 squared distance, which sort as
# the distance does, and its low bits are the row index. So the smallest candidates are the nearest
# rows, and ties go to the lowest row index.
ROW_INDEX_BITS = 32
NO_CANDIDATE = np.iinfo(np.int64).max


class NeighborIndex:
    """An index of the rows of `X`, by a distance that is invariant to the columns' units.

    A numeric column adds its squared difference in standard deviations, with missing values imputed
    by the mean. A categorical column adds `MISMATCH_DISTANCE` unless the two codes are equal.
    """

    def __init__(self, X: np.ndarray, categorical_columns: Iterable[int]) -> None:
        categorical_indices = np.fromiter(categorical_columns, dtype=np.intp)
        # A constant column adds the same distance for every row, and its standard deviation is 0.
        varying_indices = np.flatnonzero(np.fmax.reduce(X) > np.fmin.reduce(X))
        numeric_indices = np.setdiff1d(varying_indices, categorical_indices)
        self._columns = np.concatenate([numeric_indices, categorical_indices])
        self._numeric_count = len(numeric_indices)
        values = X[:, numeric_indices].astype(np.float64)
        self._mean = np.nanmean(values, axis=0)
        self._scale = 1 / np.nanstd(values, axis=0)
        self._root = _build_tree(self._make_points(X), np.arange(len(X)), self._numeric_count)
        self._row_count = len(X)

    def find_nearest(self, X: np.ndarray, n_neighbors: int) -> np.ndarray:
        """Return `indices[query, rank]`, nearest first, of at most `n_neighbors` indexed rows."""
        if n_neighbors < 1:
            raise ValueError(f"n_neighbors must be at least 1; got {n_neighbors}.")
        max_column = self._columns.max(initial=-1)
        if max_column >= X.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the neighbor index uses column {max_column}."
            )
        queries = self._make_points(X)
        candidates = np.full((len(queries), min(n_neighbors, self._row_count)), NO_CANDIDATE)
        query_indices = np.arange(len(queries))
        # The leaf that contains a query is scanned first: its candidates prune most other leaves.
        self._scan_containing_leaves(self._root, queries, query_indices, candidates)
        self._scan_other_leaves(self._root, queries, query_indices[:0], query_indices, candidates)
        return candidates & (2**ROW_INDEX_BITS - 1)

    def _make_points(self, X: np.ndarray) -> np.ndarray:
        points = np.empty((len(X), len(self._columns)), dtype=np.float32)
        _standardize_columns(X, self._columns, self._mean, self._scale, points)
        return points

    def _scan_containing_leaves(
        self, node: Subtree, queries: np.ndarray, query_indices: np.ndarray, candidates: np.ndarray
    ) -> None:
        if isinstance(node, Leaf):
            _scan_leaf(
                node.values, node.rows, self._numeric_count, queries, query_indices, candidates
            )
            return
        partitions = node.partition_queries(queries, query_indices)
        for child, child_indices in zip(node.children, partitions, strict=True):
            if len(child_indices):
                self._scan_containing_leaves(child, queries, child_indices, candidates)

    def _scan_other_leaves(
        self,
        node: Subtree,
        queries: np.ndarray,
        outside_indices: np.ndarray,
        inside_indices: np.ndarray,
        candidates: np.ndarray,
    ) -> None:
        """Scan each leaf below `node` for the queries that it does not contain.

        `inside_indices` are the queries that a leaf below `node` contains, and `outside_indices`
        are the other queries that have not been pruned.
        """
        remaining_count = _prune_queries(
            node.low, node.high, self._numeric_count, queries, outside_indices, candidates
        )
        outside_indices = outside_indices[:remaining_count]
        if isinstance(node, Leaf):
            _scan_leaf(
                node.values, node.rows, self._numeric_count, queries, outside_indices, candidates
            )
        elif len(outside_indices) or len(inside_indices):
            partitions = node.partition_queries(queries, inside_indices)
            for child, child_indices, sibling_indices in zip(
                node.children, partitions, partitions[::-1], strict=True
            ):
                outside_child = np.concatenate([outside_indices, sibling_indices])
                self._scan_other_leaves(child, queries, outside_child, child_indices, candidates)


@dataclass
class Leaf:
    low: np.ndarray  # `low` and `high` are the corners of the bounding box.
    high: np.ndarray
    rows: np.ndarray
    values: np.ndarray  # shape (columns, rows)


@dataclass
class Branch:
    low: np.ndarray
    high: np.ndarray
    column: int
    threshold: float
    children: tuple[Subtree, Subtree]

    def partition_queries(
        self, queries: np.ndarray, query_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        goes_left = queries[query_indices, self.column] < self.threshold
        return query_indices[goes_left], query_indices[~goes_left]


Subtree = Leaf | Branch


def _build_tree(points: np.ndarray, rows: np.ndarray, numeric_count: int) -> Subtree:
    values = points[rows]
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    if len(rows) <= MAX_LEAF_ROWS or not values.size:
        # Pad to whole SIMD blocks: a loop's scalar remainder would take longer than the rest.
        padding = (0, -len(rows) % SIMD_BLOCK_ROWS)
        values = np.ascontiguousarray(np.pad(values.T, [(0, 0), padding]))
        return Leaf(low, high, np.pad(rows, padding, constant_values=NO_CANDIDATE), values)
    ranges = np.nan_to_num(high - low)
    ranges[numeric_count:] = ranges[numeric_count:] > 0  # Category codes are only equal or unequal.
    column = int(ranges.argmax())
    median_index = len(rows) // 2
    order = np.argpartition(values[:, column], median_index)
    threshold = values[order[median_index], column]
    del values  # Otherwise every level of the recursion would hold a copy.
    left = _build_tree(points, rows[order[:median_index]], numeric_count)
    right = _build_tree(points, rows[order[median_index:]], numeric_count)
    return Branch(low, high, column, threshold, (left, right))


@kernel
def _standardize_columns(
    X: np.ndarray, columns: np.ndarray, mean: np.ndarray, scale: np.ndarray, points: np.ndarray
) -> None:
    """Write `points[row, i] = (X[row, columns[i]] - mean[i]) * scale[i]`, or 0 if that is NaN.

    The categorical columns, with `i >= len(mean)`, are copied unchanged.

    Shapes: `X` (rows, input columns); `columns` (columns,); `mean` and `scale` (numeric columns,);
    `points` (rows, columns).
    """
    for row in range(len(X)):
        for index in range(len(mean)):
            value = (X[row, columns[index]] - mean[index]) * scale[index]
            points[row, index] = 0 if np.isnan(value) else value
        for index in range(len(mean), len(columns)):
            points[row, index] = X[row, columns[index]]


@kernel
def _prune_queries(
    low: np.ndarray,
    high: np.ndarray,
    numeric_count: int,
    queries: np.ndarray,
    query_indices: np.ndarray,
    candidates: np.ndarray,
) -> int:
    """Compact `query_indices` to the queries that can have a neighbor in a box. Return their count.

    A query remains if its squared distance to the box is at most that of its last candidate. A
    numeric column adds `(value - clip(value, low, high))**2` to the distance, and a categorical
    column adds `MISMATCH_DISTANCE` unless `low <= value <= high`.

    Shapes: `low` and `high` (columns,); `queries` (queries, columns); `query_indices` (selected
    queries,); `candidates` (queries, neighbors).
    """
    remaining_count = 0
    for query in query_indices:
        # The order and precision of the sum are those of `_compute_distances`, so that rounding
        # never prunes a true neighbor.
        lower_bound = np.float32(0)
        for column in range(len(low)):
            value = queries[query, column]
            if column >= numeric_count:
                lower_bound += (
                    np.float32(0) if low[column] <= value <= high[column] else MISMATCH_DISTANCE
                )
            else:
                difference = value - min(max(value, low[column]), high[column])
                lower_bound += difference * difference
        query_indices[remaining_count] = query
        max_distance_bits = candidates[query, -1] >> ROW_INDEX_BITS
        remaining_count += np.float32(lower_bound).view(np.int32) <= max_distance_bits
    return remaining_count


@kernel
def _scan_leaf(
    values: np.ndarray,
    rows: np.ndarray,
    numeric_count: int,
    queries: np.ndarray,
    query_indices: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Merge a leaf's rows into the sorted `candidates[query]` of each query in `query_indices`.

    A row's candidate is `bits(squared distance) << ROW_INDEX_BITS | row index`.

    Shapes: `values` (columns, leaf rows); `rows` (leaf rows,); `queries` (queries, columns);
    `query_indices` (selected queries,); `candidates` (queries, neighbors).
    """
    row_count = len(rows)
    distances = empty(row_count, np.float32)
    distance_bits = distances.view(np.int32)
    for query in query_indices:
        _compute_distances(values, numeric_count, queries[query], distances)
        # A few branch-free passes, each for the next smallest candidate, are faster than one pass
        # with branch mispredictions.
        last_inserted = -1
        for _ in range(candidates.shape[1]):
            smallest = NO_CANDIDATE
            for row in range(row_count):
                candidate = np.int64(distance_bits[row]) << ROW_INDEX_BITS | rows[row]
                smallest = min(smallest, candidate if candidate > last_inserted else NO_CANDIDATE)
            if smallest >= candidates[query, -1]:
                break
            last_inserted = smallest
            for rank in range(candidates.shape[1]):
                current = candidates[query, rank]
                candidates[query, rank] = min(current, smallest)
                smallest = max(current, smallest)


@inlined
def _compute_distances(
    values: np.ndarray, numeric_count: int, query: np.ndarray, distances: np.ndarray
) -> None:
    """Write the squared distance from `query` to each row of a leaf into `distances`.

    It is the sum of `(values[column, row] - query[column])**2` over the numeric columns, plus
    `MISMATCH_DISTANCE` for each categorical column in which the two differ.

    Shapes: `values` (columns, leaf rows); `query` (columns,); `distances` (leaf rows,).
    """
    row_count = len(distances)
    for row in range(row_count):
        distances[row] = 0
    # Four columns per pass, since loading and storing the sums costs as much as the arithmetic.
    unrolled_count = numeric_count - numeric_count % 4
    for column in range(0, unrolled_count, 4):
        query_values = query[column], query[column + 1], query[column + 2], query[column + 3]
        for row in range(row_count):
            total = distances[row]
            for offset in range(4):
                difference = values[np.uintp(column + offset), row] - query_values[offset]
                total += difference * difference
            distances[row] = total
    for column in range(unrolled_count, numeric_count):
        value = query[column]
        for row in range(row_count):
            difference = values[column, row] - value
            distances[row] += difference * difference
    for column in range(numeric_count, len(query)):
        value = query[column]
        for row in range(row_count):
            distances[row] += np.float32(0) if values[column, row] == value else MISMATCH_DISTANCE
