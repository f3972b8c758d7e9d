"""The order book: each row's participants, grouped by their share for each class.

Participants with the same share for a class make the same bet, so a price depends only on the sum
of their budgets. A hundred leaves typically make ten to forty such *bids*. Beliefs are constant,
so one book serves every epoch of every market on the same rows. docs/design.md has an example.
"""

from typing import NamedTuple

import numpy as np

from apm.market.participants import ABSENT, Participation
from apm.native.arrays import empty
from apm.native.compilation import inlined, kernel
from apm.native.dtypes import INDEX, compute_offsets, signed, unsigned
from apm.native.simd import WIDTH, prefetch_element
from apm.native.sparse_probabilities import SparseProbabilities

# The bids of one row on one class: the half-open range from `begin` to `end`.
SEGMENT = np.dtype([("label", INDEX), ("begin", INDEX), ("end", INDEX)], align=True)
MAX_ENTRIES_PER_BOOK = 1 << 22  # The target size of a book. An entry takes 8 to 28 bytes.
_BLOCK_ROW_COUNT = 1024  # rows per call of `_copy_entries`
_UNROLL_FACTOR = 2  # of the loop over a belief's nonzero shares; few leaves have more
_SAMPLE_ROW_COUNT = 256


class Book(NamedTuple):
    """For each row: its bids, their segments by class, and each participant's entries in them.

    Row `r` has the segments `first_segment[r]:first_segment[r + 1]`, and likewise for bids and
    entries. The bid indices in `segments` and `bid` are relative to `first_bid[r]`.
    """

    first_segment: np.ndarray  # (rows + 1,)
    segments: np.ndarray  # (segments,) of `SEGMENT`
    first_bid: np.ndarray  # (rows + 1,)
    share: np.ndarray  # (bids + WIDTH or more,)
    first_entry: np.ndarray  # (rows + 1,)
    participant: np.ndarray  # (entries,): a participant's entries in a row are adjacent
    bid: np.ndarray  # (entries,)
    n_classes: int
    max_entries_per_row: int
    max_classes_per_belief: int


class Bids(NamedTuple):
    """One row of a book, in one market. The arrays have the padding that `load_until` needs."""

    segments: np.ndarray  # (classes with a bid,) of `SEGMENT`
    share: np.ndarray  # (bids + WIDTH or more,)
    budget: np.ndarray  # (bids + WIDTH or more,): summed over each bid's participants


def partition_rows(participation: Participation, include_zeros: bool) -> list[slice]:
    """Return consecutive row ranges whose books have up to about `MAX_ENTRIES_PER_BOOK` entries."""
    slot_count, row_count = participation.active.shape
    if slot_count * row_count * participation.n_classes <= MAX_ENTRIES_PER_BOOK:
        return [slice(0, row_count)]
    chunk_size = (
        int(MAX_ENTRIES_PER_BOOK / estimate_entries_per_row(participation, include_zeros)) + 1
    )
    return [slice(begin, begin + chunk_size) for begin in range(0, row_count, chunk_size)]


def estimate_entries_per_row(participation: Participation, include_zeros: bool) -> float:
    """Return the mean entry count of the first `_SAMPLE_ROW_COUNT` rows, and at least 1."""
    sample = participation.active[:, :_SAMPLE_ROW_COUNT]
    active = sample[sample != ABSENT]
    if include_zeros:
        entry_count = len(active) * participation.n_classes
    else:
        start = participation.beliefs.start
        entry_count = (start[active + 1] - start[active]).sum()
    return max(entry_count / sample.shape[1], 1)


def make_book(participation: Participation, include_zeros: bool) -> Book:
    """Group the participants into bids. With `include_zeros`, a share of zero makes a bid too."""
    active, beliefs, owner, _, n_classes = participation
    if include_zeros:
        used_beliefs = np.unique(active[active != ABSENT])
        active = np.where(active == ABSENT, ABSENT, np.searchsorted(used_beliefs, active))
        active = active.astype(INDEX)
        start = compute_offsets([n_classes] * len(used_beliefs))
        label = np.tile(range(n_classes), len(used_beliefs))
        share = beliefs.to_dense(used_beliefs, n_classes).ravel()
        owner = owner[used_beliefs]
        beliefs = SparseProbabilities.from_entries(start, label.astype(INDEX), share)
    entry_counts = np.zeros(active.shape[1], np.int64)
    max_classes_per_belief = _count_entries(active, beliefs.start, entry_counts)
    first_entry = np.concatenate([[0], np.cumsum(entry_counts)])
    # Allocate for the worst case of one bid per entry. Pages that are never written use no memory.
    book = Book(
        first_segment=np.zeros_like(first_entry),
        segments=np.empty(np.minimum(entry_counts, n_classes).sum(), SEGMENT),
        first_bid=np.zeros_like(first_entry),
        share=np.empty(first_entry[-1] + WIDTH, np.float64),
        first_entry=first_entry,
        participant=np.empty(first_entry[-1], INDEX),
        bid=np.empty(first_entry[-1], INDEX),
        n_classes=n_classes,
        max_entries_per_row=int(entry_counts.max(initial=1)),
        max_classes_per_belief=max_classes_per_belief,
    )
    # Allocated outside the kernel, because numpy zeroes pages lazily and numba does not.
    next_row_by_pair, bid_by_pair = np.zeros((2, len(beliefs.label)), INDEX)
    _fill_book(book, active, beliefs, owner, next_row_by_pair, bid_by_pair)
    return book


