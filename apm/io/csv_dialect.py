"""Detect the delimiter and the header of delimited text, from its first lines."""

import csv
import io
import itertools
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from apm.io.header_detection import HEAD_ROW_COUNT, Rows, find_cell, find_header
from apm.io.input_file import InputFile
from apm.io.options import DELIMITERS, ReadOptions

QUOTED_CELL = r'"[^"]*+(?:""[^"]*+)*+"'
_WHITESPACE = " "  # As a delimiter, it stands for any run of spaces and tabs.
# The head of a wide table is cut to this size, but not below the minimum line count.
_MAX_HEAD_BYTES = 200_000
_MIN_HEAD_LINES = 12


class CsvDialect(NamedTuple):
    delimiter: str
    column_names: list[str]
    header_line_count: int  # of all lines before the first row of data


def detect_dialect(file: InputFile, content: bytes) -> CsvDialect:
    head = _get_head(content)
    rows_by_delimiter = {
        delimiter: _parse_ragged_rows(strip_padding(head, delimiter), delimiter)
        for delimiter in DELIMITERS
        if delimiter == DELIMITERS[0]
        or delimiter.encode() in head
        or delimiter == file.options.preferred_delimiter
    }
    delimiter = max(
        rows_by_delimiter,
        key=lambda candidate: _score_delimiter(
            rows_by_delimiter[candidate], candidate, file.options
        ),
    )
    file.diagnostics.delimiter = delimiter
    file.diagnostics.has_layout = True
    rows = rows_by_delimiter[delimiter]
    column_names, first_data_row = find_header(file, rows)
    # The last row of a partial head may be cut inside a quoted cell.
    data_rows = rows[first_data_row : -1 if len(head) < len(content) else None]
    line_count = sum(1 + "".join(row).count("\n") for row in rows[:first_data_row])
    return CsvDialect(delimiter, _align_header(column_names, data_rows), line_count)


def strip_padding(content: bytes, delimiter: str) -> bytes:
    """Remove the whitespace that aligns columns, or that precedes a cell's opening quote."""
    if delimiter == _WHITESPACE:
        pattern = rf"(?m)({QUOTED_CELL})|^ +| +$| +(?= )"
        return re.sub(pattern.encode(), rb"\1", content.replace(b"\t", b" "))
    # The search for one character is much faster.
    if b'"' not in content or b" " not in content or b' "' not in content:
        return content
    return re.sub(rf"(?m)(^|[{delimiter}]) *({QUOTED_CELL})".encode(), rb"\1\2", content)


def _get_head(content: bytes) -> bytes:
    end = 0
    for index, line in enumerate(itertools.islice(io.BytesIO(content), HEAD_ROW_COUNT)):
        if index >= _MIN_HEAD_LINES and end + len(line) > _MAX_HEAD_BYTES:
            break
        end += len(line)
    return content[:end]


def _parse_ragged_rows(head: bytes, delimiter: str) -> Rows:
    """Parse rows of any width, which pyarrow cannot. A cell above csv's size limit ends them."""
    rows = []
    with suppress(csv.Error):
        for row in csv.reader(io.StringIO(head.decode(), newline="\n"), delimiter=delimiter):
            rows.append(row or [""])
    return rows


def _score_delimiter(
    head: Rows, delimiter: str, options: ReadOptions
) -> tuple[bool, bool, bool, int, int]:
    """Return a sort key: first whether a cell is the expected column, then how uniform rows are."""
    rows = [row for row in head if len(row) > 1]
    ((width, row_count),) = Counter(map(len, rows)).most_common(1) or [(1, 0)]
    is_consistent = delimiter != _WHITESPACE and row_count >= sum(map(any, head)) / 2
    # If no row is split, the table may have one column, of text that contains other delimiters.
    has_expected_column = any(find_cell(options.expected_column, row) for row in rows or head)
    is_preferred = delimiter == options.preferred_delimiter
    return has_expected_column, is_consistent, is_preferred, row_count, width


def _align_header(column_names: list[str], data_rows: Rows) -> list[str]:
    """Pad or trim a header that is one cell shorter or longer than all of `data_rows`."""
    rows = [row for row in data_rows if "".join(row).strip()]
    widths = set(map(len, rows))
    if widths == {len(column_names) + 1}:
        if not "".join(row[-1] for row in rows).strip():  # Each row ends with a delimiter.
            return [*column_names, ""]
        if len({row[0] for row in rows}) == len(rows) > 1:  # R writes no header for row names.
            return ["", *column_names]
    if widths == {len(column_names) - 1} and not column_names[-1]:
        return column_names[:-1]
    return column_names
