"""`FeatureExtractor`, which derives numeric features from dates, free text and integer ids."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.multiclass import type_of_target

from apm.estimators.inner_cv import iter_inner_folds
from apm.estimators.training_data import TrainingData, make_training_data
from apm.preprocessing.calendar_encoder import CalendarEncoding
from apm.preprocessing.column_types import ColumnType, infer_string_type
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
    is_polars_categorical,
    iter_columns,
    rebuild_table,
)
from apm.preprocessing.integer_encoder import (
    IntegerEncoding,
    has_category_effect,
    has_repeated_integers,
)
from apm.preprocessing.target_encoder import TrainingTargets
from apm.preprocessing.text_encoder import TextColumn, TextEncoding
from apm.utils.dataframe import is_numeric
from apm.utils.estimator import Estimator, rollback_on_error
from apm.utils.tasks import Task
from apm.utils.validation import check_choice, check_fitted, check_table

type _Encoding = CalendarEncoding | IntegerEncoding | TextEncoding

_DAY = np.timedelta64(1, "D")
_REMOVED_TYPES = (ColumnType.TEXT, ColumnType.IDENTIFIER)
_MAX_TESTED_ROWS = 200_000  # for the test of a category effect


class FeatureExtractor(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Derive numeric features from dates, free text and integer ids, for any model.

    The output has the type of the input: an array, or a pandas or polars DataFrame. Its first
    columns are the numbers and categories, unchanged, and the dates and durations in days. The
    derived features follow, named as in ``created_weekday``. Free text and identifiers are
    removed. A table with nothing to derive or remove is returned as it is.

    Some features use the target. `fit_transform` computes those out of fold, so it differs from
    `fit` followed by `transform`, as in scikit-learn's `TargetEncoder`.

    Parameters
    ----------
    dates : bool, default=True
        Whether a date gets its day of year, day of month, weekday and hour. Times with a time zone
        are read in UTC.
    text : bool, default=True
        Whether strings that are free text are replaced by features of their hashed word and
        character n-grams, and those that are identifiers are removed. A column with a categorical
        dtype is neither.
    integers : bool, default=True
        Whether a column of repeated integers, if its values act as categories, also gets each
        value's count, and its class frequencies or mean target.
    keep_identifiers : bool, default=False
        Whether strings that look like identifiers are treated as free text.
    task : {"auto", "classification", "regression"}, default="auto"
        Whether `y` holds classes or quantities. "auto" is regression if `y` has a fractional
        number, so an integer quantity needs "regression".
    duplicates : {"auto", "group", "independent"}, default="auto"
        Whether rows with equal features stay in one fold, as in the estimators.
    random_state : int, RandomState or None, default=None
        Seeds the folds.

    Attributes
    ----------
    column_types_ : dict of int to str
        By column index, the type of each column that is changed: "date", "duration", "free text",
        "identifier", or "number" for integers that also get features.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> import pandas as pd
    >>> from apm import FeatureExtractor
    >>> X = pd.DataFrame({"sent": pd.to_datetime(["2024-01-01 09:30", "2024-01-01 18:00"])})
    >>> FeatureExtractor().fit_transform(X, ["a", "b"])["sent_hour"].tolist()
    [9.5, 18.0]
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    accepts_unseen_categories: ClassVar = False  # It passes them on to the next step.

    def __init__(
        self,
        *,
        dates: bool = True,
        text: bool = True,
        integers: bool = True,
        keep_identifiers: bool = False,
        task: str = "auto",
        duplicates: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.dates = dates
        self.text = text
        self.integers = integers
        self.keep_identifiers = keep_identifiers
        self.task = task
        self.duplicates = duplicates
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn each column's type and features."""
        self.fit_transform(X, y, sample_weight, groups)
        return self

    @rollback_on_error
    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit, and return the features of `X`. Rows of one group stay in one fold."""
        table = check_table(self, X, reset=True)
        data = make_training_data(table, y, sample_weight, groups, self._resolve_task(y))
        return self.fit_extract(table, cache(lambda: self._make_targets(data)))

    def fit_extract(self, X: Any, get_targets: Callable[[], TrainingTargets]) -> Any:
        """Like `fit_transform`, on given folds. `get_targets` is called only if it is needed."""
        for name in ("dates", "text", "integers", "keep_identifiers"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        table = check_table(self, X, reset=True)
        self.column_types_ = dict(self._infer_types(table, get_targets))
        if list(self.column_types_.values()) == [ColumnType.IDENTIFIER] * table.shape[1]:
            self.column_types_ = dict.fromkeys(self.column_types_, ColumnType.TEXT.value)
        self._encodings: dict[int, _Encoding] = {}
        features = {}
        for index, column_type in self.column_types_.items():
            if column_type == ColumnType.IDENTIFIER:
                continue
            values = self._read_column(table, index)
            if column_type == ColumnType.DURATION:
                features[index] = values
            elif column_type == ColumnType.DATE:
                encoding = CalendarEncoding.fit(values)
                self._encodings[index], features[index] = encoding, encoding(values)
            else:
                cls = TextEncoding if column_type == ColumnType.TEXT else IntegerEncoding
                self._encodings[index], features[index] = cls.fit(values, get_targets())
        return self._build_output(table, features)

    def transform(self, X: Any) -> Any:
        """Return the features of `X`, whose columns must be those of `fit`."""
        check_fitted(self, "column_types_")
        table = check_table(self, X, reset=False)
        features = {}
        for index, column_type in self.column_types_.items():
            if column_type != ColumnType.IDENTIFIER:
                values = self._read_column(table, index)
                encoding = self._encodings.get(index)
                features[index] = encoding(values) if encoding else values
        return self._build_output(table, features)

    def count_retained_columns(self) -> int:
        """Return the number of output columns that precede the derived features."""
        removed_count = sum(name in _REMOVED_TYPES for name in self.column_types_.values())
        return self.n_features_in_ - removed_count

    def _resolve_task(self, y: Any) -> Task:
        check_choice("task", self.task, ("auto", *(task.value for task in Task)))
        if self.task != "auto":
            return Task(self.task)
        is_continuous = y is not None and type_of_target(y, input_name="y") == "continuous"
        return Task.REGRESSION if is_continuous else Task.CLASSIFICATION

    def _make_targets(self, data: TrainingData) -> TrainingTargets:
        data, _ = data.group_duplicates(self.duplicates)
        order = check_random_state(self.random_state).permutation(data.used_indices)
        folds = [rows for _, rows in iter_inner_folds(data, order, target_row_count=np.inf)]
        y = data.y if data.task is Task.REGRESSION else np.unique(data.y, return_inverse=True)[1]
        weights = data.full_weights / data.full_weights[order].mean()
        # Merged duplicates have weight 0, but must get the features of their fold too.
        if data.groups is not None:
            folds = [np.flatnonzero(np.isin(data.groups, data.groups[rows])) for rows in folds]
        return TrainingTargets(y, weights, folds, data.task)

    def _infer_types(
        self, table: Any, get_targets: Callable[[], TrainingTargets]
    ) -> Iterator[tuple[int, str]]:
        """Yield the index and the type of each column that is to be changed."""
        if sparse.issparse(table) or (not self.integers and is_numeric(table)):
            return
        names = getattr(self, "feature_names_in_", [""] * table.shape[1])
        for index, column in enumerate(iter_columns(table)):
            if is_categorical(column) or is_polars_categorical(table, index):
                continue
            match column_type := infer_value_type(column):
                case ColumnType.DATE | ColumnType.DURATION if self.dates:
                    yield index, column_type.value
                case ColumnType.NUMBER if self.integers and _is_categorical_integer(
                    column, get_targets
                ):
                    yield index, column_type.value
                case ColumnType.TEXT if self.text:
                    column_type = self._infer_string_type(names[index], column)
                    if column_type is not ColumnType.CATEGORY:
                        yield index, column_type.value

    def _infer_string_type(self, name: str, column: Column) -> ColumnType:
        codes, values = factorize_column(column)
        if not all(isinstance(value, str) for value in values):
            return ColumnType.CATEGORY  # `TableEncoder` reports the mixed types.
        column_type = infer_string_type(name, values, int((codes >= 0).sum()))
        if column_type is ColumnType.IDENTIFIER and self.keep_identifiers:
            return ColumnType.TEXT
        return column_type

    def _read_column(self, table: Any, index: int) -> Any:
        """Return a column in the form that its encoding takes, or a duration in days."""
        column = get_column(table, index)
        column_type = ColumnType(self.column_types_[index])
        if not check_value_type(column, column_type, describe_column(self, index)):
            column = np.full(len(column), None)
        match column_type:
            case ColumnType.DATE:
                return convert_to_times(column, "datetime64[us]")
            case ColumnType.DURATION:
                return (convert_to_times(column, "timedelta64[us]") / _DAY)[:, None]
            case ColumnType.TEXT:
                codes, values = factorize_column(column)
                return TextColumn(np.where(codes < 0, len(values), codes), [*map(str, values), ""])
        return convert_to_numbers(column, np.float64)

    def _build_output(self, table: Any, features: dict[int, np.ndarray]) -> Any:
        if not self.column_types_:
            return table
        names = list(map(str, getattr(table, "columns", range(table.shape[1]))))
        replacements: dict[int, np.ndarray | None] = {}
        new_columns: dict[str, np.ndarray] = {}
        for index, column_type in self.column_types_.items():
            if column_type in _REMOVED_TYPES:
                replacements[index] = None
            columns = list(features[index].T) if index in features else []
            if column_type in (ColumnType.DATE, ColumnType.DURATION):
                replacements[index] = columns.pop(0)
            suffixes = self._encodings[index].feature_names if columns else []
            for suffix, column in zip(suffixes, columns, strict=True):
                name = f"{names[index]}_{suffix}"
                while name in new_columns or name in names:
                    name += "_"
                new_columns[name] = column
        return rebuild_table(table, replacements, new_columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.target_tags.required = True
        return tags


def _is_categorical_integer(column: Column, get_targets: Callable[[], TrainingTargets]) -> bool:
    try:
        numbers = convert_to_numbers(column, np.float64)
    except TypeError, OverflowError:  # `TableEncoder` reports the unsupported value.
        return False
    if not has_repeated_integers(numbers):
        return False
    y, weights, folds, task = get_targets()
    if not folds:
        return False
    rows = np.concatenate(folds)[:_MAX_TESTED_ROWS]
    rows = rows[weights[rows] > 0]
    return has_category_effect(numbers[rows], task.encode_targets(y[rows]))
