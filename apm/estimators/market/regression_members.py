"""A regression market's fitted members: a forest's leaves, or a regressor."""

from typing import Any

from apm.estimators.market.members import BaseForestMember
from apm.estimators.members import predict_values
from apm.forest.from_sklearn import convert_sklearn_regression_forest
from apm.market.forecasts import Forecasts, LeafForecasters


class RegressionForestMember(BaseForestMember):
    """The leaves of a regression forest."""

    nodes: LeafForecasters

    def __init__(self, name: str, model: Any) -> None:
        super().__init__(name, model)
        forest = self.forest
        self.nodes = LeafForecasters(
            forest.forest_ if self.is_apm_forest else convert_sklearn_regression_forest(forest)
        )

    @property
    def n_participants(self) -> int:
        return self.nodes.n_participants

    def compute_forecasts(self, X: Any) -> Forecasts:
        return self.nodes.make_forecasts(self.find_leaves(X))


class RegressorMember:
    """One regressor as one participant. `std` is the RMSE of its out-of-fold predictions."""

    n_participants = 1

    def __init__(self, model: Any, std: float) -> None:
        self.model = model
        self.std = std

    def compute_forecasts(self, X: Any) -> Forecasts:
        return Forecasts.from_predictions(predict_values(self.model, X), self.std)


type RegressionMember = RegressionForestMember | RegressorMember
