"""For each task, the columns that `apm predict` writes and the options that change them."""

from argparse import Namespace
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from apm.errors import UserError
from apm.io.category_matching import find_class_index
from apm.io.strings import STRING_TYPE
from apm.io.table_model import ClassificationTableModel, RegressionTableModel, TableModel
from apm.utils.messages import format_count

_PREDICTION_COLUMN = "prediction"
_DEFAULT_THRESHOLD = 0.5
_DEFAULT_COVERAGE = 0.9
_MIN_ROWS_FOR_HINT = 100


class Predictor(Protocol):
    def predict_chunk(self, features: pd.DataFrame) -> pa.Table:
        """Return the output columns for a result of `SchemaParser.parse_features`."""

    def list_notices(self) -> list[str]:
        """Describe the predictions, after the last chunk."""


class ClassPredictor:
    """Predicts any positive class from the threshold up, and else the most probable other one."""

    def __init__(
        self, model: ClassificationTableModel, positive_class: str | None, threshold: float | None
    ) -> None:
        class_names = model.class_names_
        if positive_class is None and threshold is not None:
            classes = ", ".join(map(repr, class_names[:10]))
            raise UserError(f"--threshold needs --positive-class, such as one of {classes}.")
        self._model = model
        self._positive_index = (
            None if positive_class is None else find_class_index(positive_class, class_names)
        )
        self._threshold = _DEFAULT_THRESHOLD if threshold is None else threshold
        self._class_counts = np.zeros(len(class_names), int)

    def predict_chunk(self, features: pd.DataFrame) -> pa.Table:
        class_names = self._model.class_names_
        probabilities = self._model.predict_parsed(features)
        class_indices = self._assign_classes(probabilities)
        self._class_counts += np.bincount(class_indices, minlength=len(class_names))
        return pa.table(
            [pa.array(class_names, STRING_TYPE).take(class_indices), *probabilities.T],
            [_PREDICTION_COLUMN, *(f"p_{name}" for name in class_names)],
        )

    def list_notices(self) -> list[str]:
        counts = self._class_counts
        if self._positive_index is not None:
            rows = format_count(counts[self._positive_index], "row")
            name = self._model.class_names_[self._positive_index]
            return [
                f"Predicted {name!r} for {rows}, where its probability is at least "
                f"{self._threshold:g}."
            ]
        if len(counts) == 2 and counts.sum() >= _MIN_ROWS_FOR_HINT and not counts.all():
            name = self._model.class_names_[counts.argmin()]
            return [
                f"{name!r} is never the more probable class. See --positive-class and --threshold."
            ]
        return []

    def _assign_classes(self, probabilities: np.ndarray) -> np.ndarray:
        if self._positive_index is None:
            return probabilities.argmax(axis=1)
        scores = probabilities.copy()
        is_positive = probabilities[:, self._positive_index] >= self._threshold
        scores[:, self._positive_index] = np.where(is_positive, np.inf, -np.inf)
        return scores.argmax(axis=1)


class IntervalPredictor:
    """Predicts the target and, if the model has quantiles, a central interval for it."""

    def __init__(self, model: RegressionTableModel, coverage: float | None) -> None:
        if coverage is not None and not model.has_quantiles:
            raise UserError(
                f"--interval {coverage:g} needs a model that predicts quantiles. Fit one with "
                "--method auto-market or --method market."
            )
        self._model = model
        self._coverage = coverage or _DEFAULT_COVERAGE

    def predict_chunk(self, features: pd.DataFrame) -> pa.Table:
        levels = {}
        if self._model.has_quantiles:
            tail = round((1 - self._coverage) / 2, 15)  # so that 0.9 gives exactly 0.05
            levels = {"lower": tail, "upper": 1 - tail}
        outputs = self._model.predict_parsed(features, list(levels.values()))
        return pa.table(list(outputs.T), [_PREDICTION_COLUMN, *levels])

    def list_notices(self) -> list[str]:
        if self._model.has_quantiles:
            return [f"The {100 * self._coverage:g}% prediction interval is from lower to upper."]
        return ["The model predicts no quantiles, so there are no columns lower and upper."]


def make_predictor(model: TableModel, options: Namespace) -> Predictor:
    """Raise a `UserError` if `options` has one that is for the other task."""

    def reject_option(flag: str, value: object) -> None:
        if value is not None:
            raise UserError(f"{flag} does not apply to {options.model}, a {model.task} model.")

    if isinstance(model, ClassificationTableModel):
        reject_option("--interval", options.interval)
        return ClassPredictor(model, options.positive_class, options.threshold)
    assert isinstance(model, RegressionTableModel)
    reject_option("--positive-class", options.positive_class)
    reject_option("--threshold", options.threshold)
    return IntervalPredictor(model, options.interval)
