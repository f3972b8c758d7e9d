"""Selection of the number of epochs, by early stopping on validation rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from apm.market.betting import Betting
from apm.market.markets import Markets
from apm.market.rows import MarketTrainingSet

MAX_EPOCHS = 50
_N_ITER_NO_CHANGE = 2
_MIN_RELATIVE_IMPROVEMENT = 0.002  # of the loss, for an epoch to count as progress
_MIN_STANDARD_ERRORS = 1.5  # by which training must improve on equal budgets


class Fold[Train = MarketTrainingSet, Validation = MarketTrainingSet](NamedTuple):
    train: Train
    validation: Validation  # It has `weights`, with one for each row.
    groups: np.ndarray | None = None  # of the validation rows; errors within one are correlated


class EpochSearch(NamedTuple):
    best_epoch_count: int  # the selected number of epochs
    validation_scores: np.ndarray  # the validation Brier score after 0, 1, ... epochs
    markets: list[Markets]  # one per fold, after the last epoch that was run


def choose_epochs(betting: Betting, eta: float, folds: Sequence[Fold]) -> EpochSearch:
    """Train a market on each fold until the validation Brier score stops improving."""
    markets = [
        Markets.with_equal_budgets([betting], fold.train.participation.n_participants)
        for fold in folds
    ]

    def train_and_score(epoch_count: int) -> np.ndarray:
        scores = []
        for market, fold in zip(markets, folds, strict=True):
            market.train(fold.train, [eta], epoch_count)
            scores.append(market.compute_brier_scores(fold.validation))
        return np.concatenate(scores)

    return EpochSearch(*search_epochs(train_and_score, folds), markets)


def search_epochs(
    train_and_score: Callable[[int], np.ndarray], folds: Sequence[Fold[Any, Any]]
) -> tuple[int, np.ndarray]:
    """Return the selected number of epochs, and the mean validation loss after 0, 1, ... epochs.

    `train_and_score(n)` trains each fold's market for `n` more epochs, and returns the loss of each
    validation row of `folds`.
    """
    weights = np.concatenate([fold.validation.weights for fold in folds])
    weights = weights / weights.sum()
    groups = [fold.groups for fold in folds if fold.groups is not None]
    untrained_scores = train_and_score(0)
    curve = [weights @ untrained_scores]
    best_epoch = 0
    best_significant_epoch = 0
    while len(curve) <= min(best_epoch + _N_ITER_NO_CHANGE, MAX_EPOCHS):
        scores = train_and_score(1)
        curve.append(weights @ scores)
        if curve[-1] < curve[best_epoch] * (1 - _MIN_RELATIVE_IMPROVEMENT):
            best_epoch = len(curve) - 1
            improvement = curve[0] - curve[-1]
            deviations = weights * (untrained_scores - scores - improvement)
            if groups:
                deviations = np.bincount(np.concatenate(groups), deviations)
            if improvement > _MIN_STANDARD_ERRORS * np.linalg.norm(deviations):
                best_significant_epoch = best_epoch
    return best_significant_epoch, np.array(curve)
