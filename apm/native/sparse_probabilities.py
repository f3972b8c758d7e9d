"""A sparse matrix of class probabilities, for a forest's leaves or a market's beliefs."""

from typing import NamedTuple, Self

import numpy as np

from apm.native.compilation import kernel
from apm.native.dtypes import INDEX, compute_offsets, unsigned

_MAX_HASH_SLOTS = 1 << 16
_EMPTY_SLOT = -1


class SparseProbabilities(NamedTuple):
    """A (rows, classes) matrix in compressed sparse row format, with dictionary-encoded entries.

    Each nonzero entry is an index into a table of (class, probability) pairs, because pairs recur.
    """

    start: np.ndarray  # (rows + 1,): row r has the entries in range(start[r], start[r + 1])
    pair: np.ndarray  # (entries,): index of each entry's pair
    label: np.ndarray  # (pairs,): class index
    probability: np.ndarray  # (pairs,)

    @classmethod
    def from_entries(cls, start: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> Self:
        """Build the matrix from each entry's class and probability, deduplicating equal pairs."""
        entry_count = len(labels)
        pair_indices = np.empty(entry_count, INDEX)
        first_entries = np.empty(entry_count, INDEX)
        slot_count = min(4 << (entry_count + 1).bit_length(), _MAX_HASH_SLOTS)
        hash_table = np.full(slot_count, _EMPTY_SLOT, INDEX)
        n_pairs = _deduplicate_pairs(labels, probabilities, hash_table, pair_indices, first_entries)
        first_entries = first_entries[:n_pairs]
        return cls(start, pair_indices, labels[first_entries], probabilities[first_entries])

    @classmethod
    def from_dense(cls, probabilities: np.ndarray) -> Self:
        """Convert a dense (rows, classes) matrix whose values seldom recur: no pairs are merged."""
        rows, labels = np.nonzero(probabilities)
        return cls(
            compute_offsets(np.bincount(rows, minlength=len(probabilities))),
            np.arange(len(rows), dtype=INDEX),
            labels.astype(INDEX),
            probabilities[rows, labels].astype(np.float64),
        )

    def to_dense(self, rows: np.ndarray, n_classes: int) -> np.ndarray:
        """Return the selected `rows` as a dense array of shape (len(rows), n_classes)."""
        entry_counts = self.start[rows + 1] - self.start[rows]
        output_rows = np.repeat(np.arange(len(rows)), entry_counts)
        entry_shifts = self.start[rows] - compute_offsets(entry_counts)[:-1]
        pair_indices = self.pair[np.arange(len(output_rows)) + entry_shifts[output_rows]]
        probabilities = np.zeros((len(rows), n_classes))
        probabilities[output_rows, self.label[pair_indices]] = self.probability[pair_indices]
        return probabilities


@kernel
def _deduplicate_pairs(
    labels: np.ndarray,
    probabilities: np.ndarray,
    hash_table: np.ndarray,
    pair_indices: np.ndarray,
    first_entries: np.ndarray,
) -> int:
    """Assign an index to each distinct `(labels[i], probabilities[i])`. Return the pair count.

    Hash collisions are not resolved: an entry whose slot holds a different pair gets a new index,
    which costs only memory.

    labels, probabilities: (entries,)
    hash_table: (a power of two,), initialized to `_EMPTY_SLOT`
    pair_indices: (entries,), output: the pair of each entry
    first_entries: (entries,), output: the first entry of each pair
    """
    mask = len(hash_table) - 1
    n_pairs = 0
    for i in range(len(labels)):
        bits = np.float64(probabilities[i]).view(np.int64)
        slot = unsigned(((bits + (bits >> 32) + labels[i]) * 0x2545F4914F6CDD1D >> 32) & mask)
        stored_entry = hash_table[slot]
        if (
            stored_entry != _EMPTY_SLOT
            and labels[stored_entry] == labels[i]
            and probabilities[stored_entry] == probabilities[i]
        ):
            pair_indices[i] = pair_indices[stored_entry]
            continue
        if stored_entry == _EMPTY_SLOT:
            hash_table[slot] = i
        pair_indices[i] = n_pairs
        first_entries[n_pairs] = i
        n_pairs += 1
    return n_pairs
