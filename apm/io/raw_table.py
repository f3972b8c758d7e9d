"""A table of `RawColumn`s, which every reader returns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from apm.io.raw_column import RawColumn
from apm.io.strings import normalize_column_name

_INDEX_COLUMN = re.compile(r"__index_level_\d+__|__null_dask_index__")


class RawTable(Mapping[str, RawColumn]):
    """The columns by name, in the file's order. `len` is their number."""

    def __init__(
        self, columns: Iterable[RawColumn], repeated_names: Mapping[str, str] = {}
    ) -> None:
        self._columns = {column.name: column for column in columns}
        self.repeated_names = repeated_names  # the header's name, by the name that replaces it

    @classmethod
    def from_columns(cls, columns: Iterable[RawColumn]) -> Self:
        """Give each column a distinct name, and drop those that have no name and no value.

        As in pandas, the second column named `x` becomes `x.1`.
        """
        named_columns = [(normalize_column_name(column.name), column) for column in columns]
        header = {name for name, _ in named_columns}
        renamed_columns: dict[str, RawColumn] = {}
        repeated_names = {}
        repeat_counts: dict[str, int] = {}
        for number, (header_name, column) in enumerate(named_columns, start=1):
            if not header_name and column.find_empty_cells().all():
                continue
            name = base_name = header_name or f"unnamed {number}"
            while name in renamed_columns or (name != base_name and name in header):
                repeat_counts[base_name] = repeat_counts.get(base_name, 0) + 1
                name = f"{base_name}.{repeat_counts[base_name]}"
            if name != base_name:
                repeated_names[name] = base_name
            renamed_columns[name] = column if name == column.name else replace(column, name=name)
        return cls(renamed_columns.values(), repeated_names)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        return cls.from_columns(
            RawColumn.from_arrow(name, values)
            for name, values in zip(table.column_names, table.columns, strict=True)
            if not _INDEX_COLUMN.fullmatch(name)
        )

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """Convert a pandas DataFrame, or one that exports Arrow, such as polars'."""
        if not isinstance(frame, pd.DataFrame):
            return cls.from_arrow(pa.table(frame))
        return cls.from_columns(
            _convert_series(str(name), column) for name, column in frame.items()
        )

    def __getitem__(self, name: str) -> RawColumn:
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @property
    def row_count(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def select_rows(self, row_mask: np.ndarray) -> RawTable:
        if row_mask.all():
            return self
        row_indices = np.flatnonzero(row_mask)
        return RawTable((column.take(row_indices) for column in self.values()), self.repeated_names)

    def rename_columns(self, new_names: Mapping[str, str]) -> RawTable:
        columns = (
            replace(column, name=new_names[name]) if new_names.get(name, name) != name else column
            for name, column in self.items()
        )
        return RawTable(columns, self.repeated_names)

    def find_empty_rows(self, first_name: str | None = None) -> np.ndarray:
        """The column `first_name` is searched first, which is fast if it has few values."""
        row_indices = np.arange(self.row_count)
        first_columns = [self[first_name]] if first_name else []
        for column in [*first_columns, *self.values()]:
            if not len(row_indices):
                break
            cells = column if len(row_indices) == len(column) else column.take(row_indices)
            row_indices = row_indices[cells.find_empty_cells()]
        is_empty = np.zeros(self.row_count, bool)
        is_empty[row_indices] = True
        return is_empty


def _convert_series(name: str, column: pd.Series) -> RawColumn:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = _convert_series(name, column.cat.categories.to_series())
        codes = column.cat.codes.to_numpy()
        return replace(
            categories.take(np.ma.masked_less(codes, 0)),
            declared_categories=tuple(categories.strings.value_list),
        )
    if column.dtype == object or isinstance(column.dtype, pd.SparseDtype | pd.IntervalDtype):
        return RawColumn.from_cells(name, column.to_numpy(object, na_value=None).tolist())
    return RawColumn.from_arrow(name, pa.array(column, from_pandas=True))
