"""The data that a method is given, and the encoders for the formats that it may ask for."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer

from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.tasks import Task

_MAX_INDICATOR_COUNT = 100
_MISSING_CODE = -1


@dataclass(frozen=True)
class MethodInputs:
    """One run's data. It holds no test target."""

    X_train: Any  # an array if all columns are numbers, and otherwise a DataFrame
    y_train: np.ndarray
    X_test: Any
    seed: int
    column_names: list[str] | None = None
    groups: np.ndarray | None = None  # of the training rows
    duplicates: str = "auto"  # for the estimators' parameter of that name
    weights: np.ndarray | None = None  # of the training rows
    times: np.ndarray | None = None  # of the training rows, if validation must follow them
    task: Task = Task.CLASSIFICATION


def make_float64_converter() -> FunctionTransformer:
    """scikit-learn's linear regressors would round the target to the encoders' float32."""
    return FunctionTransformer(np.asarray, kw_args={"dtype": np.float64})


class FrameEncoder:
    """Converts rows to a DataFrame whose categories are those of the training rows.

    Some libraries reject an unseen category, so it becomes a missing value unless `keep_unseen`.
    """

    def __init__(self, column_names: list[str] | None, keep_unseen: bool) -> None:
        self._column_names = column_names
        self._keep_unseen = keep_unseen
        self._categories: dict[str, pd.Index] = {}

    def fit_transform(self, X: Any) -> pd.DataFrame:
        frame = self._make_frame(X)
        for name in frame.select_dtypes("category").columns:
            frame[name] = frame[name].cat.remove_unused_categories()
            self._categories[name] = frame[name].cat.categories
        return frame

    def transform(self, X: Any) -> pd.DataFrame:
        frame = self._make_frame(X)
        if not self._keep_unseen:
            for name, categories in self._categories.items():
                frame[name] = frame[name].cat.set_categories(categories)
        return frame

    def _make_frame(self, X: Any) -> pd.DataFrame:
        return pd.DataFrame(X, columns=self._column_names).reset_index(drop=True)


class IndicatorEncoder(TransformerMixin, BaseEstimator):
    """Keep numbers, and turn a column's `most` most frequent categories into indicators.

    A column's missing values have an indicator too, so that they differ from rare categories.
    """

    accepts_unseen_categories: ClassVar = True
    _indicates_missing: ClassVar = True

    def __init__(self, most: int | None = _MAX_INDICATOR_COUNT) -> None:
        self.most = most

    def fit(self, X: Any, y: object = None) -> Self:
        self.encoder_ = TableEncoder()
        self.codes_ = {}
        table = self.encoder_.fit_encode(X)
        for column in self.encoder_.categories_:
            values = table[:, column]
            codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            codes = np.sort(codes[np.argsort(-counts, kind="stable")[: self.most]])
            if self._indicates_missing and column in self.encoder_.unseen_:
                codes = np.append(codes, _MISSING_CODE)
            self.codes_[column] = codes
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = self.encoder_.encode(X)
        indicators = [
            np.nan_to_num(table[:, [column]], nan=_MISSING_CODE) == codes
            for column, codes in self.codes_.items()
        ]
        return np.hstack([np.delete(table, list(self.codes_), 1), *indicators], dtype=np.float32)