@kernel
def _count_entries(active: np.ndarray, start: np.ndarray, entry_counts: np.ndarray) -> int:
    """Add each active belief's size, `start[belief + 1] - start[belief]`, to its row's count.

    Return the maximum size. Shapes: `active` (slots, rows), `start` (beliefs + 1,),
    `entry_counts` (rows,).
    """
    max_size = 0
    for slot in range(active.shape[0]):
        for row in range(active.shape[1]):
            belief = active[slot, row]
            if belief != ABSENT:
                size = start[unsigned(belief + 1)] - start[unsigned(belief)]
                entry_counts[row] += size
                max_size = max(max_size, size)
    return max_size


@kernel
def _fill_book(
    book: Book,
    active: np.ndarray,
    beliefs: SparseProbabilities,
    owner: np.ndarray,
    next_row_by_pair: np.ndarray,
    bid_by_pair: np.ndarray,
) -> None:
    """Fill `book`, given its `first_entry`, with a bid for each row's distinct (class, share) pair.

    `active` has shape (slots, rows) and `owner` (beliefs,). Two zeroed work arrays have shape
    (pairs,): `next_row_by_pair` is 1 + the last row that had the pair, and `bid_by_pair` is the
    pair's bid index in that row.
    """
    distinct_pairs = empty(book.max_entries_per_row, INDEX)
    cursor = empty(book.n_classes, INDEX)
    next_entry = empty(_BLOCK_ROW_COUNT, signed)
    for row in range(active.shape[1]):
        if row % _BLOCK_ROW_COUNT == 0:
            _copy_entries(book, row, active, beliefs, owner, next_entry)
        pairs = book.bid[book.first_entry[row] : book.first_entry[row + 1]]
        bid_count = 0
        for i in range(len(pairs)):
            distinct_pairs[unsigned(bid_count)] = pairs[i]
            bid_count += next_row_by_pair[unsigned(pairs[i])] <= row
            next_row_by_pair[unsigned(pairs[i])] = row + 1
        _sort_bids(book, row, distinct_pairs[:bid_count], beliefs, cursor, bid_by_pair)
        for i in range(len(pairs)):
            pairs[i] = bid_by_pair[unsigned(pairs[i])]


@inlined
def _copy_entries(
    book: Book,
    first_row: int,
    active: np.ndarray,
    beliefs: SparseProbabilities,
    owner: np.ndarray,
    next_entry: np.ndarray,
) -> None:
    """Copy a block of rows' pair indices to `book.bid`, and their owners to `book.participant`.

    `next_entry`, of shape (_BLOCK_ROW_COUNT,), is a work array for each row's write position.
    """
    start, pair, _, _ = beliefs
    bid = book.bid
    participant = book.participant
    for row in range(min(_BLOCK_ROW_COUNT, active.shape[1] - first_row)):
        next_entry[row] = book.first_entry[first_row + row]
    for slot in range(len(active)):  # Slot-major order keeps one tree's beliefs in cache.
        block = active[slot, first_row : first_row + _BLOCK_ROW_COUNT]
        for row in range(len(block)):  # A separate loop lets many prefetches overlap.
            belief = unsigned(max(block[row], 0))
            prefetch_element(owner, belief)
            prefetch_element(pair, start[belief])
        for row in range(len(block)):
            belief = block[row]
            if belief == ABSENT:
                continue
            position = signed(start[unsigned(belief)])
            end = signed(start[unsigned(belief + 1)])
            belief_owner = owner[unsigned(belief)]
            entry_offset = next_entry[row] - position
            next_entry[row] = end + entry_offset
            while position < end:
                # Copying the last element twice is faster than mispredicting the loop's exit.
                for step in range(_UNROLL_FACTOR):
                    source = min(position + step, end - 1)
                    bid[unsigned(source + entry_offset)] = pair[unsigned(source)]
                    participant[unsigned(source + entry_offset)] = belief_owner
                position += _UNROLL_FACTOR


@inlined
def _sort_bids(
    book: Book,
    row: int,
    pairs: np.ndarray,
    beliefs: SparseProbabilities,
    cursor: np.ndarray,
    bid_by_pair: np.ndarray,
) -> None:
    """Write a row's distinct `pairs` as bids, in segments by class, with a counting sort.

    `cursor`, of shape (classes,), is a work array.
    """
    for k in range(book.n_classes):
        cursor[k] = 0
    for i in range(len(pairs)):
        cursor[unsigned(beliefs.label[unsigned(pairs[i])])] += 1
    segment_count = book.first_segment[row]
    end = 0
    for k in range(book.n_classes):
        if cursor[k] > 0:
            segment = book.segments[segment_count]
            begin = end
            end = end + cursor[k]
            segment.label = k
            segment.begin = begin
            segment.end = end
            cursor[k] = begin
            segment_count += 1
    first_bid = book.first_bid[row]
    book.first_segment[row + 1] = segment_count
    book.first_bid[row + 1] = first_bid + end
    for i in range(len(pairs)):
        pair = unsigned(pairs[i])
        k = unsigned(beliefs.label[pair])
        bid = cursor[k]
        bid_by_pair[pair] = bid
        cursor[k] = bid + 1
        book.share[unsigned(first_bid + bid)] = beliefs.probability[pair]
