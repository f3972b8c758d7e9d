"""The base classes and the internal splits of the baselines."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from apm.estimators.inner_cv import FoldIndices, iter_inner_folds, partition_rows
from apm.estimators.training_data import TrainingData, make_training_data
from apm.preprocessing.table_encoder import TableEncoder
from apm.preprocessing.unseen_categories import predict_with_substitutes
from apm.utils.estimator import Estimator
from apm.utils.target_scale import TargetScale
from apm.utils.tasks import Task


class Baseline(Estimator):
    """An estimator that encodes any table as float32; `encoder_` lists the categorical columns.

    Like apm's estimators, it keeps `groups`, or else duplicate rows, on one side of each internal
    split. `duplicates` has the same meaning as in those estimators. A subclass has `_fit_model`,
    and its form for a task also derives from `BaselineClassifier` or `BaselineRegressor`.
    """

    task: ClassVar[Task]
    _prediction_method: ClassVar[str]  # the name of that of `model_`
    __metadata_request__fit: ClassVar = {"groups": True}
    _handles_unseen_categories: ClassVar = False

    def __init__(self, random_state: int | None = None, *, duplicates: str = "auto") -> None:
        self.random_state = random_state
        self.duplicates = duplicates

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.encoder_ = TableEncoder()
        data = make_training_data(self.encoder_.fit_encode(X), y, sample_weight, groups, self.task)
        data = data._replace(y=self._encode_targets(data))
        grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        self.model_ = self._fit_model(data._replace(groups=grouped_data.groups))
        return self

    def _predict_table(self, X: Any, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `predict`, which takes encoded rows, to any table."""
        unseen = {} if self._handles_unseen_categories else self.encoder_.unseen_
        return predict_with_substitutes(
            lambda encoded_X, _: predict(encoded_X), self.encoder_.encode(X), unseen
        )

    def _encode_targets(self, data: TrainingData) -> np.ndarray:
        raise NotImplementedError

    def _fit_model(self, data: TrainingData) -> Any:
        """Return the model fitted on `data`, whose rows and targets are encoded."""
        raise NotImplementedError

    def _predict_encoded(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities, or the standardized values."""
        return getattr(self.model_, self._prediction_method)(X)


class BaselineClassifier(ClassifierMixin, Baseline):
    """Its model is fitted on class indices."""

    task = Task.CLASSIFICATION
    _prediction_method = "predict_proba"

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict_table(X, self._predict_encoded)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _encode_targets(self, data: TrainingData) -> np.ndarray:
        self.classes_, labels = np.unique(data.y, return_inverse=True)
        return labels


class BaselineRegressor(RegressorMixin, Baseline):
    """Its model is fitted on the standardized target, since some libraries round it to float32."""

    task = Task.REGRESSION
    _prediction_method = "predict"

    def predict(self, X: Any) -> np.ndarray:
        return self.target_scale_.restore(self._predict_table(X, self._predict_encoded))

    def _encode_targets(self, data: TrainingData) -> np.ndarray:
        self.target_scale_ = TargetScale.fit(data.y, data.weights)
        return self.target_scale_.standardize(data.y)


class ConfigurableBaseline(Baseline):
    """A baseline that passes any other keyword arguments to its library's model."""

    def __init__(
        self, random_state: int | None = None, *, duplicates: str = "auto", **params: Any
    ) -> None:
        super().__init__(random_state, duplicates=duplicates)
        self.params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state, "duplicates": self.duplicates, **self.params}

    def set_params(self, **params: Any) -> Self:
        self.random_state = params.pop("random_state", self.random_state)
        self.duplicates = params.pop("duplicates", self.duplicates)
        self.params = self.params | params
        return self


def make_validation_split(data: TrainingData, seed: int | None) -> FoldIndices | None:
    """Hold out a stratified fifth of the groups. Return None if there are too few rows."""
    order = np.random.default_rng(seed).permutation(len(data.y))
    return next(iter_inner_folds(data, order), None)


def make_cv_splits(data: TrainingData, seed: int | None) -> list[FoldIndices]:
    """Return three stratified folds of whole groups. scikit-learn's would reject a rare class."""
    order = np.random.default_rng(seed).permutation(len(data.y))
    return partition_rows(data, order, fold_count=3)
