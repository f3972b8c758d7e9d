"""Read the records of a file without labels, in chunks, and parse them by a schema."""

from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.errors import UserError
from apm.io.column_formats import CategoryFormat
from apm.io.input_file import InputFile
from apm.io.options import ReadOptions
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.reader import iter_raw_chunks
from apm.io.row_filters import exclude_rows, find_extra_headers, find_repeated_headers, find_totals
from apm.io.schema import TableSchema
from apm.io.schema_parser import SchemaParser
from apm.preprocessing.column_types import ColumnType
from apm.utils.messages import format_count

_EMPTY_AT_END = "empty, at the end"


class FeatureChunk(NamedTuple):
    features: pd.DataFrame
    other_columns: dict[str, RawColumn]  # those that are not features, and free text


class RecordReader:
    """An error about a whole column is raised only after the last chunk."""

    def __init__(
        self,
        path: Path,
        schema: TableSchema,
        parser: SchemaParser,
        *,
        header: int | str | None = None,
        worksheet: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self._schema = schema
        self._parser = parser
        if schema.has_header:
            expected_column = schema.features[0].name
        else:
            expected_column = schema.column_names[0]
            header = header or "none"
        options = ReadOptions(
            expected_column,
            header,
            worksheet,
            encoding,
            is_labelled=False,
            preferred_delimiter=schema.delimiter,
        )
        self._file = InputFile(path, options)
        self.row_count = 0

    def __iter__(self) -> Iterator[FeatureChunk]:
        schema = self._schema
        parser = self._parser
        # Free text often identifies a row too, as a name or a title does.
        consumed_names = {
            item.name for item in schema.features if item.column_type is not ColumnType.TEXT
        }
        for table, next_table in pairwise(chain(iter_raw_chunks(self._file), [None])):
            assert table is not None
            table = (
                parser.match_columns(table)
                if schema.has_header
                else parser.name_columns_by_position(table)
            )
            if self._file.diagnostics.has_layout:
                table = self._select_records(table, is_last=next_table is None)
            if table.row_count:
                self.row_count += table.row_count
                other_columns = {
                    name: column for name, column in table.items() if name not in consumed_names
                }
                yield FeatureChunk(parser.parse_features(table), other_columns)
        if not self.row_count:
            raise UserError(f"{self._file.path} has no rows.")
        parser.check_columns()

    def list_notes(self) -> list[str]:
        """Return the notes for the user on the chunks that have been read."""
        diagnostics = self._file.diagnostics
        notes = list(diagnostics.notes)
        if diagnostics.blank_line_count:
            notes.append(f"Skipped {format_count(diagnostics.blank_line_count, 'blank line')}.")
        notes.extend(
            f"Left out {format_count(count, 'row')}: {reason}."
            for reason, count in diagnostics.excluded_row_counts.items()
            if count
        )
        notes += self._parser.list_cell_notes() + self._parser.list_range_notes()
        notes += [f"{name!r} is empty." for name in self._parser.list_empty_columns()]
        return notes

    def _select_records(self, table: RawTable, is_last: bool) -> RawTable:
        """An empty row before a record is a record too, so that the later ones do not shift."""
        counts = self._file.diagnostics.excluded_row_counts
        if is_last:
            is_trailing = np.logical_and.accumulate(table.find_empty_rows()[::-1])[::-1]
            table = exclude_rows(table, {_EMPTY_AT_END: is_trailing}, counts)
        masks = {
            "repeats the header": find_repeated_headers(table, table[self._schema.features[0].name])
        }
        if not self.row_count:
            masks["a further header"] = find_extra_headers(table)
        if is_last:
            categories = {
                feature.name: feature.format.categories
                for feature in self._schema.features
                if isinstance(feature.format, CategoryFormat)
            }
            masks["a total"] = find_totals(table, None, categories)
        return exclude_rows(table, masks, counts)
