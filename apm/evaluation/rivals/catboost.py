"""CatBoost with native categorical features. It takes the parameters of its model for the task."""

from functools import partial
from typing import Any, ClassVar

import catboost
import numpy as np
import pandas as pd

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import BaselineClassifier, BaselineRegressor, ConfigurableBaseline


class _CatBoost(ConfigurableBaseline):
    _model_class: ClassVar[Any]
    _handles_unseen_categories = True

    def _fit_model(self, data: TrainingData) -> Any:
        defaults = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        model = self._model_class(
            cat_features=list(self.encoder_.categories_),
            random_seed=self.random_state,
            **defaults | self.params,
        )
        return model.fit(self._to_dataframe(data.X), data.y, sample_weight=data.weights)

    def _predict_encoded(self, X: np.ndarray) -> np.ndarray:
        return getattr(self.model_, self._prediction_method)(self._to_dataframe(X), thread_count=1)

    def _to_dataframe(self, X: np.ndarray) -> pd.DataFrame:
        """Convert the categorical columns to integers, with -1 for missing, as CatBoost requires.

        With the categorical dtype, CatBoost hashes each category only once.
        """
        frame = pd.DataFrame(X)
        for column in self.encoder_.categories_:
            frame[column] = pd.Categorical(np.nan_to_num(X[:, column], nan=-1).astype(int))
        return frame


class CatBoost(BaselineClassifier, _CatBoost):
    _model_class = catboost.CatBoostClassifier


class CatBoostRegressor(BaselineRegressor, _CatBoost):
    _model_class = staticmethod(partial(catboost.CatBoostRegressor, allow_const_label=True))
