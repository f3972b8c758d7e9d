"""The boosting loop, which adds `_TREES_PER_STEP` trees to each fold's model per step."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from apm.learners.boosting.bins import Bins, bin_columns
from apm.learners.boosting.tree_builder import DEPTH, FEATURE_BATCH_SIZE, SplitCandidates, grow_tree
from apm.learners.boosting.trees import ObliviousTrees
from apm.learners.folds import FoldData
from apm.learners.losses import SquaredError
from apm.learners.stopping import TrainingSteps, train_with_early_stopping

_L2_PENALTY = 3.0
_TREES_PER_STEP = 10
_MAX_REGRESSION_STEPS = 150  # of all folds together
_N_ITER_NO_CHANGE = 2


class BoostingSettings(NamedTuple):
    learning_rate: float
    max_steps: int
    candidate_multiple: int  # A level's number of candidate features is rounded to a multiple.

    @classmethod
    def choose(cls, folds: Sequence[FoldData]) -> Self:
        if isinstance(folds[0].loss, SquaredError):
            # A large table has fewer validation folds, and gains from more trees.
            max_steps = _MAX_REGRESSION_STEPS // len(folds)
            return cls(
                learning_rate=0.2, max_steps=max_steps, candidate_multiple=FEATURE_BATCH_SIZE
            )
        return cls(learning_rate=0.12, max_steps=50, candidate_multiple=1)


class BoostedTrees(NamedTuple):
    prior: np.ndarray  # (outputs, 1)
    trees: ObliviousTrees

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        outputs = np.repeat(self.prior, len(X), axis=1)
        self.trees.add_predictions(outputs, np.ascontiguousarray(X.T))
        return outputs


def fit_boosted_trees(
    folds: Sequence[FoldData], n_jobs: int | None
) -> tuple[BoostedTrees, np.ndarray]:
    """Return the mean of the folds' models, and the outputs of the validation rows."""
    X = folds[0].X
    bins = bin_columns(X.T)
    steps = [_iter_training_steps(fold, bins, BoostingSettings.choose(folds)) for fold in folds]
    models, outputs = train_with_early_stopping(folds, steps, _N_ITER_NO_CHANGE, n_jobs)
    tree_batches = [trees for _, fold_batches in models for trees in fold_batches]
    feature, threshold, value = map(np.concatenate, zip(*tree_batches, strict=True))
    # Any threshold in [0, 1) splits a 0/1 column. With random thresholds, the prediction for a
    # fractional value interpolates between those for 0 and 1.
    is_indicator_split = ((X == 0) | (X == 1)).all(axis=0)[feature] & (threshold == 0.5)
    indicator_split_count = np.count_nonzero(is_indicator_split)
    threshold[is_indicator_split] = folds[0].rng.random(indicator_split_count, np.float32)
    prior = np.mean([fold_prior for fold_prior, _ in models], axis=0)
    return BoostedTrees(prior, ObliviousTrees(feature, threshold, value / len(models))), outputs


def _iter_training_steps(
    fold: FoldData, bins: Bins, settings: BoostingSettings
) -> TrainingSteps[tuple[np.ndarray, list[ObliviousTrees]]]:
    """A model is the prior outputs and one batch of trees for each step so far."""
    bins = bins._replace(codes=bins.codes.take(fold.train_indices, axis=1))
    targets = fold.targets.take(fold.train_indices, axis=1)
    weights = fold.weights[fold.train_indices]
    validation_columns = np.ascontiguousarray(fold.X[fold.validation_indices].T)
    prior = fold.loss.compute_prior(targets, weights)
    outputs = np.repeat(prior, len(fold.train_indices), axis=1)
    validation_outputs = np.repeat(prior, len(fold.validation_indices), axis=1)
    derivatives = np.empty((*outputs.shape, 2), np.float32)
    tree_batches = []
    for _ in range(settings.max_steps):
        trees = ObliviousTrees(
            np.empty((_TREES_PER_STEP, DEPTH), np.int32),
            np.empty((_TREES_PER_STEP, DEPTH), np.float32),
            np.empty((_TREES_PER_STEP, len(outputs), 2**DEPTH), np.float32),
        )
        residuals = fold.loss.compute_means(outputs) - targets
        step_candidates = _draw_split_candidates(fold.rng, bins, residuals, settings)
        for index, candidates in enumerate(step_candidates):
            means = fold.loss.compute_means(outputs)
            np.multiply(means - targets, weights, out=derivatives[:, :, 0])
            np.multiply(fold.loss.compute_curvatures(means), weights, out=derivatives[:, :, 1])
            grow_tree(
                bins,
                derivatives,
                candidates,
                _L2_PENALTY,
                settings.learning_rate,
                trees.feature[index],
                trees.threshold[index],
                trees.value[index],
                outputs,
            )
        tree_batches.append(trees)
        trees.add_predictions(validation_outputs, validation_columns)
        yield (prior, tree_batches.copy()), validation_outputs.copy()


def _draw_split_candidates(
    rng: np.random.Generator, bins: Bins, residuals: np.ndarray, settings: BoostingSettings
) -> list[SplitCandidates]:
    """Draw them for each tree of a step. An output is drawn in proportion to its squared error."""
    feature_count = len(bins.codes)
    shape = (_TREES_PER_STEP, DEPTH)
    candidate_count = math.ceil(min(feature_count / 2, 3 * math.sqrt(feature_count)))
    multiple = settings.candidate_multiple
    candidate_count = max(round(candidate_count / multiple), 1) * multiple
    errors = np.square(residuals).sum(axis=1, dtype=float) + 1e-9
    outputs = rng.choice(len(errors), shape, p=errors / errors.sum())
    features = rng.random((*shape, feature_count)).argsort(axis=2)[:, :, :candidate_count].copy()
    return list(map(SplitCandidates, outputs, features, strict=True))
