"""Elo ratings, which compare methods across data sets without comparing raw scores.

Each split is a game between each pair of methods, and each data set has the same total weight. The
ratings are the maximum-likelihood fit of the Bradley-Terry model. See docs/statistics.md.

`losses` has an array for each data set, of shape (splits, methods), in which lower is better.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from apm.stats.intervals import SCORE_DECIMALS

ANCHOR_RATING = 1000
_POINTS_PER_LOGIT = 400 / np.log(10)  # A difference of 400 means odds of 10 to 1.
_RESAMPLE_COUNT = 200
_MAX_NEWTON_STEPS = 100
_MAX_LOGIT = 50


class EloRatings(NamedTuple):
    """Each array has a value for each method. The 95% interval is NaN with one data set."""

    ratings: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_elo_ratings(losses: Sequence[np.ndarray], anchor_index: int) -> EloRatings:
    """The method `anchor_index` gets `ANCHOR_RATING`. The intervals resample the data sets.

    They are those of a rating's distance from the mean rating, so the anchor has one too.
    """
    dataset_count = len(losses)
    win_rates = np.array([_compute_win_rates(loss, loss) for loss in losses])
    probabilities = np.full(dataset_count, 1 / dataset_count)
    resamples = np.random.default_rng(0).multinomial(dataset_count, probabilities, _RESAMPLE_COUNT)
    dataset_weights = np.vstack([np.ones(dataset_count), resamples]) * _count_mean_splits(losses)
    wins = np.tensordot(dataset_weights, win_rates, 1) + _get_prior_wins(losses)
    ratings = _fit_strengths(wins) * _POINTS_PER_LOGIT
    ratings += ANCHOR_RATING - ratings[0, anchor_index]
    low, high = np.quantile(ratings[1:], [0.025, 0.975], axis=0)
    if dataset_count == 1:
        low = high = np.full_like(low, np.nan)
    return EloRatings(ratings[0], low, high)


def rate_challenger(
    challenger_losses: Sequence[np.ndarray], losses: Sequence[np.ndarray], ratings: np.ndarray
) -> float:
    """Return the rating of one more method, whose losses have shape (splits,), at fixed `ratings`.

    A challenger with the losses of one of the methods gets that method's rating.
    """
    win_rates = [
        _compute_win_rates(challenger[:, None], loss)
        for challenger, loss in zip(challenger_losses, losses, strict=True)
    ]
    split_count = _count_mean_splits(losses)
    win_count = (split_count * np.sum(win_rates, axis=0) + _get_prior_wins(losses)).sum()
    games_per_opponent = split_count * len(losses) + 2 * _get_prior_wins(losses)

    def compute_excess_wins(rating: float) -> float:
        expected_rates = expit((rating - ratings) / _POINTS_PER_LOGIT)
        return games_per_opponent * expected_rates.sum() - win_count

    margin = _MAX_LOGIT * _POINTS_PER_LOGIT
    return brentq(compute_excess_wins, ratings.min() - margin, ratings.max() + margin)


def _compute_win_rates(loss: np.ndarray, opponent_loss: np.ndarray) -> np.ndarray:
    """Return `rates[method, opponent]` over one data set's splits. A tie is half a win."""
    differences = (opponent_loss[:, None, :] - loss[:, :, None]).round(SCORE_DECIMALS)
    return (1 + np.sign(np.nan_to_num(differences))).mean(axis=0) / 2


def _count_mean_splits(losses: Sequence[np.ndarray]) -> float:
    return sum(map(len, losses)) / len(losses)


def _get_prior_wins(losses: Sequence[np.ndarray]) -> float:
    """Each method also ties one game, spread over its opponents, so that no rating is infinite."""
    return 0.5 / max(losses[0].shape[1] - 1, 1)


def _fit_strengths(wins: np.ndarray) -> np.ndarray:
    """Return `logits[sample, method]` with mean 0, for `wins[sample, method, opponent]`."""
    games = wins + wins.transpose(0, 2, 1)
    logits = np.zeros(wins.shape[:2])
    diagonal = np.arange(wins.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        expected_rates = expit(logits[:, :, None] - logits[:, None, :])
        gradient = (wins - games * expected_rates).sum(axis=2)
        curvature = games * expected_rates * (1 - expected_rates)
        hessian = 1 - curvature  # The added ones fix the mean, which the likelihood leaves free.
        hessian[:, diagonal, diagonal] += curvature.sum(axis=2)
        steps = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        step_sizes = np.abs(steps).max(axis=1, keepdims=True)
        logits += steps / np.maximum(step_sizes, 1)  # A long step could overshoot.
        if step_sizes.max() < 1e-9:
            break
    return logits
