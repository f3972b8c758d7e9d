"""A benchmark's Elo ratings: of its methods, and of each search after each number of trials."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.engine.derived_runs import find_best_trial
from apm.evaluation.metrics import Metric
from apm.stats.elo import compute_elo_ratings, rate_challenger
from apm.studies.benchmark.pooling import MetricPool

_MAX_CURVE_POINTS = 30
_CURVE_COLUMNS = ["method", "trials", "metric", "mean", "elo"]
_SPLIT_COLUMNS = ["dataset", "repetition"]


class RatedMethods(NamedTuple):
    pool: MetricPool
    ratings: pd.DataFrame  # indexed by method: `elo`, `elo_low` and `elo_high`
    scores: pd.DataFrame  # a row for each split that counts, and a column for each method


def rate_methods(scores: pd.DataFrame, pool: MetricPool) -> RatedMethods:
    """A split counts only if every method of `pool` has a score on it."""
    table = scores.pivot(index=_SPLIT_COLUMNS, columns="method", values=pool.metric.name)
    table = pool.select_complete(table)
    ratings = pd.DataFrame(np.nan, pool.methods, ["elo", "elo_low", "elo_high"])
    if len(table):
        anchor_index = pool.methods.index(pool.reference)
        ratings[:] = np.column_stack(compute_elo_ratings(_list_losses(table, pool), anchor_index))
    return RatedMethods(pool, ratings, table)


def make_search_curves(
    trials: pd.DataFrame, prior_scores: pd.DataFrame, rated: RatedMethods, validation_metric: Metric
) -> pd.DataFrame:
    """Return each search's test score if it had stopped after fewer trials.

    Until a trial has finished, a split has the prior baseline's score.
    """
    pool, ratings, scores = rated
    name = pool.metric.name
    if scores.empty:
        return pd.DataFrame(columns=_CURVE_COLUMNS)
    default_scores = prior_scores.set_index(_SPLIT_COLUMNS)[name]
    method_losses = _list_losses(scores, pool)
    rows = []
    for method, method_trials in trials[trials["method"].isin(pool.methods)].groupby(
        "method", sort=False
    ):
        for trial_count, selected in _iter_selected_scores(method_trials, name, validation_metric):
            challenger = selected.combine_first(default_scores).reindex(scores.index)
            means = scores.assign(_challenger=challenger).groupby("dataset").mean()
            mean = pool.compute_average(means)["_challenger"]
            losses = _list_losses(challenger, pool)
            rating = rate_challenger(losses, method_losses, ratings["elo"].to_numpy())
            rows.append((method, trial_count, name, mean, rating))
    return pd.DataFrame(rows, columns=_CURVE_COLUMNS)


def _list_losses(scores: pd.Series | pd.DataFrame, pool: MetricPool) -> list[np.ndarray]:
    """Return an array for each data set."""
    return [loss.to_numpy(float) for _, loss in pool.to_loss(scores).groupby("dataset")]


def _iter_selected_scores(
    trials: pd.DataFrame, metric_name: str, validation_metric: Metric
) -> Iterator[tuple[int, pd.Series]]:
    """Yield a number of trials, and the test score of the best of them by data set and split."""
    table = trials.pivot(index=_SPLIT_COLUMNS, columns="trial")
    validation_scores = table["validation_score"].to_numpy(float)
    test_scores = table[metric_name].to_numpy(float)
    counts = np.geomspace(1, validation_scores.shape[1], _MAX_CURVE_POINTS).round().astype(int)
    for count in np.unique(counts).tolist():
        indices = [find_best_trial(row[:count], validation_metric) for row in validation_scores]
        selected = [
            np.nan if index is None else row[index]
            for row, index in zip(test_scores, indices, strict=True)
        ]
        yield count, pd.Series(selected, table.index)
