"""Three heterogeneous estimators for the voting baselines, and their stacking ensemble.

Users' configs refer to `linear`, `members` and `stacking` by import path.
"""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import ensemble
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from apm.estimators.forest import ForestClassifier, ForestRegressor
from apm.estimators.inner_cv import FoldIndices
from apm.estimators.training_data import make_training_data
from apm.evaluation.inputs import IndicatorEncoder, make_float64_converter
from apm.evaluation.rivals.base import make_cv_splits
from apm.utils.estimator import Estimator
from apm.utils.tasks import Task


def linear() -> Pipeline:
    return _make_scaled_pipeline(LogisticRegression(max_iter=300))


def make_linear_regressor() -> Pipeline:
    return _make_scaled_pipeline(make_float64_converter(), Ridge())


def members() -> list[tuple[str, Any]]:
    return _name_members(ForestClassifier(), linear(), KNeighborsClassifier)


def stacking() -> Stacking:
    return Stacking()


class _Stacking(Estimator):
    """A linear model over three members, fitted on three folds that keep groups together."""

    task: ClassVar[Task]

    def __init__(self, random_state: int | None = None, *, duplicates: str = "auto") -> None:
        self.random_state = random_state
        self.duplicates = duplicates

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        data = make_training_data(X, y, None, groups, self.task)
        grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        model = self._make_model(make_cv_splits(grouped_data, self.random_state))
        model.set_params(forest__random_state=self.random_state, forest__duplicates=self.duplicates)
        self.model_ = model.fit(X, data.y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)

    def _make_model(self, splits: list[FoldIndices]) -> Any:
        raise NotImplementedError


class Stacking(ClassifierMixin, _Stacking):
    task = Task.CLASSIFICATION

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.classes_ = super().fit(X, y, groups).model_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(X)

    def _make_model(self, splits: list[FoldIndices]) -> Any:
        return ensemble.StackingClassifier(members(), LogisticRegression(max_iter=300), cv=splits)


class StackingRegressor(RegressorMixin, _Stacking):
    task = Task.REGRESSION

    def _make_model(self, splits: list[FoldIndices]) -> Any:
        regressors = _name_members(ForestRegressor(), make_linear_regressor(), KNeighborsRegressor)
        return ensemble.StackingRegressor(regressors, LinearRegression(positive=True), cv=splits)


def _name_members(forest: Any, linear_model: Any, neighbors_class: Any) -> list[tuple[str, Any]]:
    neighbors = _make_scaled_pipeline(neighbors_class(algorithm="brute"))
    return [("forest", forest), ("linear", linear_model), ("neighbors", neighbors)]


def _make_scaled_pipeline(*last_steps: Any) -> Pipeline:
    return make_pipeline(
        IndicatorEncoder(), SimpleImputer(keep_empty_features=True), StandardScaler(), *last_steps
    )
