"""`TableModel`: what `apm fit` stores."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.metaestimators import available_if

from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.members import (
    predict_aligned_proba,
    predict_values,
    supports_unseen_categories,
    unwrap_model,
)
from apm.estimators.quantiles import has_quantiles, predict_quantiles
from apm.io.options import ParseOptions
from apm.io.raw_table import RawTable
from apm.io.schema import TableSchema
from apm.io.schema_parser import SchemaParser
from apm.io.training_summary import TrainingSummary
from apm.utils.estimator import Estimator
from apm.utils.tasks import Task
from apm.utils.validation import check_quantiles

_LABEL_PARSERS: dict[str, Callable[[str], object]] = {
    "text": str,
    "integer": int,
    "float": float,
    "boolean": lambda name: name.lower() == "true",
}
_ROW_METHODS = ("explain", "rejected")  # of a market


class TableModel(Estimator):
    """A fitted model that reads a DataFrame as `apm predict` reads a file.

    It is a `ClassificationTableModel` or a `RegressionTableModel`. Columns are matched by name, and
    others are ignored. Cells may be typed, or text as in a file. The fitted attributes of
    `estimator`, such as `pool_weights_`, are this model's too. scikit-learn's `clone` returns the
    unfitted method.

    Parameters
    ----------
    estimator : classifier or regressor
        The fitted method. It takes the result of `extract_features`.
    feature_extractor : FeatureExtractor or None
    table_schema : dict
        How the training file was read, as JSON.
    training_summary : dict or None
        What `apm info` reports about the training rows.
    decimal, dates, timezone : str, default=None
        The notation of the rows to predict, as for the options of `apm predict`.
    allow_out_of_range : bool, default=False
        Whether to predict although a column is mostly outside its training range.

    Attributes
    ----------
    task : str
        "classification" or "regression".
    feature_names_in_ : ndarray of str
    n_features_in_ : int
    """

    task: ClassVar[Task]

    def __init__(
        self,
        estimator: Any,
        feature_extractor: FeatureExtractor | None,
        table_schema: Mapping[str, object],
        training_summary: Mapping[str, object] | None,
        decimal: str | None = None,
        dates: str | None = None,
        timezone: str | None = None,
        allow_out_of_range: bool = False,
    ) -> None:
        self.estimator = estimator
        self.feature_extractor = feature_extractor
        self.table_schema = table_schema
        self.training_summary = training_summary
        self.decimal = decimal
        self.dates = dates
        self.timezone = timezone
        self.allow_out_of_range = allow_out_of_range

        self.schema_ = TableSchema.from_json(table_schema)
        self.summary_ = (
            None if training_summary is None else TrainingSummary.from_json(training_summary)
        )
        self.feature_names_in_ = np.array([item.name for item in self.schema_.features], object)
        self.n_features_in_ = len(self.feature_names_in_)

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        """Raise a `TypeError`: only `apm fit` makes this model."""
        raise TypeError("A model from `apm fit` cannot be refitted. Fit its clone.")

    def __sklearn_clone__(self) -> Any:
        """Return the unfitted method, which takes a table such as `read_table` returns."""
        if self.feature_extractor is None:
            return clone(self.estimator)
        return clone(make_pipeline(self.feature_extractor, self.estimator))

    def extract_features(self, X: Any) -> pd.DataFrame:
        """Return the input of `estimator` for the rows of `X`."""
        return self._extract_parsed(self._parse_frame(X))

    def make_parser(self, source_name: str) -> SchemaParser:
        return SchemaParser(
            self.schema_,
            source_name,
            ParseOptions(self.decimal, self.dates, self.timezone),
            keep_unseen=supports_unseen_categories(self.estimator),
            allow_out_of_range=self.allow_out_of_range,
        )

    def __getattr__(self, name: str) -> Any:
        if name in _ROW_METHODS:
            method = getattr(self.estimator, name)
            return lambda X, *arguments, **options: method(
                self.extract_features(X), *arguments, **options
            )
        if name == "richest" or (name.endswith("_") and not name.startswith("_")):
            return getattr(self.estimator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _extract_parsed(self, features: pd.DataFrame) -> pd.DataFrame:
        return self.feature_extractor.transform(features) if self.feature_extractor else features

    def _make_last_step_input(self, features: pd.DataFrame) -> tuple[Any, Any]:
        """Return the last step of `estimator`, and its input for the parsed `features`."""
        X = self._extract_parsed(features)
        steps, last_step, _ = unwrap_model(self.estimator)
        for step in steps:  # A user's model need not be one that a pipeline can call.
            X = step.transform(X)
        return last_step, X

    def _parse_frame(self, X: Any) -> pd.DataFrame:
        parser = self.make_parser("X")
        has_names = hasattr(X, "columns") and any(isinstance(name, str) for name in X.columns)
        table = RawTable.from_frame(X if hasattr(X, "columns") else pd.DataFrame(X))
        table = parser.match_columns(table) if has_names else parser.name_columns_by_position(table)
        features = parser.parse_features(table)
        parser.check_columns()
        for note in parser.list_cell_notes(includes_categories=False) + parser.list_range_notes():
            warnings.warn(note, stacklevel=3)
        return features


class ClassificationTableModel(ClassifierMixin, TableModel):
    """A `TableModel` of a classifier.

    Parameters
    ----------
    class_names : list of str
        The classes as the training file spells them, sorted.

    Attributes
    ----------
    classes_ : ndarray
        In the type that they had in the training file: integers, floats, booleans or strings.
    """

    task = Task.CLASSIFICATION

    def __init__(
        self,
        estimator: Any,
        feature_extractor: FeatureExtractor | None,
        table_schema: Mapping[str, object],
        training_summary: Mapping[str, object] | None,
        class_names: Sequence[str],
        decimal: str | None = None,
        dates: str | None = None,
        timezone: str | None = None,
        allow_out_of_range: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            feature_extractor,
            table_schema,
            training_summary,
            decimal,
            dates,
            timezone,
            allow_out_of_range,
        )
        self.class_names = class_names
        labels = np.array(list(map(_LABEL_PARSERS[self.schema_.label_type], class_names)))
        self._class_order = np.argsort(labels, kind="stable")
        self.classes_ = labels[self._class_order]
        self.class_names_ = [class_names[index] for index in self._class_order]

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`."""
        return self.predict_parsed(self._parse_frame(X))

    def predict_parsed(self, features: pd.DataFrame) -> np.ndarray:
        """Return the probabilities for a result of `SchemaParser.parse_features`."""
        last_step, X = self._make_last_step_input(features)
        # Another library's model was fitted on the indices of the classes.
        has_text_classes = isinstance(getattr(last_step, "classes_", [0])[0], str)
        labels = (
            np.array(self.class_names) if has_text_classes else np.arange(len(self.class_names))
        )
        return predict_aligned_proba(last_step, X, labels)[:, self._class_order]


class RegressionTableModel(RegressorMixin, TableModel):
    """A `TableModel` of a regressor. It has `predict_quantiles` only if the regressor has."""

    task = Task.REGRESSION

    @property
    def has_quantiles(self) -> bool:
        return has_quantiles(self.estimator)

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted target of each row."""
        return predict_values(*self._make_last_step_input(self._parse_frame(X)))

    @available_if(lambda model: model.has_quantiles)
    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Return the target's quantiles at these levels, with shape (rows, len(quantiles))."""
        last_step, X = self._make_last_step_input(self._parse_frame(X))
        return predict_quantiles(last_step, X, check_quantiles(quantiles))

    def predict_parsed(self, features: pd.DataFrame, quantiles: Sequence[float]) -> np.ndarray:
        """For a result of `SchemaParser.parse_features`, return the prediction and `quantiles`."""
        last_step, X = self._make_last_step_input(features)
        columns = [predict_quantiles(last_step, X, np.array(quantiles))] if quantiles else []
        return np.column_stack([predict_values(last_step, X), *columns])
