"""Two Gaussian processes, each validated on the folds that did not select its hyperparameters.

With many features, hyperparameters overfit, and validation on their own rows would be optimistic.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from apm.learners.folds import FoldData
from apm.learners.gaussian_process.covariance import compute_covariances
from apm.learners.gaussian_process.hyperparameters import (
    MIN_NOISE,
    fit_hyperparameters,
    invert_covariances,
)
from apm.learners.linear_algebra import solve_positive_definite
from apm.utils.threads import map_in_threads

_MAX_EXACT_ROWS = 1200
_CENTER_COUNT = 512  # for more rows than that
_MAX_TRAINING_ROWS = 20_000  # outside the validated folds; enough to fit that many coefficients
_CHUNK_ROW_COUNT = 512  # A chunk's covariances stay in the CPU cache.
_KNOT_COUNT = 33
_MAX_RANKED_COLUMNS = 300  # A wider table gets no ranks, which would double the time.
_SAMPLE_ROW_COUNT = 5000  # for the quantiles


class RankFeatures(NamedTuple):
    """Appends each numeric column's quantile rank, which resolves its dense ranges."""

    columns: np.ndarray  # (ranked columns,)
    knots: np.ndarray  # (ranked columns, knots): the columns' quantiles
    ranks: np.ndarray  # (ranked columns, knots), from -1 to 1

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        sorted_columns = np.sort(X.T, axis=1)
        knots = sorted_columns[:, np.linspace(0, len(X) - 1, _KNOT_COUNT).astype(int)]
        columns = np.flatnonzero(np.count_nonzero(np.diff(knots), axis=1) > 1)
        if len(columns) > _MAX_RANKED_COLUMNS:
            columns = columns[:0]
        knots = knots[columns]
        # Equal knots get their mean rank.
        ranks = np.sign(knots[:, :, None] - knots[:, None, :]).mean(axis=2)
        return cls(columns, knots, ranks)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        ranks = map(np.interp, X.T[self.columns], self.knots, self.ranks, strict=True)
        return np.column_stack([X, *ranks]).astype(np.float32)


class GaussianProcess(NamedTuple):
    """The posterior mean, which is a weighted sum of the covariances with `centers`."""

    feature_scales: np.ndarray  # (features,)
    centers: np.ndarray  # (centers, features): training rows, times `feature_scales`
    coefficients: np.ndarray  # (centers,)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _sum_covariances(X * self.feature_scales, self.centers, self.coefficients)


class GaussianProcesses(NamedTuple):
    rank_features: RankFeatures
    processes: list[GaussianProcess]

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        X = self.rank_features(X)
        return np.mean([process.predict(X) for process in self.processes], axis=0, keepdims=True)


def fit_gaussian_processes(
    folds: Sequence[FoldData], n_jobs: int | None
) -> tuple[GaussianProcesses, np.ndarray]:
    """Return the mean of the processes, and the outputs of the validation rows."""
    rank_features = RankFeatures.fit(folds[0].X[:_SAMPLE_ROW_COUNT])
    X = rank_features(folds[0].X)
    middle = len(folds) // 2
    halves = [half for half in (folds[:middle], folds[middle:]) if half]
    processes, outputs = zip(
        *map_in_threads(lambda half: _fit_process(X, half), halves, n_jobs), strict=True
    )
    return GaussianProcesses(rank_features, list(processes)), np.concatenate(outputs)[None]


def _fit_process(X: np.ndarray, folds: Sequence[FoldData]) -> tuple[GaussianProcess, np.ndarray]:
    """Select the hyperparameters without the validation rows of `folds`, then fit on all rows."""
    data = folds[0]
    rows = _find_common_training_rows(folds)
    hyperparameters = fit_hyperparameters(
        X[rows], data.targets[0, rows], data.weights[rows], data.rng
    )
    feature_scales, noise = hyperparameters
    points = X * feature_scales
    if len(points) <= _MAX_EXACT_ROWS:
        centers = points
        coefficients, outputs = _solve_exactly(
            points, hyperparameters.compute_noises(data.weights), folds
        )
    else:
        centers = points[data.rng.choice(len(points), _CENTER_COUNT, replace=False)]
        coefficients, outputs = _solve_on_centers(points, centers, noise, folds)
    return GaussianProcess(feature_scales, centers, coefficients.astype(np.float32)), outputs


def _find_common_training_rows(folds: Sequence[FoldData]) -> np.ndarray:
    counts = np.bincount(np.concatenate([fold.train_indices for fold in folds]))
    return np.flatnonzero(counts == len(folds))


def _solve_exactly(
    points: np.ndarray, noises: np.ndarray, folds: Sequence[FoldData]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients, and each validation row's prediction without its group.

    With `P` the inverse covariance matrix, the residuals of a group `g` that is left out are
    `P[g, g]^-1 (P y)[g]`.
    """
    y = folds[0].targets[0]
    groups = folds[0].groups
    precision, coefficients = invert_covariances(compute_covariances(points, points), noises, y)
    residuals = coefficients / precision.diagonal()
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        residuals[rows] = np.linalg.solve(precision[np.ix_(rows, rows)], coefficients[rows])
    validation_rows = np.concatenate([fold.validation_indices for fold in folds])
    return coefficients, (y - residuals)[validation_rows]


def _solve_on_centers(
    points: np.ndarray, centers: np.ndarray, noise: float, folds: Sequence[FoldData]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of the Nyström approximation, and the validation rows' predictions.

    This is a ridge regression on the covariances with `centers`. A fold's normal equations are
    those of all rows, less the terms of its own.
    """
    y = folds[0].targets[0]
    weight_roots = np.sqrt(folds[0].weights, dtype=np.float64)

    def compute_moments(rows: np.ndarray) -> np.ndarray:
        """Return the Gram matrix of the weighted rows `[covariances, y]`."""
        moments = np.zeros((len(centers) + 1, len(centers) + 1))
        for chunk in _split_into_chunks(rows):
            design = np.empty((len(chunk), len(moments)))
            design[:, :-1] = compute_covariances(points[chunk], centers)
            design[:, -1] = y[chunk]
            design *= weight_roots[chunk, None]
            moments += design.T @ design
        return moments

    def solve(moments: np.ndarray) -> np.ndarray:
        return solve_positive_definite(moments[:-1, :-1] + penalty, moments[:-1, -1])

    jitter = MIN_NOISE * np.eye(len(centers))
    penalty = max(noise, MIN_NOISE) * (compute_covariances(centers, centers) + jitter)
    fold_moments = [compute_moments(fold.validation_indices) for fold in folds]
    other_rows = _find_common_training_rows(folds)
    moments = sum(fold_moments, compute_moments(other_rows[:_MAX_TRAINING_ROWS]))
    outputs = [
        _sum_covariances(
            points[fold.validation_indices], centers, solve(moments - held_out_moments)
        )
        for fold, held_out_moments in zip(folds, fold_moments, strict=True)
    ]
    return solve(moments), np.concatenate(outputs)


def _sum_covariances(
    points: np.ndarray, centers: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Return `covariances[point, center] @ coefficients`. Unlike BLAS, it ignores the batch."""
    coefficients = coefficients.astype(np.float32, copy=False)
    sums = [
        np.einsum("ij,j->i", compute_covariances(chunk, centers), coefficients)
        for chunk in _split_into_chunks(points)
    ]
    return np.concatenate(sums)


def _split_into_chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_CHUNK_ROW_COUNT, len(rows), _CHUNK_ROW_COUNT))
