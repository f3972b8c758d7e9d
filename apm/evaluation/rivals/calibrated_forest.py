"""scikit-learn's forest, calibrated by cross-validation."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier

from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import BaselineClassifier, make_cv_splits


class CalibratedForest(BaselineClassifier):
    """A forest fitted on all training rows, with temperature scaling on three-fold predictions."""

    def _fit_model(self, data: TrainingData) -> Any:
        model = CalibratedClassifierCV(
            RandomForestClassifier(random_state=self.random_state),
            method="temperature",
            cv=make_cv_splits(data, self.random_state),
            ensemble=False,
        )
        return model.fit(data.X, data.y, data.weights)
