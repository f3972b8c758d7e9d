"""Encoding of any table as the float32 array that the kernels read."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from apm.preprocessing.column_types import ColumnType
from apm.preprocessing.columns import (
    Column,
    check_value_type,
    convert_to_numbers,
    convert_to_times,
    describe_column,
    factorize_column,
    get_column,
    infer_value_type,
    is_categorical,
    iter_columns,
)
from apm.preprocessing.float32_precision import (
    MAX_EXACT_INTEGER,
    Spacing,
    find_precision_loss_columns,
    find_spacing,
)
from apm.preprocessing.unseen_categories import UnseenCategory, choose_substitutes
from apm.utils.dataframe import get_dtypes, is_numeric
from apm.utils.estimator import Estimator
from apm.utils.validation import check_table

SECOND = np.timedelta64(1, "s")


class TableEncoder(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Encode an array, list, sparse matrix or DataFrame as a C-ordered float32 array.

    Missing values become NaN. Text and categorical columns become the codes 0, 1, ... of the
    categories seen in `fit`. Any other category becomes NaN or, if the column had missing values
    in `fit`, the next code. Dates and durations become seconds. Where float32 would merge a
    column's distinct values, they are shifted and, if need be, spaced out in the same order. A
    C-ordered float32 array is returned without a copy.

    Attributes
    ----------
    categories_ : dict of int to ndarray
        By column index, the categories in the order of their codes: a Categorical's own
        order, or sorted text.
    unseen_ : dict of int to UnseenCategory
        By column index, the code of unseen categories, where that is not NaN.
    origins_ : dict of int to datetime64
        By column index, the earliest date in `fit`. Dates count from it because float32 seconds
        since 1970 cannot tell one minute from the next.
    spacings_ : dict of int to Spacing
        By column index, how such values are shifted and spaced.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from apm import TableEncoder
    >>> TableEncoder().fit([[1.5, "red"], [2.0, "blue"]]).transform([[3.0, "red"], [4.0, "pink"]])
    array([[ 3.,  1.],
           [ 4., nan]], dtype=float32)
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn each column's type and encoding."""
        self.fit_encode(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> np.ndarray:
        """Learn each column's type and encoding, and encode `X`."""
        return self.fit_encode(X)

    def transform(self, X: Any) -> np.ndarray:
        """Encode `X`, whose columns must be those of `fit`."""
        return self.encode(X)

    def fit_encode(self, X: Any) -> np.ndarray:
        """Return the array of `fit_transform`, whatever `set_output` or `set_config` selects."""
        table = _convert_to_dense(check_table(self, X, reset=True))
        self.categories_: dict[int, np.ndarray] = {}
        self.unseen_: dict[int, UnseenCategory] = {}
        self.origins_: dict[int, np.datetime64] = {}
        self._codes: dict[int, dict[object, int]] = {}
        self._durations: set[int] = set()
        if not is_numeric(table):
            for index, column in enumerate(iter_columns(table)):
                self._apply_to_column(self._fit_column, index, column)
        self.spacings_: dict[int, Spacing] = {}
        if all(
            isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32)
            for dtype in get_dtypes(table)
        ):
            return self._convert_to_float32(self._encode_columns(table, np.float32), table)
        numbers = self._encode_columns(table, np.float64)
        self._fit_unseen_categories(numbers)
        self._fit_spacings(numbers, table)
        return self._convert_to_float32(numbers, table)

    def encode(self, X: Any) -> np.ndarray:
        """Return the array of `transform`, whatever `set_output` or `set_config` selects."""
        table = _convert_to_dense(check_table(self, X, reset=False))
        return self._convert_to_float32(self._encode_columns(table, np.float32), table)

    def _fit_column(self, index: int, column: Column) -> None:
        if is_categorical(column):
            codes = column.array.codes
            used_codes = np.bincount(codes[codes >= 0]).nonzero()[0]
            self._set_categories(index, column.dtype.categories.to_numpy(dtype=object)[used_codes])
            return
        value_type = infer_value_type(column)
        if value_type in (ColumnType.TEXT, ColumnType.EMPTY):
            distinct_values = factorize_column(column)[1]
            if invalid_values := [value for value in distinct_values if not isinstance(value, str)]:
                raise ValueError(
                    f"{describe_column(self, index)} mixes text with other values, such as "
                    f"{invalid_values[0]!r}. Convert it to text or to numbers."
                )
            self._set_categories(index, np.sort(distinct_values))
        elif value_type is ColumnType.DATE:
            self.origins_[index] = np.fmin.reduce(convert_to_times(column, "datetime64[us]"))
        elif value_type is ColumnType.DURATION:
            self._durations.add(index)

    def _set_categories(self, index: int, categories: np.ndarray) -> None:
        self.categories_[index] = categories
        self._codes[index] = {category: code for code, category in enumerate(categories)}

    def _fit_unseen_categories(self, numbers: np.ndarray) -> None:
        for index, categories in self.categories_.items():
            is_missing = np.isnan(numbers[:, index])
            if len(categories) and is_missing.any():
                category_counts = np.bincount(numbers[~is_missing, index].astype(np.intp))
                substitutes = choose_substitutes(category_counts, seed=index)
                self.unseen_[index] = UnseenCategory(len(categories), substitutes)

    def _fit_spacings(self, numbers: np.ndarray, table: Any) -> None:
        time_columns = {*self.origins_, *self._durations}
        with np.errstate(over="ignore", invalid="ignore"):
            is_lossy = find_precision_loss_columns(numbers)
            is_candidate = is_lossy.copy()
            max_magnitude = max(np.fmax.reduce(numbers, None), -np.fmin.reduce(numbers, None))
            if max_magnitude > MAX_EXACT_INTEGER:
                column_magnitudes = np.fmax(np.fmax.reduce(numbers), -np.fmin.reduce(numbers))
                is_candidate |= column_magnitudes > MAX_EXACT_INTEGER
            for index in time_columns.union(np.flatnonzero(is_candidate).tolist()):
                _, values = self._get_exact_values(index, table)
                if not np.isfinite(values.astype(np.float32)).all():
                    continue  # `_convert_to_float32` raises the error for this column.
                is_exact = index in time_columns or (values % 1 == 0).all()
                if (is_exact or is_lossy[index]) and (spacing := find_spacing(values, is_exact)):
                    self.spacings_[index] = spacing

    def _encode_columns(self, table: Any, dtype: type) -> np.ndarray:
        # Overflow gives infinity, which `_convert_to_float32` rejects.
        with np.errstate(over="ignore"):
            if is_numeric(table) and not (self.categories_ or self.origins_ or self._durations):
                return convert_to_numbers(table, dtype)
            numbers: np.ndarray = np.empty(table.shape, dtype, order="F")
            for index, column in enumerate(iter_columns(table)):
                numbers[:, index] = self._apply_to_column(self._encode_column, index, column)
            return numbers

    def _convert_to_float32(self, numbers: np.ndarray, table: Any) -> np.ndarray:
        if self.spacings_ or numbers.dtype != np.float32:
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32, order="C")
        encoded = np.ascontiguousarray(numbers)
        if np.isinf(encoded).any():
            index = int(np.isinf(encoded).any(axis=0).argmax())
            raise ValueError(
                f"{describe_column(self, index)} contains infinity or a value too large "
                "for float32."
            )
        for index, spacing in self.spacings_.items():
            is_present, values = self._get_exact_values(index, table)
            encoded[is_present, index] = spacing.encode(values)
        return encoded

    def _get_exact_values(self, index: int, table: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of a column's non-missing values, and those values at full precision."""
        column = get_column(table, index)
        numbers = np.broadcast_to(self._encode_column(index, column), len(column))
        is_present = ~np.isnan(numbers)
        if (
            np.abs(numbers[is_present]).max(initial=0) >= 2**53
            and infer_value_type(column) is ColumnType.NUMBER
        ):
            raw_values = np.asarray(column[is_present])
            if raw_values.dtype == object:
                raw_values = np.array(raw_values.tolist())
            if raw_values.dtype.kind in "iu":
                return is_present, raw_values
        return is_present, numbers[is_present]

    def _encode_column(self, index: int, column: Column) -> np.ndarray | float:
        if index in self._codes:
            value_indices, distinct_values = factorize_column(column)
            codes = np.array([self._codes[index].get(value, np.nan) for value in distinct_values])
            is_unseen = np.isnan(codes)
            if is_unseen.any():
                self._check_category_types(index, distinct_values[is_unseen])
                if index in self.unseen_:
                    codes[is_unseen] = self.unseen_[index].code
            return np.append(codes, np.nan).astype(np.float32)[value_indices]

        expected_type = ColumnType.NUMBER
        if index in self.origins_:
            expected_type = ColumnType.DATE
        elif index in self._durations:
            expected_type = ColumnType.DURATION
        if not check_value_type(column, expected_type, describe_column(self, index)):
            return np.nan
        if expected_type is ColumnType.DATE:
            return _convert_to_seconds(column, "datetime64[us]", self.origins_[index])
        if expected_type is ColumnType.DURATION:
            return _convert_to_seconds(column, "timedelta64[us]", 0 * SECOND)
        return convert_to_numbers(column, np.float64)

    def _check_category_types(self, index: int, unseen: np.ndarray) -> None:
        """Reject 7 for the category "7", and the reverse: every value would count as unseen."""
        is_text_flags = {isinstance(category, str) for category in self.categories_[index]}
        invalid_values = [value for value in unseen if isinstance(value, str) not in is_text_flags]
        if is_text_flags and invalid_values:
            fitted_type = "text" if True in is_text_flags else "categories that are not text"
            raise ValueError(
                f"{describe_column(self, index)} held {fitted_type} in fit, but now "
                f"{invalid_values[0]!r}. Convert it to its type in fit."
            )

    def _apply_to_column(
        self, step: Callable[[int, Column], Any], index: int, column: Column
    ) -> Any:
        """Return `step(index, column)`. If a value has an unsupported type, name the column."""
        try:
            return step(index, column)
        except (TypeError, OverflowError) as error:
            raise TypeError(f"{describe_column(self, index)} cannot be encoded: {error}") from error

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _convert_to_dense(table: Any) -> Any:
    if sparse.issparse(table):
        is_exact_in_float32 = np.abs(table.data).max(initial=0) <= MAX_EXACT_INTEGER
        return (table.astype(np.float32) if is_exact_in_float32 else table).toarray(order="C")
    return table


def _convert_to_seconds(column: Column, dtype: str, origin: np.generic) -> np.ndarray:
    times = convert_to_times(column, dtype)
    seconds = (times - origin) / SECOND
    # Nanosecond dtypes cannot represent every date, so the remainder is added separately.
    if "[ns" in str(column.dtype):
        seconds += (np.asarray(column, dtype=dtype.replace("us", "ns")) - times) / SECOND
    return seconds
