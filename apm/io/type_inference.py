"""Infer a column's type from its own values, and never from the labels."""

import re

import numpy as np
import pyarrow as pa

from apm.errors import UserError
from apm.io.column_formats import CategoryFormat, NumberFormat, TextFormat
from apm.io.number_parsing import parse_numbers
from apm.io.options import ParseOptions
from apm.io.quantity_inference import ParsedColumn, infer_quantity
from apm.io.raw_column import RawColumn
from apm.io.strings import MISSING_MARKERS, NULL_WORDS, STRING_TYPE
from apm.preprocessing.column_types import (
    MAX_ALWAYS_CATEGORIES,
    ColumnType,
    infer_string_type,
    is_id_name,
)

_PADDED_CODE = re.compile(r"\s*0\d+\s*")
_PROBE_ROW_COUNT = 32


def infer_feature(
    column: RawColumn, options: ParseOptions, keep: bool, declared_type: ColumnType | None
) -> ParsedColumn | ColumnType:
    """Parse a candidate feature, or return `IDENTIFIER` or `EMPTY`.

    With `keep`, it is never an identifier.
    """
    if pa.types.is_nested(column.cell_type):
        raise UserError(
            f"The column {column.name!r} contains lists or records. Leave it out with --ignore (in "
            "a config, `ignore`)."
        )
    if declared_type is ColumnType.CATEGORY:
        return _parse_categories(column, options)
    if declared_type is ColumnType.TEXT:
        return ParsedColumn(TextFormat(), TextFormat().parse(column))
    if declared_type:
        if parsed := infer_quantity(column, options, declared_type):
            return parsed
        raise UserError(f"The column {column.name!r} contains no {declared_type}.")

    is_declared_name = column.declared_categories is not None or pa.types.is_boolean(
        column.cell_type
    )
    parsed = None if is_declared_name else infer_quantity(column, options)
    if parsed and isinstance(parsed.format, NumberFormat):
        numbers = np.asarray(parsed.values)
        # The first rows show most columns of fractions, which then need no other test.
        may_be_whole = not any(number % 1 > 0 for number in numbers[:_PROBE_ROW_COUNT].tolist())
        if (may_be_whole and is_zero_padded(column, numbers)) or _has_few_numbers_and_words(
            column, numbers, parsed.format
        ):
            parsed = None
        elif may_be_whole and not keep and _is_row_identifier(column.name, numbers):
            return ColumnType.IDENTIFIER
    return parsed or _parse_strings(column, options, keep)


def _has_few_numbers_and_words(
    column: RawColumn, numbers: np.ndarray, number_format: NumberFormat
) -> bool:
    """Return whether the cells name categories, as do `1`, `2` and `3 or more`."""
    if column.text_cells is None or column.plain_numbers is not None:
        return False
    for part in (numbers[:_PROBE_ROW_COUNT], numbers):
        if len(np.unique(part[~np.isnan(part)])) > MAX_ALWAYS_CATEGORIES:
            return False
    has_bound = parse_numbers(column.text.values, number_format.decimal_separator).is_bound.any()
    return bool(has_bound or column.count_invalid_cells(np.isnan(numbers)))


def is_zero_padded(column: RawColumn, numbers: np.ndarray) -> bool:
    """Return whether the cells are codes such as `01234`. The least one shows the padding."""
    if column.text_cells is None:
        return False
    least_text = column.text_cells[int(np.where(numbers > 0, numbers, np.inf).argmin())].as_py()
    if not _PADDED_CODE.fullmatch(least_text or ""):
        return False
    texts = column.text.value_list
    return all(text.isdigit() or text.lower() in MISSING_MARKERS for text in texts)


def _is_row_identifier(name: str, numbers: np.ndarray) -> bool:
    """Return whether these are mostly distinct integers that number the rows or have an id name."""
    row_count = len(numbers)
    could_number_rows = (
        row_count > MAX_ALWAYS_CATEGORIES and row_count - 1 <= np.ptp(numbers) < 1.5 * row_count
    )
    has_id_name = is_id_name(name)
    if not (could_number_rows or has_id_name):
        return False
    distinct_numbers = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct_numbers) <= row_count / 2 or np.any(distinct_numbers % 1):
        return False
    return has_id_name or len(distinct_numbers) == row_count


def _parse_strings(
    column: RawColumn, options: ParseOptions, keep: bool
) -> ParsedColumn | ColumnType:
    strings = column.strings
    values = strings.values
    if all(str(value).lower() in MISSING_MARKERS for value in values):
        return ColumnType.EMPTY
    value_count = int(strings.counts.sum())
    column_type = infer_string_type(column.name, values, value_count)
    if column.declared_categories is not None and len(values) <= value_count / 2:
        column_type = ColumnType.CATEGORY
    if column_type is ColumnType.TEXT:
        return ParsedColumn(TextFormat(), TextFormat().parse(column))
    if column_type is ColumnType.IDENTIFIER and not keep:
        return column_type
    return _parse_categories(column, options)


def _parse_categories(column: RawColumn, options: ParseOptions) -> ParsedColumn:
    """Unless the file declares their order, numbers come first by value, and then words."""
    strings = column.strings
    categories = list(column.declared_categories or sorted(set(strings.value_list) - {"?"}))
    if column.declared_categories is None and any(map(str.isdigit, "".join(categories))):
        names = pa.array(categories, STRING_TYPE)
        numbers = parse_numbers(names, options.decimal_separator or ".").values
        is_not_below = np.array([name[0] != "<" for name in categories])  # `<1` precedes `1`.
        categories = [categories[index] for index in np.lexsort((is_not_below, numbers))]

    missing_code = None
    markers = [code for code, name in enumerate(categories) if name.lower() in NULL_WORDS]
    if markers and strings.counts.sum() == len(column) and "?" not in strings.value_list:
        missing_code = markers[0]  # pandas and R read it as missing, and may then write nothing.
    category_format = CategoryFormat(tuple(categories), missing_code)
    return ParsedColumn(category_format, category_format.parse(column))
