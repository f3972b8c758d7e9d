"""Detect which of a table's first rows is its header, if any is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from apm.errors import UserError
from apm.io.input_file import InputFile
from apm.io.options import ABOVE_HEADER
from apm.io.strings import NA_MARKERS, find_name, normalize_column_name

HEAD_ROW_COUNT = 200
_MAX_SEARCHED_ROWS = 50
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)

type Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    column_names: list[str]
    first_data_row: int


def find_header(file: InputFile, head: Rows) -> Header:
    """Locate the header in `head`, the first rows of the table.

    Rows above it are skipped as a title. Full rows among them are counted as excluded.
    """
    options = file.options
    expected_column = options.expected_column
    rows = [list(map(str.strip, row)) for row in head]
    full_rows = find_full_rows(rows)
    if not full_rows:
        raise UserError(f"{file.path} is empty.")
    if isinstance(options.header, int):
        header_index = options.header - 1
        if header_index >= len(rows) or not any(rows[header_index]):
            raise UserError(f"Row {options.header} of {file.path} cannot be its header.")
    else:
        candidates = [
            index
            for index in full_rows
            if index < _MAX_SEARCHED_ROWS and find_cell(expected_column, rows[index])
        ]
        header_index = min(
            candidates or full_rows, key=lambda index: (expected_column not in rows[index], index)
        )
        start = full_rows[0]
        if options.header == "none" or _is_data_row(
            rows[header_index], rows[start:], expected_column
        ):
            return Header(_generate_column_names(file, rows[start]), start)
    file.diagnostics.excluded_row_counts[ABOVE_HEADER] += sum(
        index < header_index and len(rows[index]) == len(rows[header_index]) for index in full_rows
    )
    return Header(list(map(normalize_column_name, rows[header_index])), header_index + 1)


def find_full_rows(rows: Rows) -> list[int]:
    """Return the indices of the rows that have over half as many values as the fullest row."""
    value_counts = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    max_count = max(value_counts, default=0)
    return [index for index, count in enumerate(value_counts) if count > max_count / 2]


def find_cell(column_name: str, row: Sequence[str]) -> str | None:
    """Return the cell of `row` that names the column, as `find_name` would match it."""
    text = normalize_column_name(" ".join(row))
    if column_name.casefold() not in text.casefold():  # This is much faster for a wide table.
        return None
    cells_by_name = {normalize_column_name(cell): cell for cell in row}
    name = find_name(column_name, cells_by_name)
    return None if name is None else cells_by_name[name]


def _is_data_row(row: Sequence[str], rows: Rows, expected_column: str) -> bool:
    """Return whether the cells of `row` resemble their columns' values, unlike a header's."""
    other_rows = [other for other in rows if len(other) == len(row) and other != row]
    integers = [cell for cell in row if cell.isdigit()]
    # pandas writes the header 0, 1, 2, ... for a frame without column names.
    is_range = len(integers) > 2 and integers == list(map(str, range(len(integers))))
    if not other_rows or is_range:
        return False
    similar_count = 0
    recurring_values: set[str] = set()
    for cell, column in zip(row, zip(*other_rows, strict=True), strict=True):
        is_number = [bool(_NUMBER.fullmatch(value)) for value in column[:_MAX_SEARCHED_ROWS]]
        is_word = any(map(str.isalpha, cell)) and cell.lower() not in NA_MARKERS
        if cell in column:
            similar_count += 1
            recurring_values.add(cell)
        elif _NUMBER.fullmatch(cell):
            if any(is_number):
                similar_count += 1
        elif is_word and sum(is_number) > len(is_number) / 2:
            return False
    name = find_cell(expected_column, row)
    if name and name not in recurring_values:  # It is a column name, and not a label.
        return False
    return bool(recurring_values - {""}) and similar_count > len(row) / 2


def _generate_column_names(file: InputFile, first_row: Sequence[str]) -> list[str]:
    """Name the columns of a file without a header, and resolve the expected column.

    That is specified by its generated name, its number, its value in `first_row`, or "last".
    """
    requested = file.options.expected_column
    names = [f"column {number}" for number in range(1, len(first_row) + 1)]
    indices = [
        index for index, name in enumerate(names) if find_name(requested, [name, str(index + 1)])
    ]
    if not indices:
        indices = [index for index, cell in enumerate(first_row) if cell == requested]
    if not indices and requested == "last":
        indices = [len(first_row) - 1]
    is_ambiguous = requested.isdigit() and requested in first_row and file.options.header != "none"
    if len(indices) != 1 or is_ambiguous:
        raise UserError(
            f"{file.path} seems to have no header, so name the target as one of 'column 1' to "
            f"{names[-1]!r}. If it has one, give its row with --header (in a config, `header`)."
        )
    diagnostics = file.diagnostics
    diagnostics.resolved_column = names[indices[0]]
    diagnostics.has_header = False
    if file.options.is_labelled:
        diagnostics.notes.append(f"It has no header. The target is {diagnostics.resolved_column}.")
    return names
