"""Limits on the weight of frozen members that may have been fitted on the validation rows.

Such a member's validation loss is optimistic, and the fitted member does not record its training
rows. So its loss is bounded below by that of a reference model, which is fitted on the same data
and evaluated on held-out rows.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from apm.estimators.auto.classifier import AutoMarketClassifier
from apm.estimators.auto.registry import FOREST_PARTICIPANTS
from apm.estimators.training_data import TrainingData
from apm.market.epochs import EpochSearch, Fold
from apm.utils.losses import compute_brier_scores

_MAX_RELATIVE_IMPROVEMENT = 0.1  # of a frozen member's loss over the reference model's
_STANDARD_ERROR_COUNT = 2
_MAX_ROW_COUNT = 20_000
_MAX_ELEMENT_COUNT = 1 << 22


class LossBounds(NamedTuple):
    """Lower bounds on the Brier score and the error rate."""

    brier: float
    error: float


def estimate_loss_bounds(data: TrainingData, row_order: np.ndarray, duplicates: str) -> LossBounds:
    """Estimate lower bounds on any member's losses on `data`. `row_order` is a shuffled index."""
    row_indices = row_order[: min(_MAX_ROW_COUNT, _MAX_ELEMENT_COUNT // data.X.shape[1] + 1)]
    try:
        with warnings.catch_warnings(action="ignore"):
            reference_model = AutoMarketClassifier(
                participants=list(FOREST_PARTICIPANTS), duplicates=duplicates, random_state=0
            )
            subset = data.take(row_indices)
            probabilities, labels, weights = reference_model.fit_and_validate(
                subset.X, subset.y, subset.weights, subset.groups
            )
    except TypeError, ValueError:  # Only the members' pipelines can encode `data.X`.
        return LossBounds(0.0, 0.0)
    if not len(labels):
        return LossBounds(0.0, 0.0)
    normalized_weights = weights / weights.sum()

    def compute_lower_bound(losses: np.ndarray) -> float:
        mean_loss = normalized_weights @ losses
        standard_error = np.linalg.norm(normalized_weights * (losses - mean_loss))
        return (1 - _MAX_RELATIVE_IMPROVEMENT) * mean_loss - _STANDARD_ERROR_COUNT * standard_error

    return LossBounds(
        compute_lower_bound(compute_brier_scores(probabilities, labels)),
        compute_lower_bound(probabilities.argmax(axis=1) != labels),
    )


def shrink_budgets(budgets: np.ndarray, trained_fraction: float) -> np.ndarray:
    """Interpolate between equal budgets, at `trained_fraction` 0, and `budgets`, at 1."""
    return 1 - trained_fraction + trained_fraction * budgets


def find_trained_fraction(search: EpochSearch, folds: Sequence[Fold], min_brier: float) -> float:
    """Return the fraction for `shrink_budgets` at which the Brier score falls to `min_brier`.

    The score is measured on the validation rows of `folds`. The result is clipped to [0, 1].
    """
    weights = np.concatenate([fold.validation.weights for fold in folds])

    def compute_brier_margin(trained_fraction: float) -> float:
        scores = []
        for market, fold in zip(search.markets, folds, strict=True):
            budgets = shrink_budgets(market.budgets, trained_fraction)
            scores.append(market._replace(budgets=budgets).compute_brier_scores(fold.validation))
        return np.average(np.concatenate(scores), weights=weights) - min_brier

    if search.validation_scores[-1] >= min_brier:
        return 1.0
    if search.validation_scores[0] <= min_brier:
        return 0.0
    return brentq(compute_brier_margin, 0, 1, xtol=0.01)


def shrink_prefit_votes(
    votes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    is_frozen: np.ndarray,
    min_error_rate: float,
) -> np.ndarray:
    """Return `votes` with each frozen member's weighted error rate raised towards `min_error_rate`.

    Its correct votes are replaced by the worst member's incorrect ones, starting with the rows that
    most members misclassify. `votes` has shape (members, rows), and `is_frozen` (members,).
    """
    is_incorrect = votes != y
    normalized_weights = weights / weights.sum()
    error_rates = is_incorrect @ normalized_weights
    rows_by_difficulty = np.argsort(-is_incorrect.sum(axis=0), kind="stable")
    worst_member = error_rates.argmax()
    target_error_rate = min(min_error_rate, error_rates[worst_member])
    adjusted_votes = votes.copy()
    for member in np.flatnonzero(is_frozen & (error_rates < min_error_rate)):
        is_candidate = is_incorrect[worst_member] & ~is_incorrect[member]
        candidate_rows = rows_by_difficulty[is_candidate[rows_by_difficulty]]
        added_error_rates = normalized_weights[candidate_rows].cumsum()
        replaced_rows = candidate_rows[added_error_rates <= target_error_rate - error_rates[member]]
        adjusted_votes[member, replaced_rows] = votes[worst_member, replaced_rows]
    return adjusted_votes
