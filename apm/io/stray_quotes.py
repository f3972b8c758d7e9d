"""Detect a stray quote in delimited text, which would merge several rows into one cell."""

import re
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from apm.errors import CellError
from apm.io.csv_dialect import QUOTED_CELL, CsvDialect
from apm.io.input_file import InputFile
from apm.io.strings import find_name

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")
_MIN_DISTINCTIVE_WIDTH = 5  # Lines of prose rarely all have this many cells.


def check_quotes(
    file: InputFile, text: str, table: pa.Table, dialect: CsvDialect, line_offset: int
) -> None:
    """Raise a `CellError` unless every cell of `table` that spans lines is meant to."""
    delimiter = dialect.delimiter

    def raise_error(position: int, problem: str) -> NoReturn:
        excerpt = text[position + 1 : position + 31].partition("\n")[0]
        line_number = line_offset + text.count("\n", 0, position) + 1
        raise CellError(
            f"In {file.path}, the quote before {excerpt!r} on line {line_number:,} {problem}. "
            "Delete it, or quote the cell and double the quotes inside.",
            excerpt,
        )

    # Text may follow the closing quote only if the cell is on one line.
    one_line_cell = rf'(?:"[^"\n]*+(?:""[^"\n]*+)*+"|(?!"))[^{delimiter}\n]*+'
    valid_cells = re.match(rf"(?:(?:{one_line_cell}|{QUOTED_CELL} *+)[{delimiter}\n])*+", text)
    if valid_cells and valid_cells.end() < len(text):
        raise_error(valid_cells.end(), "is never closed")

    labels = None
    target_name = find_name(file.diagnostics.resolved_column, set(dialect.column_names))
    target_index = dialect.column_names.index(str(target_name))
    if file.options.is_labelled:
        distinct_labels = table[target_index].unique().drop_null().to_pylist()
        labels = {label.strip() for label in distinct_labels if "\n" not in label}
    multiline_rows = pa.chunked_array(
        [pc.indices_nonzero(pc.match_substring(column, "\n")) for column in table.columns]
    )
    for record in table.take(pc.unique(multiline_rows).sort()).to_pylist():
        cells = [cell or "" for cell in record.values()]
        lines = [line.split(delimiter) for line in delimiter.join(cells).split("\n")]
        rows = [line for line in lines if len(line) == len(cells)]
        labelled_count = sum(row[target_index].strip(' "') in (labels or ()) for row in rows)
        min_labelled_count = 1 if "\n" in cells[target_index] else 2
        is_all_rows = len(rows) == len(lines) - lines.count([""]) > 1
        if labelled_count >= min_labelled_count or (is_all_rows and _have_same_layout(rows)):
            cell = next(cell for cell in cells if "\n" in cell)
            position = text.find('"' + cell[:1000].replace('"', '""'))
            raise_error(max(position, 0), f"merges {len(lines):,} lines into one cell")


def _have_same_layout(rows: list[list[str]]) -> bool:
    """Return whether the lines have numbers in the same columns, as the rows of a table do."""
    flags_by_column = [
        {bool(_NUMBER.fullmatch(cell)) for cell in column if cell}
        for column in zip(*rows, strict=True)
    ]
    if any(len(flags) > 1 for flags in flags_by_column):
        return False
    is_full = [all(column) for column in zip(*rows, strict=True)]
    has_number_column = any(
        flags == {True} and full for flags, full in zip(flags_by_column, is_full, strict=True)
    )
    return has_number_column or len(is_full) >= _MIN_DISTINCTIVE_WIDTH
