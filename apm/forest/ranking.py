"""Rank-encoding each feature once, so that the tree builder compares only small integers."""

from typing import NamedTuple

import numpy as np

from apm.native.compilation import kernel
from apm.utils.threads import map_in_threads

_ELEMENTS_PER_TASK = 1 << 16


class RankedColumns(NamedTuple):
    """A rank-encoded matrix: `values[feature, ranks[feature, row]]` is `X[row, feature]`.

    A missing value is encoded as negative infinity.
    """

    ranks: np.ndarray  # (features, rows)
    values: np.ndarray  # (features, rows): sorted distinct values; the first `n_values` are valid
    n_values: np.ndarray  # (features,): number of distinct values


def rank_columns(X: np.ndarray, n_jobs: int | None = None) -> RankedColumns:
    """Rank-encode the float32 matrix `X`, of shape (rows, features)."""
    n_rows, n_features = X.shape
    columns = RankedColumns(
        np.empty((n_features, n_rows), np.uint32),
        np.empty((n_features, n_rows), np.float32),
        np.empty(n_features, np.int64),
    )

    def rank_chunk(features: slice) -> None:
        # One sort of packed (value, row) keys is several times faster than an argsort.
        keys = np.empty(columns.ranks[features].shape, np.int64)
        _fill_sort_keys(X, features.start, keys)
        keys.sort(axis=1)
        _assign_ranks(keys, *(array[features] for array in columns))

    chunk_size = max(1, _ELEMENTS_PER_TASK // n_rows)
    chunks = [slice(begin, begin + chunk_size) for begin in range(0, n_features, chunk_size)]
    list(map_in_threads(rank_chunk, chunks, n_jobs))
    if columns.n_values.max() <= 256:  # With 8-bit ranks, more of the matrix fits in the cache.
        return columns._replace(ranks=columns.ranks.astype(np.uint8))
    return columns


@kernel
def _fill_sort_keys(X: np.ndarray, first_feature: int, keys: np.ndarray) -> None:
    """Set `keys[j, row]` to `ordered_bits(X[row, first_feature + j]) << 32 | row`.

    `ordered_bits` flips the low 31 bits of a negative float32, so that the integers sort as the
    floats do.

    X: (rows, features)
    keys: (chunk features, rows), output
    """
    for feature in range(first_feature, first_feature + len(keys)):
        for row in range(len(X)):
            value = X[row, feature]
            # Adding zero converts -0.0 to 0.0.
            bits = np.float32(-np.inf if np.isnan(value) else value + 0.0).view(np.int32)
            ordered_bits = np.int64(bits ^ ((bits >> 31) & 0x7FFFFFFF))
            keys[feature - first_feature, row] = ordered_bits << 32 | row


@kernel
def _assign_ranks(
    keys: np.ndarray, ranks: np.ndarray, values: np.ndarray, n_values: np.ndarray
) -> None:
    """Decode sorted keys into the arrays of `RankedColumns`. Equal values get equal ranks.

    keys: (chunk features, rows), from `_fill_sort_keys` and sorted along axis 1
    ranks, values: (chunk features, rows), output
    n_values: (chunk features,), output
    """
    for feature in range(len(keys)):
        rank = -1
        previous_bits = 1 << 32
        for key in keys[feature]:
            bits = key >> 32
            rank += bits != previous_bits
            previous_bits = bits
            ranks[feature, key & 0xFFFFFFFF] = rank
            values[feature, rank] = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)
        n_values[feature] = rank + 1
