"""`Task`, which holds what differs between classification and regression."""

from enum import StrEnum

import numpy as np

from apm.utils.target_scale import TargetScale

_MAX_ENCODED_CLASSES = 8
_MAX_QUANTILE_STRATA = 10
_MIN_ROWS_PER_STRATUM = 20


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"

    @property
    def estimator_type(self) -> str:
        """The `estimator_type` in the scikit-learn tags of this task's estimators."""
        return "classifier" if self is Task.CLASSIFICATION else "regressor"

    def compute_strata(self, y: np.ndarray) -> np.ndarray:
        """Return each row's stratum, numbered from 0: its class, or its quantile range of `y`."""
        if self is Task.REGRESSION:
            stratum_count = min(max(len(y) // _MIN_ROWS_PER_STRATUM, 1), _MAX_QUANTILE_STRATA)
            edges = np.sort(y)[np.arange(1, stratum_count) * len(y) // stratum_count]
            y = np.searchsorted(edges, y, side="right")
        return np.unique(y, return_inverse=True)[1]

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return the values that supervised encoders average, with shape (outputs, rows).

        They are the standardized target, or a mask of each of the most frequent class indices.
        """
        if self is Task.REGRESSION:
            return TargetScale.fit(y).standardize(y)[None]
        classes_by_frequency = np.argsort(-np.bincount(y))
        max_class_count = 1 if len(classes_by_frequency) == 2 else _MAX_ENCODED_CLASSES
        return y == classes_by_frequency[:max_class_count, None]
