"""The distribution of a prediction's error: a scale for each row, times a shape.

An additive model predicts the scale. The shape is the empirical distribution of the scaled
out-of-fold residuals, and varies with the prediction, as it does near a bound of the target.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from apm.estimators.inner_cv import iter_inner_folds
from apm.estimators.training_data import TrainingData
from apm.learners.additive import fit_additive_model
from apm.learners.folds import LearnedModel, LearningProblem
from apm.learners.losses import SquaredError
from apm.utils.regression_scores import sort_with_levels

# The levels at which a shape is stored. More extreme levels get the outermost quantiles.
_LEVEL_LOGITS = np.linspace(-9, 9, 73)
_MAX_SHAPES = 8
_MIN_ROWS_PER_SHAPE = 150
_SHRINKAGE_ROW_COUNT = 100  # the weight, in rows, of all rows' shape in that of a range
_KNOT_COUNT = 17


class ErrorScale(NamedTuple):
    """Predicts `exp(model(features, ranks))`, with the ranks of the prediction and the spread."""

    knots: np.ndarray  # (2, knots): quantiles of the two
    model: LearnedModel

    @classmethod
    def fit(
        cls, data: TrainingData, summaries: np.ndarray, n_jobs: int | None
    ) -> tuple[Self | None, np.ndarray]:
        """Also return the out-of-fold scales. `data` has scaled features, and residuals as `y`."""
        errors = np.abs(data.y)
        all_rows = np.arange(len(errors))
        folds = [rows for _, rows in iter_inner_folds(data, all_rows, target_row_count=np.inf)]
        scales = np.ones(len(errors))
        if not (folds and errors.any()):
            return None, scales
        targets = np.log(errors + 0.1 * np.median(errors[errors > 0]))
        knots = np.quantile(summaries, np.linspace(0, 1, _KNOT_COUNT), axis=1).T.copy()
        assert data.groups is not None
        problem = LearningProblem(
            _append_ranks(data.X, summaries, knots), data.full_weights, data.groups, folds, n_jobs
        )
        model, outputs = problem.fit(
            fit_additive_model, targets[None] - targets.mean(), SquaredError(), seed=0
        )
        scales[np.concatenate(folds)] = np.exp(outputs[0])
        return cls(knots, model), scales

    def __call__(self, X: np.ndarray, summaries: np.ndarray) -> np.ndarray:
        outputs = self.model.compute_outputs(_append_ranks(X, summaries, self.knots))
        return np.exp(outputs[0], dtype=np.float64)


class ErrorShape(NamedTuple):
    """Quantiles of the scaled residuals, which are interpolated between some predictions."""

    predictions: np.ndarray  # (shapes,), ascending
    quantiles: np.ndarray  # (shapes, levels)

    @classmethod
    def fit(cls, predictions: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> Self:
        overall_quantiles = _estimate_quantiles(residuals, weights)
        shape_count = min(max(len(residuals) // _MIN_ROWS_PER_SHAPE, 1), _MAX_SHAPES)
        ranges = np.array_split(np.argsort(predictions, kind="stable"), shape_count)
        quantiles = []
        for rows in ranges:
            fraction = len(rows) / (len(rows) + _SHRINKAGE_ROW_COUNT)
            range_quantiles = _estimate_quantiles(residuals[rows], weights[rows])
            quantiles.append(fraction * range_quantiles + (1 - fraction) * overall_quantiles)
        return cls(np.array([np.median(predictions[rows]) for rows in ranges]), np.array(quantiles))

    def __call__(self, predictions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return `quantiles[row, level]`, which do not decrease with the level."""
        quantiles = np.array(
            [np.interp(logit(levels), _LEVEL_LOGITS, row) for row in self.quantiles]
        )
        positions = np.interp(predictions, self.predictions, np.arange(len(quantiles)))
        lower_indices = positions.astype(int)
        upper_indices = np.minimum(lower_indices + 1, len(quantiles) - 1)
        fractions = (positions - lower_indices)[:, None]
        return (1 - fractions) * quantiles[lower_indices] + fractions * quantiles[upper_indices]


def _append_ranks(X: np.ndarray, summaries: np.ndarray, knots: np.ndarray) -> np.ndarray:
    ranks = [
        np.interp(values, value_knots, np.linspace(-2, 2, len(value_knots)))
        for values, value_knots in zip(summaries, knots, strict=True)
    ]
    return np.column_stack([X, *ranks]).astype(np.float32)


def _estimate_quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sorted_values, levels = sort_with_levels(values, weights)
    return np.interp(expit(_LEVEL_LOGITS), levels, sorted_values)
