"""ChimeraBoost with native categorical features. It takes the parameters of its classifier."""

from typing import Any

from chimeraboost import ChimeraBoostClassifier, warmup

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import BaselineClassifier, ConfigurableBaseline

warmup()  # Compile the kernels at import, so that fit and predict times exclude compilation.


class ChimeraBoost(BaselineClassifier, ConfigurableBaseline):
    _handles_unseen_categories = True

    def _fit_model(self, data: TrainingData) -> Any:
        X, labels, weights, groups, _ = data
        params = {"thread_count": 1} | self.params
        model = ChimeraBoostClassifier(random_state=self.random_state, **params)
        categorical_columns = list(self.encoder_.categories_) or None
        return model.fit(
            X, labels, cat_features=categorical_columns, groups=groups, sample_weight=weights
        )
