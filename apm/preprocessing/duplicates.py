"""Detection of duplicate rows, from the features alone. docs/library.md states the rule.

A duplicate, as from a join, oversampling or repeated snapshots, must not be validated against an
equal row. Rows that collide by chance, as among a few binary columns, are independent.
"""

import numpy as np

from apm.native.arrays import empty, zeros
from apm.native.compilation import allocating, inlined, kernel
from apm.native.dtypes import signed, unsigned

DUPLICATES_CHOICES = ("auto", "group", "independent")

# By this factor, the number of repeated rows must exceed the number that chance explains.
_MIN_EXCESS_FACTOR = 2.0
# A row that occurs this often, as a fraction of the number of distinct rows, is a common value.
_COMMON_ROW_FRACTION = 0.5

# Uniform draws for the estimate of the collision probability, whose standard error is about 0.02.
_PROBE_DRAWS = np.random.default_rng(0).random((512, 3))
_EMPTY_SLOT = -1


def find_duplicate_groups(X: np.ndarray, *, group_all: bool = False) -> np.ndarray | None:
    """Return, for each float32 row, the index of the first row in its duplicate group.

    Return None if there are no duplicates. With `group_all`, all equal rows are duplicates.
    """
    X = np.ascontiguousarray(X)
    first_indices = np.empty(len(X), np.intp)
    slots = np.full(2 << len(X).bit_length(), _EMPTY_SLOT, np.int32)
    distinct_count = _insert_rows(X, slots, first_indices)
    if distinct_count == len(X):
        return None
    if group_all:
        return first_indices

    counts = np.bincount(first_indices)[first_indices]
    is_repeated = (counts > 1) & (counts < _COMMON_ROW_FRACTION * distinct_count)
    repeated_indices = np.flatnonzero(is_repeated)
    if len(repeated_indices) == 0:
        return None
    probability = _estimate_collision_probability(X, slots, repeated_indices, _PROBE_DRAWS)
    chance_count = probability * len(X) + 1  # With the 1, a single equal pair is not evidence.
    if len(repeated_indices) <= _MIN_EXCESS_FACTOR * chance_count:
        return None
    return np.where(is_repeated, first_indices, np.arange(len(X)))


def count_duplicates(first_indices: np.ndarray) -> int:
    """Return the number of rows that duplicate an earlier row."""
    return int(np.count_nonzero(first_indices != np.arange(len(first_indices))))


@kernel
def _insert_rows(X: np.ndarray, slots: np.ndarray, first_indices: np.ndarray) -> int:
    """Insert the row indices of `X` into the hash table `slots`, whose length is a power of two.

    Write the index of the first equal row to `first_indices[row]`. Return the distinct rows' count.
    """
    # Hashing in a separate pass lets the processor overlap the cache misses of the second.
    for row in range(len(X)):
        first_indices[row] = _hash_row(X[row])
    distinct_count = 0
    for row in range(len(X)):
        slot = _find_slot(X, slots, X[row], first_indices[row])
        if slots[slot] == _EMPTY_SLOT:
            slots[slot] = row
            distinct_count += 1
        first_indices[row] = slots[slot]
    return distinct_count


@kernel
def _estimate_collision_probability(
    X: np.ndarray, slots: np.ndarray, repeated_indices: np.ndarray, draws: np.ndarray
) -> float:
    """Return how often a repeated row still occurs in `X` after one of its values is changed.

    Each row of `draws`, of shape (probes, 3), picks a repeated row, a donor row, and one of the
    columns in which they differ. The donor supplies that column's value, or its one-hot block.
    """
    column_count = X.shape[1]
    block_starts = _find_one_hot_blocks(X, repeated_indices, draws)
    probe = empty(column_count, np.float32)
    differing_columns = empty(column_count, signed)
    probe_count = 0
    hit_count = 0
    for draw in range(len(draws)):
        row = X[repeated_indices[int(draws[draw, 0] * len(repeated_indices))]]
        donor = X[int(draws[draw, 1] * len(X))]
        differing_count = 0
        for column in range(column_count):
            differing_columns[unsigned(differing_count)] = column
            differing_count += _get_bits(row[column]) != _get_bits(donor[column])
        if differing_count == 0:
            continue
        changed_block = block_starts[differing_columns[int(draws[draw, 2] * differing_count)]]
        for column in range(column_count):
            probe[column] = donor[column] if block_starts[column] == changed_block else row[column]
        probe_count += 1
        hit_count += slots[_find_slot(X, slots, probe, _hash_row(probe))] != _EMPTY_SLOT
    return hit_count / max(probe_count, 1)


@allocating
def _find_one_hot_blocks(
    X: np.ndarray, repeated_indices: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Return, for each column, the index of the first column of its block.

    A block is a run of adjacent 0/1 columns in which no probed row has two 1s, or else one column.
    """
    column_count = X.shape[1]
    # The least start that a block can have if it includes this column. Above the column's own
    # index, it marks a column that is not 0/1.
    min_starts = zeros(column_count, signed)
    for draw in range(len(draws)):
        repeated_index = repeated_indices[int(draws[draw, 0] * len(repeated_indices))]
        for row_index in (repeated_index, int(draws[draw, 1] * len(X))):
            after_previous_one = 0
            for column in range(column_count):
                value = X[row_index, column]
                min_start = after_previous_one if value == 1 else column + 1
                min_starts[column] = max(min_starts[column], min_start * (value != 0))
                after_previous_one = column + 1 if value == 1 else after_previous_one

    block_starts = zeros(column_count, signed)
    for column in range(1, column_count):
        start = block_starts[column - 1]
        extends_block = min_starts[column] <= start and min_starts[column - 1] < column
        block_starts[column] = start if extends_block else column
    return block_starts


@inlined
def _find_slot(X: np.ndarray, slots: np.ndarray, row: np.ndarray, row_hash: int) -> int:
    """Return the slot that holds an equal row of `X`, or else an empty slot, by linear probing."""
    slot_mask = len(slots) - 1
    slot = row_hash & slot_mask
    while slots[slot] != _EMPTY_SLOT and not _are_rows_equal(X[slots[slot]], row):
        slot = (slot + 1) & slot_mask
    return slot


@inlined
def _hash_row(row: np.ndarray) -> int:
    """Sum MurmurHash3's finalizer over the values, which vectorizes as a chained hash would not."""
    row_hash = np.uint32(0)
    for column in range(len(row)):
        bits = np.uint32(_get_bits(row[column]) + np.uint32(column * 0x632BE5AB))
        bits = np.uint32((bits ^ (bits >> 16)) * 0x85EBCA6B)
        bits = np.uint32((bits ^ (bits >> 13)) * 0xC2B2AE35)
        row_hash = np.uint32(row_hash + (bits ^ (bits >> 16)))
    return signed(row_hash)


@inlined
def _are_rows_equal(first_row: np.ndarray, second_row: np.ndarray) -> bool:
    for column in range(len(first_row)):
        if _get_bits(first_row[column]) != _get_bits(second_row[column]):
            return False
    return True


@inlined
def _get_bits(value: np.float32) -> np.uint32:
    """Return the bits of `value`, with one pattern for all NaNs and one for 0.0 and -0.0."""
    canonical = np.float32(-np.inf) if np.isnan(value) else value + np.float32(0)
    return np.float32(canonical).view(np.uint32)
