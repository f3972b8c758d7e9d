"""A market of heterogeneous participants, pooled and calibrated on the training rows alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from apm.estimators.auto.base import MAX_VALIDATION_ROWS, AutoMarket
from apm.estimators.auto.features import Features
from apm.estimators.auto.participant import FitContext, FitResult
from apm.estimators.auto.registry import resolve_participants
from apm.estimators.base import TableClassifier
from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.log_linear_pool import (
    LogLinearPool,
    convert_to_scores,
    fit_pool,
    get_max_pool_rows,
)
from apm.estimators.members import encode_labels
from apm.estimators.training_data import TrainingData
from apm.utils.estimator import rollback_on_error
from apm.utils.losses import compute_brier_scores, compute_clipped_log_losses
from apm.utils.validation import check_rows


class OutOfFoldPredictions(NamedTuple):
    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def compute_scores(self) -> dict[str, float]:
        losses = {
            "log_loss": compute_clipped_log_losses(self.probabilities, self.labels),
            "brier": compute_brier_scores(self.probabilities, self.labels),
            "error": self.probabilities.argmax(axis=1) != self.labels,
        }
        return {
            name: float(np.average(loss, weights=self.weights)) for name, loss in losses.items()
        }


class AutoMarketClassifier(TableClassifier, AutoMarket):
    """A market of forests, boosted trees, an additive model and a network, with nothing to tune.

    Each participant's out-of-fold probabilities on the training rows determine its weight in a
    log-linear pool, which is the equilibrium price among traders with exponential utility.

    Parameters
    ----------
    participants : list, default=None
        Any of "indicators", "random thresholds" and "pairs", which are markets of a forest's
        leaves; "additive", "network" and "boosting"; and (name, classifier) pairs.
        By default, the six built-in participants.
    train_budgets : bool, default=True
        Whether the forests' leaves also bet with trained budgets.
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
    epochs_ : dict of str to int
        The number of epochs for which each forest's market was trained.
    pool_weights_ : dict of (str, str) to float
        The weights in the pool, by participant name and stage ("untrained" or "trained").
    feature_extractor_ : FeatureExtractor or None
        The fitted extractor, unless it changed no column.
    out_of_fold_scores_ : dict of str to float
        "log_loss", "brier" and "error" of the pooled out-of-fold probabilities. They are slightly
        optimistic, since the pool is fitted on the same rows. Empty below 20 training rows.
    classes_ : ndarray
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import AutoMarketClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoMarketClassifier(random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        *,
        participants: Sequence[Any] | None = None,
        train_budgets: bool = True,
        feature_extractor: FeatureExtractor | str | None = "auto",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.participants = participants
        self.train_budgets = train_budgets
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
        self.fit_and_validate(X, y, sample_weight, groups)
        return self

    def fit_and_validate(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> OutOfFoldPredictions:
        """Fit the model, and return the pooled prices of the validation rows."""
        check_scalar(self.train_budgets, "train_budgets", (bool, np.bool_))
        participants = resolve_participants(self.participants, self.task)
        rng = check_random_state(self.random_state)
        raw_data = self._check_input(X, y, sample_weight, groups)
        raw_X, data = self._shuffle_rows(raw_data, rng)
        self.classes_ = np.unique(raw_data.y)
        # A class whose rows all have zero weight is in `classes_`, but is not fitted.
        class_indices = encode_labels(self.classes_, data.y)
        self._fitted_class_indices, labels = np.unique(class_indices, return_inverse=True)
        data, class_weights = _factor_out_class_weights(data._replace(y=labels))
        max_validation_rows = min(MAX_VALIDATION_ROWS, get_max_pool_rows(len(class_weights)))
        context = self._make_context(raw_X, data, max_validation_rows)
        context = context._replace(train_budgets=bool(self.train_budgets))

        results = self._fit_participants(participants, context, rng)
        self.epochs_ = {
            name: result.epochs for name, result in results.items() if result.epochs is not None
        }
        predictions = self._fit_pool(results, context, class_weights)
        self.out_of_fold_scores_ = predictions.compute_scores() if len(predictions.labels) else {}
        return predictions

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the pooled prices."""
        X = check_rows(self, X, reset=False)
        return self._predict_pooled(X, self._compute_prices, len(self.classes_))

    def _compute_prices(self, probabilities: list[np.ndarray], features: Features) -> np.ndarray:
        row_count = len(features.encoded)
        scores = _stack_scores(probabilities, row_count, len(self._fitted_class_indices))
        prices = np.zeros((row_count, len(self.classes_)))
        prices[:, self._fitted_class_indices] = self._pool(scores)
        return prices

    def _fit_pool(
        self, results: dict[str, FitResult], context: FitContext, class_weights: np.ndarray
    ) -> OutOfFoldPredictions:
        labels = context.y[context.validation_rows]
        row_weights = context.full_weights[context.validation_rows]
        prior = np.bincount(context.y) / len(context.y)

        def fit_stages(probabilities: list[np.ndarray]) -> LogLinearPool:
            if not probabilities:
                return LogLinearPool(np.zeros(0), np.log(prior))
            scores = _stack_scores(probabilities, len(labels), len(prior))
            return fit_pool(scores, labels, row_weights, prior)

        pool, probabilities = self._select_participants(results, fit_stages)
        self._pool = pool._replace(bias=pool.bias + np.log(class_weights))
        prices = self._pool(_stack_scores(probabilities, len(labels), len(prior)))
        return OutOfFoldPredictions(prices, labels, row_weights * class_weights[labels])


def _stack_scores(
    probabilities: Sequence[np.ndarray], row_count: int, class_count: int
) -> np.ndarray:
    """Return the pool's input `scores[source, row, class]`. `probabilities` may be empty."""
    shape = len(probabilities), row_count, class_count
    return convert_to_scores(np.array(probabilities, float).reshape(shape))


def _factor_out_class_weights(data: TrainingData) -> tuple[TrainingData, np.ndarray]:
    """Divide each row's weight by its class's mean. Also return the means, scaled to at most 1.

    Class weights have little effect on deep trees, whereas Bayes' rule applies them exactly to a
    calibrated price.
    """
    class_means = np.bincount(data.y, data.full_weights) / np.bincount(data.y)
    weights = data.full_weights / class_means[data.y]
    residual_weights = None if np.allclose(weights, 1) else weights
    return data._replace(weights=residual_weights), class_means / class_means.max()
