"""scikit-learn's histogram gradient boosting with native categorical features, on any table."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import (
    BaselineClassifier,
    BaselineRegressor,
    ConfigurableBaseline,
    make_validation_split,
)

# A column with fewer non-missing values may have none outside the validation rows.
_MIN_NON_MISSING_VALUES = 10


class _Boosting(ConfigurableBaseline):
    """Takes the parameters of scikit-learn's model.

    Unless `early_stopping=False`, it chooses the number of iterations on a fifth of the training
    rows, and is then refitted on all of them.
    """

    _model_class: ClassVar[Any]

    def _fit_model(self, data: TrainingData) -> Any:
        X, y, weights, *_ = data
        model = self._model_class(random_state=self.random_state, **self.params)
        if "categorical_features" not in self.params:
            categorical_columns = [
                column
                for column, categories in self.encoder_.categories_.items()
                if len(categories) <= model.max_bins
            ]
            model.set_params(categorical_features=categorical_columns or None)
        # The model rejects a column whose values are all missing.
        non_missing_counts = (~np.isnan(X)).sum(axis=0)
        X = np.where(non_missing_counts < _MIN_NON_MISSING_VALUES, np.nan_to_num(X), X)

        split = make_validation_split(data, self.random_state)
        if split is None or model.early_stopping is False:
            return model.set_params(early_stopping=False).fit(X, y, weights)
        train, validation = map(data._replace(X=X).take, split)
        model.set_params(early_stopping=True).fit(
            train.X,
            train.y,
            train.weights,
            X_val=validation.X,
            y_val=validation.y,
            sample_weight_val=validation.weights,
        )
        # The first validation score is that of a constant prediction.
        iteration_count = max(1, int(np.argmax(model.validation_score_)))
        return (
            clone(model)
            .set_params(early_stopping=False, max_iter=iteration_count)
            .fit(X, y, weights)
        )


class Boosting(BaselineClassifier, _Boosting):
    _model_class = HistGradientBoostingClassifier


class BoostingRegressor(BaselineRegressor, _Boosting):
    _model_class = HistGradientBoostingRegressor
