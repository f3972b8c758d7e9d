"""scikit-learn's forest, tuned on its training rows."""

from itertools import product
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import cross_val_predict

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import (
    Baseline,
    BaselineClassifier,
    BaselineRegressor,
    make_cv_splits,
)
from apm.utils.losses import compute_brier_scores


class _TunedForest(Baseline):
    """Fit four forests, and select the one with the lowest out-of-bag squared error.

    With groups it uses cross-validation, since an out-of-bag row's group is usually in the bag.
    """

    _model_class: ClassVar[Any]
    _out_of_bag_attribute: ClassVar[str]

    def _fit_model(self, data: TrainingData) -> Any:
        X, y, weights, groups, _ = data

        def sum_errors(predictions: np.ndarray) -> float:
            return np.nansum(self._compute_squared_errors(predictions, y) * data.full_weights)

        def compute_out_of_bag_error(forest: Any) -> float:
            return sum_errors(getattr(forest, self._out_of_bag_attribute))

        def compute_cv_error(forest: Any) -> float:
            method = self._prediction_method
            params = {"sample_weight": weights}
            return sum_errors(
                cross_val_predict(forest, X, y, cv=splits, method=method, params=params)
            )

        forests = (
            self._model_class(
                max_features=max_features,
                min_samples_leaf=min_samples_leaf,
                oob_score=groups is None,
                random_state=self.random_state,
            )
            for max_features, min_samples_leaf in product(("sqrt", 0.6), (1, 5))
        )
        if groups is None:
            fitted_forests = (forest.fit(X, y, weights) for forest in forests)
            return min(fitted_forests, key=compute_out_of_bag_error)
        splits = make_cv_splits(data, self.random_state)
        return min(forests, key=compute_cv_error).fit(X, y, weights)

    def _compute_squared_errors(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class TunedForest(BaselineClassifier, _TunedForest):
    _model_class = RandomForestClassifier
    _out_of_bag_attribute = "oob_decision_function_"

    def _compute_squared_errors(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return compute_brier_scores(predictions, y)


class TunedForestRegressor(BaselineRegressor, _TunedForest):
    _model_class = RandomForestRegressor
    _out_of_bag_attribute = "oob_prediction_"

    def _compute_squared_errors(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.square(predictions - y)
