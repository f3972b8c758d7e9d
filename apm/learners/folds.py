"""The data of a cross-validation fold, on which a learner fits one model."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from apm.learners.losses import Loss

_get_threadpool_controller = cache(ThreadpoolController)


class FoldData(NamedTuple):
    """The data of one fold. The rows are in random order, and have no missing values."""

    X: np.ndarray  # (all rows, features), float32
    targets: np.ndarray  # (outputs, all rows)
    weights: np.ndarray  # (all rows,), float32 with a mean of 1
    groups: np.ndarray  # (all rows,): non-negative ids
    train_indices: np.ndarray
    validation_indices: np.ndarray
    rng: np.random.Generator
    loss: Loss


class LearnedModel(Protocol):
    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        """Return `outputs[output, row]`."""


# Maps the folds and `n_jobs` to the mean of the folds' models, and the validation rows' outputs.
type Learner = Callable[[Sequence[FoldData], int | None], tuple[LearnedModel, np.ndarray]]


class LearningProblem(NamedTuple):
    """The rows and the folds of `FoldData`, on which learners can fit any targets."""

    X: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    validation_folds: Sequence[np.ndarray]
    n_jobs: int | None

    def fit(
        self, learner: Learner, targets: np.ndarray, loss: Loss, seed: int
    ) -> tuple[LearnedModel, np.ndarray]:
        weights = (self.weights / self.weights.mean()).astype(np.float32)
        targets = targets.astype(np.float32, copy=False)
        rngs = np.random.default_rng(seed).spawn(len(self.validation_folds))
        folds = [
            FoldData(
                self.X,
                targets,
                weights,
                self.groups,
                select_training_rows(self.groups, rows),
                rows,
                rng,
                loss,
            )
            for rows, rng in zip(self.validation_folds, rngs, strict=True)
        ]
        # The rounding of BLAS results depends on the number of threads.
        with _get_threadpool_controller().limit(limits=1):
            return learner(folds, self.n_jobs)


def select_training_rows(groups: np.ndarray, validation_rows: np.ndarray) -> np.ndarray:
    """Return the indices of the rows that share no group with `validation_rows`."""
    return np.flatnonzero(~np.isin(groups, groups[validation_rows]))
