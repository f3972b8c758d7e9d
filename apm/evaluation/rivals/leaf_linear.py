"""A regularized linear model of a forest's leaves: the standard alternative to a market of them."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from apm.estimators.forest import ForestClassifier, ForestRegressor
from apm.estimators.training_data import TrainingData
from apm.evaluation.rivals.base import Baseline, BaselineClassifier, BaselineRegressor


class _LeafLinear(Baseline):
    """A linear model of a forest's leaf indicators.

    The forest is smaller than a market's, since the model has a weight for each leaf and class.
    """

    _forest_class: ClassVar[Any]
    _linear_model: ClassVar[Any]

    def _fit_model(self, data: TrainingData) -> Any:
        X, y, weights, groups, _ = data
        forest = self._forest_class(
            50, min_samples_split=10, duplicates="independent", random_state=self.random_state
        )
        self.forest_ = forest.fit(X, y, weights, groups)
        return clone(self._linear_model).fit(self._encode_leaves(X), y, weights)

    def _predict_encoded(self, X: Any) -> np.ndarray:
        return super()._predict_encoded(self._encode_leaves(X))

    def _encode_leaves(self, X: Any) -> sparse.csr_array:
        leaves = self.forest_.apply(X)
        row_offsets = np.arange(0, leaves.size + 1, leaves.shape[1], dtype=leaves.dtype)
        shape = len(leaves), self.forest_.forest_.n_leaves
        values = np.ones(leaves.size, np.float32)
        return sparse.csr_array((values, leaves.ravel(), row_offsets), shape)


class LeafLinear(BaselineClassifier, _LeafLinear):
    _forest_class = ForestClassifier
    _linear_model = LogisticRegression(alpha=10)


class LeafLinearRegressor(BaselineRegressor, _LeafLinear):
    _forest_class = ForestRegressor
    _linear_model = Ridge(alpha=100)
