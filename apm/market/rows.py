"""The labeled rows that markets train on, with a bounded cache of their order books."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Self

import numpy as np

from apm.market.book import Book, estimate_entries_per_row, make_book, partition_rows
from apm.market.participants import Participation

_MAX_CACHED_BOOKS = 16
_MAX_CACHED_ENTRIES_PER_ELEMENT = 16  # of `participation.active`


@dataclass(frozen=True)
class MarketTrainingSet:
    participation: Participation
    labels: np.ndarray  # (rows,): class indices
    weights: np.ndarray  # (rows,)
    # By `include_zeros`: the row ranges, each with its book if that is cached.
    _book_cache: dict[bool, list[tuple[slice, Book | None]]] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> MarketTrainingSet:
        return MarketTrainingSet(
            self.participation.take(rows), self.labels[rows], self.weights[rows]
        )

    def mask_slots(self, mask: np.ndarray) -> MarketTrainingSet:
        return MarketTrainingSet(self.participation.mask_slots(mask), self.labels, self.weights)

    def exclude_rows(self, rows: np.ndarray) -> Self:
        """Return a copy in which `rows` have zero weight. It shares the book cache."""
        weights = self.weights.copy()
        weights[rows] = 0.0
        return replace(self, weights=weights)

    def iter_books(self, include_zeros: bool) -> Iterator[tuple[Book, np.ndarray, np.ndarray]]:
        """Yield consecutive books, with labels and weights. Only the first few are cached."""

        def make_chunk_book(chunk: slice) -> Book:
            return make_book(self.participation.take(chunk), include_zeros)

        if include_zeros not in self._book_cache:
            chunks = partition_rows(self.participation, include_zeros)
            cached_fraction = 1.0
            if len(chunks) > 1:
                entries_per_row = estimate_entries_per_row(self.participation, include_zeros)
                slot_count = len(self.participation.active)
                cached_fraction = _MAX_CACHED_ENTRIES_PER_ELEMENT * slot_count / entries_per_row
            cached_count = min(int(cached_fraction * len(chunks)), _MAX_CACHED_BOOKS)
            cached_books = map(make_chunk_book, chunks[:cached_count])
            self._book_cache[include_zeros] = list(zip_longest(chunks, cached_books))
        for chunk, cached_book in self._book_cache[include_zeros]:
            yield cached_book or make_chunk_book(chunk), self.labels[chunk], self.weights[chunk]
