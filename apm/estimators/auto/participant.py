"""The interface between an automatic market and its participants."""

from typing import NamedTuple, Protocol

import numpy as np

from apm.estimators.auto.features import Features
from apm.learners.folds import LearningProblem
from apm.preprocessing.target_transform import TargetTransform
from apm.utils.tasks import Task


class FitContext(NamedTuple):
    """The training rows, in random order, and the settings that all participants share."""

    features: Features
    y: np.ndarray  # class indices 0, 1, ..., each of which occurs; or numbers
    weights: np.ndarray | None
    groups: np.ndarray
    task: Task
    validation_folds: list[np.ndarray]  # each fold's row indices; empty if there are too few rows
    n_jobs: int | None
    extracted_columns: range = range(0)  # the indices of those that `FeatureExtractor` added
    train_budgets: bool = False  # for classification
    target_transform: TargetTransform | None = None  # for regression

    @property
    def class_count(self) -> int:
        return int(self.y.max()) + 1

    @property
    def full_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *self.validation_folds])

    @property
    def learning_problem(self) -> LearningProblem | None:
        """None if there is no fold or no feature to learn from."""
        if not (self.validation_folds and self.features.scaled.size):
            return None
        return LearningProblem(
            self.features.scaled, self.full_weights, self.groups, self.validation_folds, self.n_jobs
        )


class Model(Protocol):
    def predict_stages(self, features: Features) -> list[np.ndarray]:
        """Return predictions for each stage, such as "untrained" and "trained".

        They are `probabilities[row, class]`, or a number for each row.
        """


class FitResult(NamedTuple):
    model: Model
    # By stage, the predictions of all validation rows, each from models not fitted on its target.
    out_of_fold_predictions: dict[str, np.ndarray]
    epochs: int | None = None  # None if the participant has no budgets


class Participant(Protocol):
    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult | None:
        """Fit a model, or return None if the participant does not support the training data."""
