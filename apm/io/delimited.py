"""The reader for delimited text, on pyarrow."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from apm.errors import CellError
from apm.io.csv_dialect import QUOTED_CELL, CsvDialect, detect_dialect, strip_padding
from apm.io.input_file import InputFile
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.stray_quotes import check_quotes
from apm.io.strings import find_name

_BLOCK_BYTES = 2**22
_MAX_BLOCK_BYTES = 2**31 - 1
_BLOCK_BYTES_PER_COLUMN = 2**14  # Each block has an overhead for each column.


def read_delimited(file: InputFile, content: bytes) -> RawTable:
    content = file.convert_to_utf8(content)
    return _read_rows(file, content, detect_dialect(file, content))


def iter_delimited_chunks(file: InputFile, blocks: Iterator[str]) -> Iterator[RawTable]:
    """Yield a table for each block of text. The first block contains the header."""
    text = next(blocks)
    line_offset = 0
    dialect = detect_dialect(file, text.encode())
    for block in blocks:
        end = _find_last_row_end(text, dialect.delimiter)
        yield _read_rows(file, text[:end].encode(), dialect, line_offset)
        line_offset += text.count("\n", 0, end)
        text = text[end:] + block
        dialect = dialect._replace(header_line_count=0)
    yield _read_rows(file, text.encode(), dialect, line_offset)


def _read_rows(
    file: InputFile, content: bytes, dialect: CsvDialect, line_offset: int = 0
) -> RawTable:
    delimiter, column_names, header_line_count = dialect
    if not find_name(file.diagnostics.resolved_column, set(column_names)):
        # The caller reports the missing column, so the rows need not be parsed.
        return RawTable.from_columns(RawColumn.from_cells(name, []) for name in column_names)
    if not content.endswith(b"\n"):
        content += b"\n"
    line_count = _count_lines(content) - header_line_count
    file.check_cell_count(line_count * len(column_names))
    content = strip_padding(content, delimiter)
    table, malformed_rows = _parse_rows(content, dialect)
    if malformed_rows:
        row = malformed_rows[0]
        position = content.find(b"\n%s\n" % row.text.partition("\n")[0].encode())
        line_number = content.count(b"\n", 0, position + 1) + 1
        raise CellError(
            f"The header of {file.path} has {len(column_names)} cells, but the row "
            f"{row.text[:60]!r} on line {line_offset + line_number:,} has {row.actual_columns}. "
            "Fix or delete that row.",
            row.text[:60],
        )
    blank_line_count = line_count - len(table)
    if blank_line_count and b'"' in content:
        check_quotes(file, content.decode(), table, dialect, line_offset)
        newline_counts = (pc.count_substring(column, "\n") for column in table.columns)
        blank_line_count -= sum(pc.sum(counts, min_count=0).as_py() for counts in newline_counts)
    file.diagnostics.blank_line_count += blank_line_count
    return RawTable.from_columns(
        RawColumn(name, text_cells=cells, strips_only_ascii=file.diagnostics.is_encoding_uncertain)
        for name, cells in zip(column_names, table.columns, strict=True)
    )


def _count_lines(content: bytes) -> int:
    """This is ten times as fast as `bytes.count`."""
    characters = np.frombuffer(content, np.uint8)
    blocks = np.array_split(characters, len(content) // 2**18 + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _find_last_row_end(text: str, delimiter: str) -> int:
    """Return the index after the last complete row.

    If no row is complete, cut at the last line, so that an unclosed quote raises an error instead
    of being carried into every later block.
    """
    if '"' in text:
        cell = rf'(?: *{QUOTED_CELL}|(?! *"))[^{delimiter}\n]*+'
        complete_rows = re.match(rf"(?:{cell}(?:[{delimiter}]{cell})*+\n)*+", text)
        if complete_rows and complete_rows.end():
            return complete_rows.end()
    return text.rfind("\n") + 1


def _parse_rows(content: bytes, dialect: CsvDialect) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """Return the rows of data that have the header's width, and the first other that has values."""
    delimiter, column_names, header_line_count = dialect
    names = list(map(str, range(len(column_names))))
    start = 0
    for _ in range(header_line_count):
        start = content.find(b"\n", start) + 1 or len(content)
    if start == len(content):
        return pa.schema((name, pa.string()) for name in names).empty_table(), []
    malformed_rows: list[csv.InvalidRow] = []

    def record_malformed_row(row: csv.InvalidRow) -> str:
        if not malformed_rows and row.text.replace(delimiter, "").strip():
            malformed_rows.append(row)
        return "skip"

    def read_csv(read_options: csv.ReadOptions, **parse_options: object) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(content).slice(start)),
            read_options,
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in content,
                # In a table of one column, a blank line is a row with a missing value.
                ignore_empty_lines=len(names) > 1,
                **parse_options,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    block_size = min(max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(names)), _MAX_BLOCK_BYTES)
    try:
        return read_csv(csv.ReadOptions(block_size=block_size, column_names=names)), []
    except pa.ArrowInvalid:
        # One thread finds the first malformed row, and one block holds any unclosed quote.
        options = csv.ReadOptions(
            use_threads=False, block_size=_MAX_BLOCK_BYTES, column_names=names
        )
        return read_csv(options, invalid_row_handler=record_malformed_row), malformed_rows
