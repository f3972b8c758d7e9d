"""Access to the columns of an array or of a pandas or polars DataFrame, importing neither."""

import datetime
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from apm.preprocessing.column_types import ColumnType
from apm.utils.dataframe import NUMERIC_KINDS, is_pandas, is_polars

Column = Any  # a pandas Series or a 1-D array

_PLURALS = {
    ColumnType.NUMBER: "numbers",
    ColumnType.DATE: "dates",
    ColumnType.DURATION: "durations",
    ColumnType.TEXT: "text",
}


def iter_columns(table: Any) -> Iterator[Column]:
    if isinstance(table, np.ndarray):
        return iter(table.T)
    if is_polars(table):
        return (column.to_numpy() for column in table)
    return (column for _, column in table.items())


def get_column(table: Any, index: int) -> Column:
    if is_polars(table):
        return table.to_series(index).to_numpy()
    return table.iloc[:, index] if is_pandas(table) else table[:, index]


def rebuild_table(
    table: Any, replacements: Mapping[int, np.ndarray | None], new_columns: Mapping[str, np.ndarray]
) -> Any:
    """Return a table of the same type, with columns replaced by index, and others appended.

    A replacement of None removes the column. Column names become strings.
    """
    is_array = isinstance(table, np.ndarray)
    columns = list(table.iter_columns() if is_polars(table) else iter_columns(table))
    for index, values in replacements.items():
        columns[index] = values
    names = range(len(columns)) if is_array else table.columns
    named_columns = {
        str(name): column for name, column in zip(names, columns, strict=True) if column is not None
    } | dict(new_columns)
    if is_array:
        dtype = object if table.dtype.kind in "OU" else np.float64
        return np.column_stack([column.astype(dtype) for column in named_columns.values()])
    if is_polars(table):
        return type(table)(named_columns)
    arrays = {name: getattr(column, "array", column) for name, column in named_columns.items()}
    return sys.modules["pandas"].DataFrame(arrays, table.index, copy=False)


def describe_column(estimator: Any, index: int) -> str:
    """Return how an error message names a column of a fitted estimator's input."""
    names = getattr(estimator, "feature_names_in_", range(estimator.n_features_in_))
    return f"Column {names[index]!r} of X"


def is_categorical(column: Column) -> bool:
    return hasattr(column.dtype, "categories")


def is_polars_categorical(table: Any, index: int) -> bool:
    """Such a column becomes plain strings in `iter_columns`."""
    return is_polars(table) and hasattr(table.to_series(index).dtype, "categories")


def infer_value_type(column: Column) -> ColumnType:
    """Return the type that the dtype or the values have. Any strings give `TEXT`."""
    kind = column.dtype.kind
    if kind in NUMERIC_KINDS:
        return ColumnType.NUMBER
    if kind in "Mm":
        return ColumnType.DATE if kind == "M" else ColumnType.DURATION
    if column.dtype.type is str:
        return ColumnType.TEXT
    values = np.asarray(column, dtype=object)
    value_types = set(map(type, values[~find_missing(values)]))
    if not value_types:
        return ColumnType.EMPTY
    if any(issubclass(value_type, str) for value_type in value_types):
        return ColumnType.TEXT
    if all(issubclass(value_type, datetime.date | np.datetime64) for value_type in value_types):
        return ColumnType.DATE
    if all(
        issubclass(value_type, datetime.timedelta | np.timedelta64) for value_type in value_types
    ):
        return ColumnType.DURATION
    return ColumnType.NUMBER


def check_value_type(column: Column, expected_type: ColumnType, description: str) -> bool:
    """Return False if all values are missing. Raise a `ValueError` if they have another type."""
    value_type = infer_value_type(column)
    if value_type is expected_type:
        return True
    if find_missing(np.asarray(column, dtype=object)).all():
        return False
    raise ValueError(
        f"{description} held {_PLURALS[expected_type]} in fit, but now {_PLURALS[value_type]}."
    )


def find_missing(values: np.ndarray) -> np.ndarray:
    if pandas := sys.modules.get("pandas"):  # pd.NA cannot be compared
        return pandas.isna(values)
    return (values != values) | (values == np.array(None))


def factorize_column(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Return each element's index among the distinct values (-1 if missing), and those values."""
    if is_categorical(column):
        return column.array.codes, column.dtype.categories.to_numpy(dtype=object)
    if is_pandas(column):
        value_indices, distinct_values = column.factorize()
        return value_indices, distinct_values.to_numpy(dtype=object)
    values = column.astype(object)
    is_present = ~find_missing(values)
    index_by_value: dict[object, int] = {}
    value_indices = np.full(len(values), -1)
    value_indices[is_present] = [
        index_by_value.setdefault(value, len(index_by_value)) for value in values[is_present]
    ]
    return value_indices, np.fromiter(index_by_value, dtype=object)


def convert_to_numbers(values: Any, dtype: type) -> np.ndarray:
    """Convert a column or a whole table, with NaN for missing values."""
    if is_polars(values):
        values = values.to_numpy()
    if not isinstance(values, np.ndarray):
        if values.ndim == 2 or values.dtype.kind in NUMERIC_KINDS:
            return values.to_numpy(dtype=dtype, na_value=np.nan)
        values = values.to_numpy(dtype=object)
    if values.dtype == object:
        values = np.where(find_missing(values), np.nan, values)
    return values.astype(dtype, copy=False)


def convert_to_times(column: Column, dtype: str) -> np.ndarray:
    """Convert to numpy's dates or durations. Dates with a time zone are read in UTC."""
    if column.dtype.kind in "Mm":
        return np.asarray(column, dtype=dtype)
    values = np.asarray(column, dtype=object)
    return np.where(find_missing(values), np.array(None), values).astype(dtype)
