"""Meinshausen's quantile regression forest, from the package quantile-forest."""

from typing import Any

import numpy as np
from quantile_forest import RandomForestQuantileRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import BaselineRegressor, ConfigurableBaseline
from apm.utils.validation import check_quantiles


class QuantileForest(BaselineRegressor, ConfigurableBaseline):
    """Takes the parameters of `RandomForestQuantileRegressor`. `predict` returns the mean."""

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        levels = check_quantiles(quantiles).tolist()

        def predict(encoded_X: np.ndarray) -> np.ndarray:
            return self.model_.predict(encoded_X, quantiles=levels).reshape(len(encoded_X), -1)

        return self.target_scale_.restore(self._predict_table(X, predict))

    def _fit_model(self, data: TrainingData) -> Any:
        defaults = {"max_features": 1 / 3, "min_samples_leaf": 5, "default_quantiles": "mean"}
        params = defaults | self.params
        # The forest rejects missing values.
        imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        forest = RandomForestQuantileRegressor(random_state=self.random_state, **params)
        model = Pipeline([("imputer", imputer), ("forest", forest)])
        return model.fit(data.X, data.y, forest__sample_weight=data.weights)
