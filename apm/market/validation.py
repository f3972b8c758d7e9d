"""Training a regression market on inner folds, to choose its epochs and calibrate its quantiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apm.market.calibration import QuantileCalibration
from apm.market.densities import DensityTrainingSet, train_budgets
from apm.market.epochs import Fold, search_epochs
from apm.market.forecasts import Forecasts, Mixtures, compute_mixtures


class ValidationRows(NamedTuple):
    forecasts: Forecasts
    y: np.ndarray
    weights: np.ndarray


type RegressionFold = Fold[DensityTrainingSet, ValidationRows]


class ValidationResult(NamedTuple):
    epochs: int
    scores: np.ndarray  # the RMSE after 0, 1, ... epochs; empty if the epochs were given
    calibration: QuantileCalibration


def validate_market(
    folds: Sequence[RegressionFold], eta: float, epochs: int | None
) -> ValidationResult:
    """Calibrate the quantiles after `epochs`. If that is None, choose it by the squared error."""
    scores = np.empty(0)
    if not folds:
        return ValidationResult(epochs or 0, scores, QuantileCalibration.from_normal())
    y = np.concatenate([fold.validation.y for fold in folds])
    weights = np.concatenate([fold.validation.weights for fold in folds])
    fold_budgets = [np.ones(fold.validation.forecasts.n_participants) for fold in folds]

    def train_and_price(epoch_count: int) -> Mixtures:
        fold_prices = []
        for budgets, fold in zip(fold_budgets, folds, strict=True):
            train_budgets(budgets, fold.train, eta, epoch_count)
            fold_prices.append(compute_mixtures(fold.validation.forecasts, budgets))
        return Mixtures(*np.hstack(fold_prices))

    prices = train_and_price(epochs or 0)
    if epochs is None:
        error_unit = np.abs(y - prices.mean).max() or 1.0  # It keeps the squares in range.
        prices_by_epoch = []

        def train_and_score(epoch_count: int) -> np.ndarray:
            prices_by_epoch.append(train_and_price(epoch_count))
            return np.square((y - prices_by_epoch[-1].mean) / error_unit)

        epochs, losses = search_epochs(train_and_score, folds)
        scores = error_unit * np.sqrt(losses)
        prices = prices_by_epoch[epochs]
    return ValidationResult(epochs, scores, QuantileCalibration.fit(prices, y, weights))
