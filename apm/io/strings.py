"""Columns of strings, the markers of missing values, and the matching of column names."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type ArrowValues = pa.Array | pa.ChunkedArray

STRING_TYPE = pa.large_string()
# These are in lower case. Among categories and classes, any of them but "?" can be a name.
NA_MARKERS = frozenset({"na", "n/a", "#n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"})
NULL_WORDS = NA_MARKERS | {"none"}  # which pandas reads as missing
MISSING_MARKERS = NULL_WORDS | {"?", "-", "--", "."}

_PROBE_LENGTH = 64


@dataclass(frozen=True)
class StringColumn:
    """Strings in dictionary encoding, so that each distinct one is parsed only once."""

    codes: np.ndarray  # (rows,): indices into `values`, or -1 if missing
    values: pa.Array

    @classmethod
    def from_arrow(cls, strings: ArrowValues) -> Self:
        encoded = strings.dictionary_encode()
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        values = encoded.dictionary
        return cls(
            indices.to_numpy(), values if values.type == STRING_TYPE else values.cast(STRING_TYPE)
        )

    @cached_property
    def value_list(self) -> list[str]:
        return self.values.to_pylist()

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that have each of `values`."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def expand(self, results: np.ndarray, missing_result: Any) -> np.ndarray:
        """Return each row's item of `results`, which has one for each of `values`."""
        return np.append(results, np.array(missing_result, results.dtype))[self.codes]

    def replace_values(self, new_values: pa.Array) -> StringColumn:
        """Replace each of `values`. The new ones may repeat, or be null."""
        if new_values.equals(self.values):
            return self
        replaced = StringColumn.from_arrow(new_values)
        return StringColumn(self.expand(replaced.codes, -1), replaced.values)

    def find_rows(self, values: Iterable[str]) -> np.ndarray:
        """Return a mask of the rows that have one of `values`."""
        is_listed = pc.is_in(self.values, pa.array(list(values), STRING_TYPE))
        return self.expand(np.asarray(is_listed, bool), False)

    def to_arrow(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes < 0))


def try_cast(values: ArrowValues, target_type: pa.DataType) -> ArrowValues | None:
    """Return None unless all values convert. Arrow fails slowly, so the start is tried first."""
    try:
        if len(values) > 16 * _PROBE_LENGTH:
            pc.cast(values.slice(0, _PROBE_LENGTH), target_type)
        return pc.cast(values, target_type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def extract_groups(values: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return each named group: "" if it is not part of the match, and null without a match."""
    matches = pc.extract_regex(values, pattern)
    return {field.name: group for field, group in zip(matches.type, matches.flatten(), strict=True)}


def find_nonempty(values: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(values).fill_null(0)) > 0


def find_equal(values: pa.Array, text: str) -> np.ndarray:
    return np.asarray(pc.equal(values, text).fill_null(False), bool)


def replace_empty_with_null(values: ArrowValues) -> ArrowValues:
    return pc.if_else(pc.equal(pc.binary_length(values), 0), pa.scalar(None, values.type), values)


def normalize_column_name(name: str) -> str:
    """Collapse the whitespace in `name`, and apply Unicode normalization."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def find_name(name: str, candidates: Iterable[str]) -> str | None:
    """Return the exact match for `name`, or else the only case-insensitive match, or None."""
    folded_name = name.casefold()
    matches = [candidate for candidate in candidates if candidate.casefold() == folded_name]
    if name in matches:
        return name
    return matches[0] if len(matches) == 1 else None
