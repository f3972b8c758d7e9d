"""A regression market's members on the training rows, and on the folds that validate it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from apm.estimators.inner_cv import FoldIndices, iter_inner_folds
from apm.estimators.market.members import is_forest, is_frozen
from apm.estimators.market.regression_members import (
    RegressionForestMember,
    RegressionMember,
    RegressorMember,
)
from apm.estimators.member_fitting import fit_member
from apm.estimators.members import Members, predict_values
from apm.estimators.training_data import TrainingData
from apm.market.densities import DensityTrainingSet, compute_densities, compute_normal_log_densities
from apm.market.epochs import Fold
from apm.market.forecasts import Forecasts, compute_mixtures, concatenate_forecasts
from apm.market.validation import RegressionFold, ValidationRows
from apm.utils.dataframe import take_rows
from apm.utils.regression_scores import compute_rmse


class _MemberForecasts(NamedTuple):
    """One member's forecasts on all training rows."""

    member: RegressionMember
    final: Forecasts  # for the final market
    by_fold: list[Forecasts]  # for each fold's market
    log_densities: np.ndarray  # (rows,): of each target, around the out-of-fold prediction


class CrossFittedMarket:
    """Fitted members, and their refits on inner folds.

    Members compete by their out-of-fold predictions. With in-sample ones, the member that overfits
    most would win the whole budget. Only a row that no fold holds out is predicted in sample.
    """

    def __init__(
        self,
        unfitted_members: Members,
        models: Sequence[Any],
        data: TrainingData,
        grouped_data: TrainingData,
        row_order: np.ndarray,
    ) -> None:
        """Refit on `data`. `grouped_data` gives the folds and the weights of the market's rows."""
        self._data = grouped_data
        if len(models) == 1 and is_forest(models[0]):
            self._splits = list(iter_inner_folds(grouped_data, row_order))
        else:  # The members compete on every row, so each row must be held out.
            self._splits = list(iter_inner_folds(grouped_data, row_order, np.inf))
        self._forecasts = [
            _compute_member_forecasts(name, unfitted_model, model, data, self._splits)
            for (name, unfitted_model), model in zip(unfitted_members, models, strict=True)
        ]
        self.members = [forecasts.member for forecasts in self._forecasts]

    def make_training_set(
        self, rows: np.ndarray, fold_index: int | None = None
    ) -> DensityTrainingSet:
        """Return `rows` for the final market or for that of a fold, with a mean weight of 1."""
        rows = self._drop_unweighted(rows)
        parts = self._take_forecasts(rows, fold_index)
        log_densities = np.array([member.log_densities[rows] for member in self._forecasts])
        forecasts = concatenate_forecasts(parts)
        weights = self._data.full_weights[rows]
        return DensityTrainingSet(
            forecasts.owner[forecasts.active],
            compute_densities(parts, log_densities, self._data.y[rows]),
            weights / weights.mean(),
        )

    def make_folds(self) -> list[RegressionFold]:
        data = self._data
        folds = []
        for index, (train_rows, validation_rows) in enumerate(self._splits):
            rows = self._drop_unweighted(validation_rows)
            forecasts = concatenate_forecasts(self._take_forecasts(rows, index))
            validation = ValidationRows(forecasts, data.y[rows], data.full_weights[rows])
            groups = None if data.groups is None else data.groups[rows]
            folds.append(Fold(self.make_training_set(train_rows, index), validation, groups))
        return folds

    def _take_forecasts(self, rows: np.ndarray, fold_index: int | None) -> list[Forecasts]:
        return [
            (member.final if fold_index is None else member.by_fold[fold_index]).take(rows)
            for member in self._forecasts
        ]

    def _drop_unweighted(self, rows: np.ndarray) -> np.ndarray:
        """Remove the duplicates whose weight was merged into an earlier row."""
        return rows[self._data.full_weights[rows] > 0]


def _compute_member_forecasts(
    name: str, unfitted_model: Any, model: Any, data: TrainingData, splits: Sequence[FoldIndices]
) -> _MemberForecasts:
    refit_splits = [] if is_frozen(model) else splits
    fold_models = (fit_member(name, unfitted_model, data.take(rows)) for rows, _ in refit_splits)
    member: RegressionMember
    if is_forest(model):
        member = RegressionForestMember(name, model)
        forecasts = member.compute_forecasts(data.X)
        predictions = compute_mixtures(forecasts).mean
        fold_forecasts = [
            RegressionForestMember(name, fold_model).compute_forecasts(data.X)
            for fold_model in fold_models
        ]
        for (_, rows), fold in zip(refit_splits, fold_forecasts, strict=True):
            predictions[rows] = compute_mixtures(fold.take(rows)).mean
        _, log_densities = _fit_normal_errors(data, predictions)
    else:
        predictions = np.full(len(data.y), np.nan)
        for (_, rows), fold_model in zip(refit_splits, fold_models, strict=True):
            predictions[rows] = predict_values(fold_model, take_rows(data.X, rows))
        if len(rows := np.flatnonzero(np.isnan(predictions))):
            predictions[rows] = predict_values(model, take_rows(data.X, rows))
        std, log_densities = _fit_normal_errors(data, predictions)
        member = RegressorMember(model, std)
        forecasts = Forecasts.from_predictions(predictions, std)
        fold_forecasts = []
    fold_forecasts = fold_forecasts or [forecasts] * len(splits)
    return _MemberForecasts(member, forecasts, fold_forecasts, log_densities)


def _fit_normal_errors(data: TrainingData, predictions: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the RMSE, and each row's normal log-density with it. Rows of weight 0 get 0."""
    rows = data.used_indices
    std = compute_rmse(data.y[rows], predictions[rows], data.full_weights[rows])
    log_densities = np.zeros(len(data.y))
    log_densities[rows] = compute_normal_log_densities(data.y[rows] - predictions[rows], std)
    return std, log_densities
