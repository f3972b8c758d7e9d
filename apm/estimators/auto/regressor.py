"""The automatic market for a numeric target, with prediction intervals."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from apm.estimators.auto.base import MAX_VALIDATION_ROWS, AutoMarket
from apm.estimators.auto.features import Features
from apm.estimators.auto.participant import FitContext
from apm.estimators.auto.registry import resolve_participants
from apm.estimators.auto.regression_participants import select_transform
from apm.estimators.auto.residuals import ErrorScale, ErrorShape
from apm.estimators.base import TableRegressor
from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.linear_pool import LinearPool, fit_linear_pool
from apm.estimators.training_data import TrainingData
from apm.utils.estimator import rollback_on_error
from apm.utils.regression_scores import (
    QUANTILE_LEVELS,
    compute_crps_terms,
    compute_r2,
    compute_rmse,
    find_covered_rows,
)
from apm.utils.target_scale import TargetScale
from apm.utils.validation import check_quantiles, check_rows


class AutoMarketRegressor(TableRegressor, AutoMarket):
    """A market of a forest, boosted trees and a Gaussian process, with nothing to tune.

    Each participant's out-of-fold predictions of the training rows determine its weight in a
    linear pool. The pool's out-of-fold errors give each prediction a distribution, whose width
    depends on the row. If no training target is negative, no prediction or quantile is.

    Parameters
    ----------
    participants : list, default=None
        Any of "random thresholds", "gaussian process", "boosting" and "additive boosting"; and
        (name, regressor) pairs. By default, the four built-in participants.
    feature_extractor : "auto", FeatureExtractor or None, default="auto"
        Derives features from dates, free text and integer ids, on this model's folds. "auto" is
        `FeatureExtractor()`. With None, all strings are categories, and a date is one number.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`.
    n_jobs : int, default=None
        The number of threads that fit and predict. It does not change the result.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the participants.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    pool_weights_ : dict of (str, str) to float
        The weights in the pool, by participant name and stage ("untrained" or "trained").
    feature_extractor_ : FeatureExtractor or None
        The fitted extractor, unless it changed no column.
    out_of_fold_scores_ : dict of str to float
        "rmse", "mae", "r2", "crps" and "coverage" (of the 90% interval) of the pooled out-of-fold
        predictions. They are slightly optimistic, since the pool and the error distribution are
        fitted on the same rows. Empty below 20 training rows, and for a constant target.
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from apm import AutoMarketRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoMarketRegressor(random_state=0).fit(X, y)
    >>> model.predict(X[:3]).shape, model.predict_quantiles(X[:3], [0.05, 0.95]).shape
    ((3,), (3, 2))
    """

    def __init__(
        self,
        *,
        participants: Sequence[Any] | None = None,
        feature_extractor: FeatureExtractor | str | None = "auto",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.participants = participants
        self.feature_extractor = feature_extractor
        self.duplicates = duplicates
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @rollback_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the participants and the pool. Only the ratios of `sample_weight` matter.

        Rows with the same value in `groups` stay on one side of every internal split.
        """
        participants = resolve_participants(self.participants, self.task)
        rng = check_random_state(self.random_state)
        raw_X, data = self._shuffle_rows(self._check_input(X, y, sample_weight, groups), rng)
        self._is_non_negative = bool(data.y.min() >= 0)
        mean, deviation = TargetScale.fit(data.y, data.weights)
        context = self._make_context(raw_X, data, MAX_VALIDATION_ROWS if deviation else 0)
        if problem := context.learning_problem:
            context = context._replace(target_transform=select_transform(problem, data.y))
        results = self._fit_participants(participants, context, rng)
        rows = context.validation_rows
        weights = context.full_weights[rows]

        def fit_stages(predictions: list[np.ndarray]) -> LinearPool:
            if not (predictions and len(rows)):
                return LinearPool(np.ones(len(predictions)) / max(len(predictions), 1), mean)
            return fit_linear_pool(np.array(predictions), context.y[rows], weights)

        self._pool, stage_predictions = self._select_participants(results, fit_stages)
        self.out_of_fold_scores_: dict[str, float] = {}
        if not len(rows):  # Without validation, the errors are those of predicting the mean.
            self._error_scale: ErrorScale | None = None
            self._error_shape = ErrorShape.fit(context.y, context.y - mean, context.full_weights)
            return self
        predictions, scales = self._fit_errors(stage_predictions, context)
        self.out_of_fold_scores_ = _compute_scores(
            data.y[rows],
            self._clip(predictions),
            self._compute_quantiles(predictions, scales, QUANTILE_LEVELS),
            weights,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the expected target of each row."""

        def combine(stage_predictions: list[np.ndarray], features: Features) -> np.ndarray:
            return self._summarize(stage_predictions, len(features.encoded))[0]

        return self._clip(self._predict_pooled(check_rows(self, X, reset=False), combine, 1))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Return the target's quantiles, with shape (rows, len(quantiles)).

        `quantiles` are levels in (0, 1): `[0.05, 0.95]` gives a 90% prediction interval. A higher
        level never gets a lower value.
        """

        def combine(stage_predictions: list[np.ndarray], features: Features) -> np.ndarray:
            summaries = self._summarize(stage_predictions, len(features.encoded))
            scales = np.ones(len(features.encoded))
            if self._error_scale is not None:
                scales = self._error_scale(features.scaled, summaries)
            return np.column_stack([summaries[0], scales])

        levels = check_quantiles(quantiles)
        predictions, scales = self._predict_pooled(check_rows(self, X, reset=False), combine, 2).T
        return self._compute_quantiles(predictions, scales, levels)

    def _fit_errors(
        self, stage_predictions: list[np.ndarray], context: FitContext
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the error distribution. Return the validation rows' predictions and error scales."""
        rows = context.validation_rows
        summaries = self._summarize(stage_predictions, len(rows))
        predictions = summaries[0]
        residuals = context.y[rows] - predictions
        weights = context.full_weights[rows]
        data = TrainingData(
            context.features.scaled[rows], residuals, weights, context.groups[rows], self.task
        )
        self._error_scale, scales = ErrorScale.fit(data, summaries, self.n_jobs)
        self._error_shape = ErrorShape.fit(predictions, residuals / scales, weights)
        return predictions, scales

    def _summarize(self, stage_predictions: list[np.ndarray], row_count: int) -> np.ndarray:
        """Return the pooled prediction and the participants' spread, with shape (2, rows)."""
        sources = np.reshape(stage_predictions, (len(stage_predictions), row_count))
        predictions = self._pool(sources)
        spreads = np.einsum("j,ji->i", self._pool.weights, np.abs(sources - predictions))
        return np.array([predictions, spreads])

    def _compute_quantiles(
        self, predictions: np.ndarray, scales: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        errors = scales[:, None] * self._error_shape(predictions, levels)
        return self._clip(predictions[:, None] + errors)

    def _clip(self, y: np.ndarray) -> np.ndarray:
        return np.maximum(y, 0) if self._is_non_negative else y


def _compute_scores(
    y: np.ndarray, predictions: np.ndarray, quantiles: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    return {
        "rmse": compute_rmse(y, predictions, weights),
        "mae": float(np.average(np.abs(y - predictions), weights=weights)),
        "r2": compute_r2(y, predictions, weights),
        "crps": float(np.average(compute_crps_terms(y, quantiles), weights=weights)),
        "coverage": float(np.average(find_covered_rows(y, quantiles), weights=weights)),
    }
