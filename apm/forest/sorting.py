"""Sorting a node's rows by one feature. A row's *key* is `rank << 32 | index within the node`."""

import numpy as np

from apm.native.compilation import inlined
from apm.native.dtypes import signed, unsigned
from apm.native.simd import WIDTH, broadcast_scalar, load_vector, select_lanes, store_vector

MAX_RADIX = 1 << 12
_MAX_PAIRWISE_SORT_SIZE = 64  # up to this size, branchless all-pairs comparison is faster


@inlined
def fill_keys(rows: np.ndarray, ranks: np.ndarray, keys: np.ndarray) -> tuple[int, int]:
    """Set `keys[i]` to `ranks[rows[i]] << 32 | i`. Return the minimum and maximum rank.

    rows: (node rows,)
    ranks: (all rows,)
    keys: (node rows or more,), output
    """
    min_rank = 1 << 32
    max_rank = 0
    for i in range(len(rows)):
        rank = signed(ranks[rows[i]])
        keys[i] = rank << 32 | i
        min_rank = min(min_rank, rank)
        max_rank = max(max_rank, rank)
    return min_rank, max_rank


@inlined
def get_key_rank(key: int) -> int:
    return key >> 32


@inlined
def get_key_index(key: int) -> np.uint32:
    return np.uint32(key)


@inlined
def sort_keys(
    keys: np.ndarray,
    size: int,
    min_rank: int,
    max_rank: int,
    buffer: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Radix sort the first `size` keys, with a radix on the order of `size`.

    Return True if the result is in `buffer`, and False if it is in `keys`.

    keys, buffer: (size + WIDTH or more,)
    counts: (MAX_RADIX or more,), scratch buffer
    """
    if size <= _MAX_PAIRWISE_SORT_SIZE:
        # Keys are distinct, so a key's sorted index is the number of smaller keys.
        for begin in range(0, size, WIDTH):
            block = load_vector(keys, begin, WIDTH)
            n_smaller = broadcast_scalar(np.uint32(0), WIDTH)
            for j in range(size):
                n_smaller = select_lanes(keys[j] < block, n_smaller + 1, n_smaller)
            store_vector(counts, begin, n_smaller)
        for i in range(size):
            buffer[counts[i]] = keys[i]
        return True

    rank_bits = compute_bit_length(max_rank - min_rank)
    max_digit_bits = min(compute_bit_length(size) + 2, compute_bit_length(MAX_RADIX - 1))
    n_passes = (rank_bits + max_digit_bits - 1) // max_digit_bits
    for pass_index in range(n_passes):
        digit_bits = (rank_bits + n_passes - 1) // n_passes
        shift = pass_index * digit_bits
        mask = (1 << digit_bits) - 1
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(size):
            counts[unsigned((get_key_rank(keys[i]) - min_rank) >> shift & mask)] += 1
        offset = np.uint32(0)
        for digit in range(mask + 1):
            next_offset = offset + counts[digit]
            counts[digit] = offset
            offset = next_offset
        for i in range(size):
            bucket = unsigned((get_key_rank(keys[i]) - min_rank) >> shift & mask)
            buffer[counts[bucket]] = keys[i]
            counts[bucket] += 1
        keys, buffer = buffer, keys
    return n_passes % 2 == 1


@inlined
def compute_bit_length(value: int) -> int:
    """Return `value.bit_length()` for a nonnegative `value`, from its float64 exponent."""
    return max(signed(np.float64(value).view(np.int64) >> 52) - 1022, 0)
