"""Conversion, row selection and chunking of the table types that estimators accept."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils import check_array

from apm.utils.threads import map_in_threads

NUMERIC_KINDS = "biuf"
CHUNK_ROW_COUNT = 16384  # amortizes the cost of loading each tree into the CPU cache
CHUNK_ELEMENT_COUNT = 1 << 23
_MIN_ROWS_PER_THREAD = 256


def is_pandas(value: object) -> bool:
    # Avoid the slow import: if `value` is a pandas object, pandas is already in `sys.modules`.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_polars(value: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame)


def convert_table(X: Any) -> Any:
    """Return `X` as a non-empty, two-dimensional DataFrame, array or CSR matrix."""
    if (type(X) is np.ndarray or is_pandas(X)) and X.ndim == 2 and X.size:
        if not any(dtype.kind == "c" for dtype in get_dtypes(X)):
            return X
        raise ValueError("Complex data not supported: X has a complex dtype; expected real values.")
    if is_polars(X) and all(X.shape):  # Conversion to an array would cast dates to numbers.
        return X
    if is_pandas(X):
        X = X.to_numpy()  # `check_array` then raises its standard error about the shape.
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # A string dtype would convert the numbers to strings.
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")


def get_dtypes(table: Any) -> list[Any]:
    """Return the dtype of each column of a DataFrame, or the single dtype of an array."""
    if is_polars(table):
        return [column.to_numpy().dtype for column in table.head(0)]
    return table.dtypes.tolist() if is_pandas(table) else [table.dtype]


def is_numeric(table: Any) -> bool:
    """Return whether a result of `convert_table` has numeric columns only."""
    return all(dtype.kind in NUMERIC_KINDS for dtype in get_dtypes(table))


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Select `rows` of a validated table by position. A DataFrame stays a DataFrame."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def iter_row_chunks(X: Any, chunk_size: int) -> Iterator[Any]:
    """Yield `X` in chunks of at most `chunk_size` rows."""
    if X.shape[0] <= chunk_size:
        return iter([X])
    starts = range(0, X.shape[0], chunk_size)
    return (take_rows(X, slice(start, start + chunk_size)) for start in starts)


def apply_in_chunks(
    function: Callable[[Any], np.ndarray], X: Any, n_jobs: int | None, elements_per_row: int = 1
) -> np.ndarray:
    """Apply `function` to chunks of the rows of `X`, so that its working memory is bounded.

    `elements_per_row` is the number of array elements that `function` allocates for one row. It
    matters only if it exceeds the number of columns.
    """
    row_count, column_count = X.shape
    max_chunk_size = min(
        CHUNK_ROW_COUNT, CHUNK_ELEMENT_COUNT // max(column_count, elements_per_row) + 1
    )
    if row_count <= min(max_chunk_size, _MIN_ROWS_PER_THREAD):
        return function(X)
    thread_count = effective_n_jobs(n_jobs)
    chunk_count = math.ceil(row_count / (max_chunk_size * thread_count)) * thread_count
    chunk_size = min(max(math.ceil(row_count / chunk_count), _MIN_ROWS_PER_THREAD), max_chunk_size)
    if chunk_size >= row_count:
        return function(X)
    row_slices = [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]
    sklearn_config = get_config()  # It is thread-local, so workers do not inherit it.

    def process_chunk(row_slice: slice) -> np.ndarray:
        with config_context(**sklearn_config):
            return function(take_rows(X, row_slice))

    chunk_results = map_in_threads(process_chunk, row_slices, n_jobs)
    first_result = next(chunk_results)
    result = np.empty((row_count, *first_result.shape[1:]), first_result.dtype)
    result[row_slices[0]] = first_result
    for row_slice, chunk_result in zip(row_slices[1:], chunk_results, strict=True):
        result[row_slice] = chunk_result
    return result
