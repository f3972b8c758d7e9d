"""A column as its file or DataFrame holds it, before a type is inferred or applied."""

import datetime
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from apm.io.strings import (
    MISSING_MARKERS,
    STRING_TYPE,
    ArrowValues,
    StringColumn,
    try_cast,
)

_FLOAT64 = pa.float64()
_MIN_ARROW_VALUE_COUNT = 1000  # Fewer strings are faster in Python.
_MAX_EXACT_INTEGER = 2**53
_NUMBER_MARKERS = pa.array(["NA", "N/A", "n/a", "?", "-", "NULL", "null", "None"], STRING_TYPE)
# Cells of one kind can share an array. The first match counts, since a bool is also an int.
_CELL_KINDS: dict[str, Any] = {
    "boolean": bool | np.bool_,
    "number": int | float | Decimal | np.integer | np.floating,
    "date": datetime.date,
    "time": datetime.time | datetime.timedelta,
}


@dataclass(frozen=True)
class RawColumn:
    """A row has a value in at most one of the two arrays. A worksheet's column can need both."""

    name: str
    typed_cells: ArrowValues | None = None  # those whose type the file declares
    text_cells: ArrowValues | None = None  # strings, as they were written
    declared_categories: tuple[str, ...] | None = None
    # The no-break space of Windows-1252 is a letter in other code pages.
    strips_only_ascii: bool = False

    @classmethod
    def from_arrow(cls, name: str, values: ArrowValues) -> Self:
        value_type = values.type
        if pa.types.is_dictionary(value_type):
            if isinstance(values, pa.ChunkedArray):
                values = values.combine_chunks()
            column = cls.from_arrow(name, values.dictionary_decode())
            categories = cls.from_arrow(name, values.dictionary).strings.value_list
            return replace(column, declared_categories=tuple(categories))
        is_string = value_type in (pa.string(), STRING_TYPE, pa.string_view(), pa.null())
        if is_string or value_type in (pa.binary(), pa.large_binary()):
            strings = values if value_type == STRING_TYPE else try_cast(values, STRING_TYPE)
            if strings is not None:
                return cls(name, text_cells=strings)
        if pa.types.is_floating(value_type) and pc.any(is_nan := pc.is_nan(values)).as_py():
            values = pc.if_else(is_nan, pa.scalar(None, value_type), values)
        return cls(name, typed_cells=values)

    @classmethod
    def from_cells(cls, name: str, cells: Sequence[object]) -> Self:
        """Convert Python values, with None or "" for a missing one.

        The most frequent kind stays typed. A cell of any other kind is invalid in the column or
        names a category, so it becomes text.
        """
        type_counts = Counter(map(type, cells))
        kinds = {cell_type: _get_cell_kind(cell_type) for cell_type in type_counts}
        kind_counts = Counter[str]()
        for cell_type, count in type_counts.items():
            if kind := kinds[cell_type]:
                kind_counts[kind] += count
        main_kind = max(kind_counts, key=kind_counts.__getitem__, default="")
        typed_types = {cell_type for cell_type, kind in kinds.items() if kind == main_kind != ""}
        typed_cells = None
        if typed_types:
            typed_cells = _make_array(
                [cell if type(cell) in typed_types else None for cell in cells]
            )
        if typed_cells is None:
            typed_types = set()
        elif typed_types == type_counts.keys():
            return cls(name, typed_cells)
        texts = [None if type(cell) in typed_types else format_cell(cell) or None for cell in cells]
        has_text = typed_cells is None or any(texts)
        return cls(name, typed_cells, pa.array(texts, STRING_TYPE) if has_text else None)

    def __len__(self) -> int:
        cells = self.typed_cells if self.text_cells is None else self.text_cells
        assert cells is not None
        return len(cells)

    @property
    def cell_type(self) -> pa.DataType:
        """The type of `typed_cells`, or the null type."""
        return pa.null() if self.typed_cells is None else self.typed_cells.type

    @cached_property
    def text(self) -> StringColumn:
        """The text cells, stripped and normalized. Typed cells are missing."""
        cells = pa.nulls(len(self), STRING_TYPE) if self.text_cells is None else self.text_cells
        column = StringColumn.from_arrow(cells)
        if len(column.values) >= _MIN_ARROW_VALUE_COUNT and _is_stripped_ascii(column.values):
            return column
        whitespace = string.whitespace if self.strips_only_ascii else None
        texts = [unicodedata.normalize("NFC", text.strip(whitespace)) for text in column.value_list]
        if texts == column.value_list and all(texts):
            return column
        return column.replace_values(pa.array([text or None for text in texts], STRING_TYPE))

    @cached_property
    def strings(self) -> StringColumn:
        """Every cell as a name of a class, category or identifier. The number 1.0 is "1"."""
        if self.typed_cells is None:
            return self.text
        strings = _format_typed_cells(self.typed_cells)
        if self.text_cells is not None:
            strings = pc.coalesce(strings, self.text.to_arrow())
        return StringColumn.from_arrow(strings)

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The text cells as floats, if all are missing or in a notation such as -1.5e3."""
        return None if self.text_cells is None else cast_plain_numbers(self.text_cells)

    def take(self, row_indices: np.ndarray) -> RawColumn:
        indices = pa.array(row_indices)
        return replace(
            self,
            typed_cells=None if self.typed_cells is None else self.typed_cells.take(indices),
            text_cells=None if self.text_cells is None else self.text_cells.take(indices),
        )

    def find_empty_cells(self) -> np.ndarray:
        is_empty = self.text.codes < 0
        if self.typed_cells is not None:
            is_empty &= np.asarray(self.typed_cells.is_null(), bool)
        return is_empty

    def count_invalid_cells(self, is_unparsed: np.ndarray) -> Counter[str]:
        """Count, by their text, the cells in the mask that do not mark a missing value."""
        if not is_unparsed.any() or is_unparsed.sum() == self._count_nulls():
            return Counter()
        strings = self.take(np.flatnonzero(is_unparsed)).strings
        pairs = zip(strings.value_list, strings.counts.tolist(), strict=True)
        return Counter(
            {text: count for text, count in pairs if text.lower() not in MISSING_MARKERS}
        )

    def _count_nulls(self) -> int:
        arrays = [cells for cells in (self.typed_cells, self.text_cells) if cells is not None]
        return len(self) - sum(len(cells) - cells.null_count for cells in arrays)


def cast_plain_numbers(strings: ArrowValues) -> np.ndarray | None:
    """The fast path for numbers, which needs no pattern matching."""
    first_text = (len(strings) and strings[0].as_py()) or "0"
    if first_text[0].isalpha() and first_text.lower() not in MISSING_MARKERS:
        return None
    numbers = try_cast(strings, _FLOAT64)
    if numbers is None:
        start = strings.slice(0, 64)
        if try_cast(_remove_number_markers(start), _FLOAT64) is not None:
            numbers = try_cast(_remove_number_markers(strings), _FLOAT64)
    return None if numbers is None else numbers.to_numpy(zero_copy_only=False)


def format_cell(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bytes):
        return cell.hex()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _is_stripped_ascii(strings: pa.Array) -> bool:
    is_ascii = pc.all(pc.string_is_ascii(strings)).as_py()
    has_empty_string = not pc.min(pc.binary_length(strings)).as_py()
    return is_ascii and not has_empty_string and pc.ascii_trim_whitespace(strings).equals(strings)


def _remove_number_markers(strings: ArrowValues) -> ArrowValues:
    return pc.if_else(pc.is_in(strings, _NUMBER_MARKERS), pa.scalar(None, strings.type), strings)


def _get_cell_kind(cell_type: type) -> str | None:
    return next((kind for kind, types in _CELL_KINDS.items() if issubclass(cell_type, types)), None)


def _make_array(cells: list[Any]) -> pa.Array | None:
    """Return the array of cells of one kind, or None if no Arrow type holds them all."""
    cell_types = set(map(type, cells))
    if len({getattr(cell, "tzinfo", None) is None for cell in cells if cell is not None}) > 1:
        return None
    if datetime.date in cell_types and len(cell_types - {type(None)}) > 1:
        midnight = datetime.time()
        cells = [
            datetime.datetime.combine(cell, midnight) if type(cell) is datetime.date else cell
            for cell in cells
        ]
    elif {datetime.time, datetime.timedelta} <= cell_types:
        start = datetime.datetime.min
        cells = [
            datetime.datetime.combine(start, cell) - start if type(cell) is datetime.time else cell
            for cell in cells
        ]
    try:
        array = pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return None
    # A worksheet stores every number as a float.
    integers = try_cast(array, pa.int64()) if pa.types.is_floating(array.type) else None
    return array if integers is None else integers


def _format_typed_cells(cells: ArrowValues) -> ArrowValues:
    cell_type = cells.type
    if pa.types.is_boolean(cell_type):
        return pc.if_else(cells, "True", "False").cast(STRING_TYPE)
    if pa.types.is_floating(cell_type):  # Arrow would write a long integer with an exponent.
        is_integer = pc.and_(
            pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), float(_MAX_EXACT_INTEGER))
        )
        integers = pc.cast(cells, pa.int64(), safe=False).cast(STRING_TYPE)
        return pc.if_else(is_integer, integers, cells.cast(STRING_TYPE))
    if pa.types.is_timestamp(cell_type):
        whole_seconds = try_cast(cells, pa.timestamp("s", cell_type.tz))
        return (cells if whole_seconds is None else whole_seconds).cast(STRING_TYPE)
    if pa.types.is_integer(cell_type) or pa.types.is_date(cell_type):
        return cells.cast(STRING_TYPE)
    return pa.array([format_cell(cell) or None for cell in cells.to_pylist()], STRING_TYPE)
