"""LightGBM with early stopping."""

from typing import Any

import numpy as np
from lightgbm import Dataset, early_stopping, train
from lightgbm.basic import _choose_param_value

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import (
    BaselineClassifier,
    BaselineRegressor,
    ConfigurableBaseline,
    make_validation_split,
)

_MAX_ROUND_COUNT = 500


class _EarlyStoppedLightGBM(ConfigurableBaseline):
    """Choose the number of rounds on a fifth of the training rows, then refit on all of them.

    It takes LightGBM's parameters. `num_iterations` is the maximum number of rounds.
    """

    def _fit_model(self, data: TrainingData) -> Any:
        data = data._replace(X=self._encode_missing_categories(data.X))
        defaults = {
            **self._get_objective_params(),
            "learning_rate": 0.1,
            "lambda_l2": 1,
            "num_threads": 1,
            "verbosity": -1,
            "seed": self.random_state or 0,
            "num_iterations": _MAX_ROUND_COUNT,
        }
        params = self.params
        for name, default in defaults.items():  # A default must not hide an alias, such as `eta`.
            params = _choose_param_value(name, params, default)
        max_round_count = params.pop("num_iterations")
        split = make_validation_split(data, self.random_state)
        if split is None:
            return train(params, self._make_dataset(data))
        train_rows, validation_rows = split
        validation_model = train(
            params,
            self._make_dataset(data.take(train_rows)),
            num_boost_round=max_round_count,
            valid_sets=[self._make_dataset(data.take(validation_rows))],
            callbacks=[early_stopping(20, verbose=False)],
        )
        return train(
            params, self._make_dataset(data), num_boost_round=validation_model.best_iteration
        )

    def _get_objective_params(self) -> dict[str, object]:
        raise NotImplementedError

    def _make_dataset(self, data: TrainingData) -> Dataset:
        categorical_columns = list(self.encoder_.categories_)
        return Dataset(data.X, data.y, weight=data.weights, categorical_feature=categorical_columns)

    def _predict_encoded(self, X: np.ndarray) -> np.ndarray:
        X = self._encode_missing_categories(X)
        return np.asarray(self.model_.predict(X, num_threads=1))

    def _encode_missing_categories(self, X: np.ndarray) -> np.ndarray:
        """Make missing values a category. LightGBM would route them with the rare categories."""
        X = X.copy() if self.encoder_.unseen_ else X
        for column, unseen in self.encoder_.unseen_.items():
            X[np.isnan(X[:, column]), column] = unseen.code + 1
        return X


class EarlyStoppedLightGBM(BaselineClassifier, _EarlyStoppedLightGBM):
    def _get_objective_params(self) -> dict[str, object]:
        class_count = len(self.classes_)
        if class_count > 2:
            return {"objective": "multiclass", "num_class": class_count}
        return {"objective": "binary"}

    def _predict_encoded(self, X: np.ndarray) -> np.ndarray:
        probabilities = super()._predict_encoded(X)
        if probabilities.ndim == 2:
            return probabilities
        return np.column_stack([1 - probabilities, probabilities])


class EarlyStoppedLightGBMRegressor(BaselineRegressor, _EarlyStoppedLightGBM):
    def _get_objective_params(self) -> dict[str, object]:
        return {"objective": "regression"}
