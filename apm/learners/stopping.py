"""Early stopping of one model per fold, trained in lockstep, on their pooled validation loss."""

from collections.abc import Iterator, Sequence

import numpy as np

from apm.learners.folds import FoldData
from apm.utils.threads import map_in_threads

# After each step of training: the model, and its outputs for the validation rows.
type TrainingSteps[Model] = Iterator[tuple[Model, np.ndarray]]

_MIN_RELATIVE_IMPROVEMENT = 0.0005  # of the loss, for a step to count as progress


def train_with_early_stopping[Model](
    folds: Sequence[FoldData],
    steps: Sequence[TrainingSteps[Model]],
    n_iter_no_change: int,
    n_jobs: int | None,
) -> tuple[list[Model], np.ndarray]:
    """Return each fold's model at the best step, and the outputs of all the validation rows."""
    validation_indices = np.concatenate([fold.validation_indices for fold in folds])
    targets = folds[0].targets[:, validation_indices]
    weights = folds[0].weights[validation_indices]
    best_result = None
    best_loss = np.inf
    no_change_count = 0
    while no_change_count < n_iter_no_change:
        next_steps = map_in_threads(lambda fold_steps: next(fold_steps, None), steps, n_jobs)
        results = [result for result in next_steps if result is not None]
        if len(results) < len(steps):
            break
        outputs = np.hstack([fold_outputs for _, fold_outputs in results])
        loss = (weights * folds[0].loss.compute_losses(outputs, targets)).mean()
        has_improved = loss < best_loss * (1 - _MIN_RELATIVE_IMPROVEMENT)
        no_change_count = 0 if has_improved else no_change_count + 1
        if loss < best_loss:
            best_result = ([model for model, _ in results], outputs)
            best_loss = loss
    assert best_result is not None
    return best_result
