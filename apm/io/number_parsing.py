"""The notations of numbers: separators, signs, bounds such as `<4`, and units."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from apm.io.raw_column import RawColumn, cast_plain_numbers
from apm.io.strings import STRING_TYPE, StringColumn, extract_groups, find_equal, find_nonempty

PERCENT = "%"
_COMMA_TO_POINT = bytes.maketrans(b",", b".")
_SPACE = "[ \u00a0\u202f]?"
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc})"
# Latin, Greek, Cyrillic and East Asian letters. `\pL` takes 20 ms to compile, at each call.
_LETTER = r"A-Za-z°µ\x{c0}-\x{52f}\x{3040}-\x{d7af}"
_WORD_UNIT = rf"[{_LETTER}][{_LETTER}/²³]*\.?"


class ParsedNumbers(NamedTuple):
    """Each array has an item for each string."""

    values: np.ndarray  # without regard to the unit; NaN if the string is not a number
    units: StringColumn  # in lower case and singular; "" for a number without one
    is_bound: np.ndarray  # as in `<4` and `10+`, whose value is the bound


def get_other_separator(decimal_separator: str) -> str:
    return "," if decimal_separator == "." else "."


def is_symbol(unit: str) -> bool:
    """Return whether `unit` is a currency or `%`, which a worksheet only displays."""
    return unit == PERCENT or (bool(unit) and unicodedata.category(unit[-1]) == "Sc")


def convert_typed_numbers(column: RawColumn) -> np.ndarray | None:
    """Return the typed cells as floats, or None if they are not numbers."""
    if column.typed_cells is None or not _is_number_type(column.cell_type):
        return None
    numbers = pc.cast(column.typed_cells, pa.float64(), safe=False)
    return numbers.to_numpy(zero_copy_only=False)


def _is_number_type(cell_type: pa.DataType) -> bool:
    checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    return any(check(cell_type) for check in checks)


def parse_plain_numbers(column: RawColumn, decimal_separator: str) -> np.ndarray | None:
    """Return the text cells as floats, or None if any needs `parse_numbers`."""
    cells = column.text_cells
    if cells is None or decimal_separator == ".":
        return column.plain_numbers
    chunks = []
    for chunk in cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]:
        # Arrow's string kernels take several times as long as editing the bytes of all strings.
        validity, offsets, data = chunk.buffers()
        characters = data.to_pybytes()
        if b"." in characters:
            return None
        buffers = [validity, offsets, pa.py_buffer(characters.translate(_COMMA_TO_POINT))]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
    return cast_plain_numbers(pa.chunked_array(chunks, cells.type))


def parse_numbers(strings: pa.Array, decimal_separator: str) -> ParsedNumbers:
    grouping = f"[{get_other_separator(decimal_separator)} '\u2019\u00a0\u202f]"
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{2,3}})*{grouping}\d{{3}})"
    point = re.escape(decimal_separator)
    number = rf"(?:{integer}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    parts = extract_groups(
        pc.replace_substring(strings, "\u2212", "-"),
        rf"^(?P<bound>[<>]=?|[≤≥])?{_SPACE}(?P<sign>[-+(]?){_SPACE}(?P<prefix>{_CURRENCY}|%)?"
        rf"{_SPACE}(?P<inner_sign>[-+(]?)(?P<number>{number})(?P<mark>[-+)]?){_SPACE}"
        rf"(?P<suffix>{_CURRENCY}|%|{_WORD_UNIT})?(?P<last_mark>[-)]?)$",
    )
    digits = pc.replace_substring_regex(parts["number"], grouping, "")
    digits = pc.replace_substring(digits, decimal_separator, ".")
    values = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)

    signs = _join_groups(parts, "sign", "inner_sign", "mark", "last_mark")
    # An accounting negative is `(3)` or `3-`.
    factors = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
    values = values * signs.expand(
        np.array([factors.get(sign, np.nan) for sign in signs.value_list]), np.nan
    )
    units = _join_groups(parts, "prefix", "suffix")
    names = pa.array(list(map(_normalize_unit, units.value_list)), STRING_TYPE)
    is_open_ended = find_equal(parts["mark"], "+")
    return ParsedNumbers(
        values, units.replace_values(names), find_nonempty(parts["bound"]) | is_open_ended
    )


def infer_unit(text: StringColumn, decimal_separator: str) -> str:
    """Return the most frequent unit, if it is a symbol or over half of the numbers have it."""
    units = parse_numbers(text.values, decimal_separator).units
    counts = Counter[str]()
    for code, count in zip(units.codes.tolist(), text.counts.tolist(), strict=True):
        if code >= 0:
            counts[units.value_list[code]] += count
    for unit, count in counts.most_common():
        if is_symbol(unit) or (unit and count > counts.total() / 2):
            return unit
    return ""


def _join_groups(parts: dict[str, pa.Array], *names: str) -> StringColumn:
    groups = (parts[name] for name in names)
    return StringColumn.from_arrow(pc.binary_join_element_wise(*groups, pa.scalar("", STRING_TYPE)))


def _normalize_unit(unit: str) -> str:
    """A unit of one or two letters keeps its case, which distinguishes `m` from `M`."""
    unit = unit.removesuffix(".")
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit
