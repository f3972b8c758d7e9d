"""A ridge-penalized generalized linear model in which each column has a piecewise-linear effect."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from apm.learners.dense import Dense
from apm.learners.folds import FoldData
from apm.learners.linear_algebra import solve_positive_definite
from apm.learners.losses import Loss, SquaredError
from apm.learners.stopping import TrainingSteps, train_with_early_stopping

_RAMPS_PER_COLUMN = 6
_PENALTIES = 300 / 4.0 ** np.arange(8)
_MAX_ITERATIONS = 30  # for each penalty, warm-started from the previous penalty's solution
_N_ITER_NO_CHANGE = 1
_MAX_DIRECT_COLUMNS = 512  # With more, solving the normal equations is slower than iterating.
_MAX_REGRESSION_RAMPS = 2000  # A regression fits three additive models; wider ones are linear.
_SAMPLE_ROW_COUNT = 5000  # for the quantiles
_MAX_DESIGN_MATRIX_ELEMENTS = 1 << 25


class PiecewiseLinearBasis(NamedTuple):
    """Ramp functions, each of which rises from 0 to 1 between two quantiles of its column."""

    column: np.ndarray  # (ramps,)
    start: np.ndarray  # (ramps,)
    slope: np.ndarray  # (ramps,)

    def expand_features(self, X: np.ndarray) -> np.ndarray:
        """Return the columns of `X`, followed by the values of the ramps."""
        ramps = X.take(self.column, axis=1)
        ramps -= self.start
        ramps *= self.slope
        return np.hstack([X, ramps.clip(0, 1, out=ramps)])


class AdditiveModel(NamedTuple):
    basis: PiecewiseLinearBasis
    layer: Dense

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        return self.layer(self.basis.expand_features(X)).T


def fit_additive_model(
    folds: Sequence[FoldData], n_jobs: int | None
) -> tuple[AdditiveModel, np.ndarray]:
    """Return the mean of the folds' models, and the outputs of the validation rows."""
    basis = _fit_basis(folds[0].X[:_SAMPLE_ROW_COUNT])
    if isinstance(folds[0].loss, SquaredError) and len(basis.column) > _MAX_REGRESSION_RAMPS:
        basis = PiecewiseLinearBasis._make(array[:0] for array in basis)
    steps = [_iter_training_steps(fold, basis) for fold in folds]
    models, outputs = train_with_early_stopping(folds, steps, _N_ITER_NO_CHANGE, n_jobs)
    mean_model = np.mean(models, axis=0)
    layer = Dense.from_parameters(mean_model[:, :-1].T, mean_model[:, -1])
    return AdditiveModel(basis, layer), outputs


def _fit_basis(X: np.ndarray) -> PiecewiseLinearBasis:
    knots = np.sort(X, axis=0)[np.linspace(0, len(X) - 1, _RAMPS_PER_COLUMN + 1).astype(int)].T
    widths = np.diff(knots)
    has_width = widths > 1e-6
    column, knot_index = np.nonzero(has_width & (has_width.sum(axis=1, keepdims=True) > 1))
    return PiecewiseLinearBasis(column, knots[column, knot_index], 1 / widths[column, knot_index])


def _iter_training_steps(fold: FoldData, basis: PiecewiseLinearBasis) -> TrainingSteps[np.ndarray]:
    """Fit with decreasing penalties. A model has a row per output: coefficients, then intercept."""
    max_row_count = _MAX_DESIGN_MATRIX_ELEMENTS // (fold.X.shape[1] + len(basis.column)) + 1
    train_indices = fold.train_indices[:max_row_count]
    X = basis.expand_features(fold.X[train_indices])
    X_validation = basis.expand_features(fold.X[fold.validation_indices])
    targets = fold.targets[:, train_indices]
    weights = fold.weights[train_indices]
    column_means = X.mean(axis=0)
    X -= column_means
    is_direct = isinstance(fold.loss, SquaredError) and X.shape[1] <= _MAX_DIRECT_COLUMNS
    iter_models = _iter_ridge_solutions if is_direct else _iter_minimizers
    for model in iter_models(X, targets, weights, fold.loss):
        coefficients = model[:, :-1].astype(np.float32)
        intercepts = model[:, -1:] - coefficients @ column_means[:, None]
        yield np.hstack([coefficients, intercepts]), coefficients @ X_validation.T + intercepts


def _iter_ridge_solutions(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, loss: Loss
) -> Iterator[np.ndarray]:
    """Yield the exact minimizer of the squared error for each penalty."""
    weight_roots = np.sqrt(weights, dtype=np.float64)
    design = np.column_stack([X, np.ones(len(X), np.float32)]) * weight_roots[:, None]
    gram = design.T @ design
    moments = design.T @ (targets * weight_roots).T
    is_penalized = np.arange(len(gram)) < X.shape[1]
    for penalty in _PENALTIES:
        yield solve_positive_definite(gram + np.diag(penalty * is_penalized), moments).T


def _iter_minimizers(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, loss: Loss
) -> Iterator[np.ndarray]:
    """Yield an approximate minimizer of `loss` for each penalty, by L-BFGS."""
    curvature = loss.typical_curvature * np.append(np.einsum("ij,ij->j", X, X), len(X))

    def compute_loss_and_gradient(
        scaled_model: np.ndarray, penalty: float, scale: np.ndarray
    ) -> tuple[float, np.ndarray]:
        model = (scaled_model.reshape(len(targets), -1) / scale).astype(np.float32)
        coefficients = model[:, :-1]
        outputs = coefficients @ X.T + model[:, -1:]
        residuals = (loss.compute_means(outputs) - targets) * weights
        data_loss = (weights * loss.compute_losses(outputs, targets)).sum(dtype=float)
        ridge_loss = penalty * np.square(coefficients).sum(dtype=float) / 2
        gradient = np.column_stack([residuals @ X + penalty * coefficients, residuals.sum(axis=1)])
        return data_loss + ridge_loss, (gradient / scale).ravel()

    prior_outputs = loss.compute_prior(targets, weights)
    model = np.hstack([np.zeros((len(targets), X.shape[1])), prior_outputs])
    for penalty in _PENALTIES.tolist():
        scale = np.sqrt(curvature + penalty).astype(float)  # a diagonal preconditioner
        result = minimize(
            compute_loss_and_gradient,
            (model * scale).ravel(),
            args=(penalty, scale),
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-5},
        )
        model = result.x.reshape(model.shape) / scale
        yield model
