"""Participants that fit one model per cross-validation fold, and predict with the models' mean."""

from typing import Any, NamedTuple

import numpy as np

from apm.estimators.auto.features import Features
from apm.estimators.auto.participant import FitContext, FitResult
from apm.estimators.member_fitting import fit_member, supports_sample_weight
from apm.estimators.members import (
    clone_with_seeds,
    predict_aligned_proba,
    predict_values,
    unwrap_model,
)
from apm.estimators.training_data import TrainingData
from apm.learners.folds import LearnedModel, Learner, select_training_rows
from apm.learners.losses import LogLoss, compute_probabilities, encode_classes
from apm.utils.dataframe import take_rows
from apm.utils.tasks import Task

# Unlike a forest's, a learner's time and memory grow with the number of classes.
_MAX_LEARNER_CLASSES = 100
TRAINED_STAGE = "trained"


class FittedLearner(NamedTuple):
    model: LearnedModel

    def predict_stages(self, features: Features) -> list[np.ndarray]:
        return [compute_probabilities(self.model.compute_outputs(features.scaled))]


class LearnerParticipant(NamedTuple):
    """A learner from `apm.learners`, with early stopping on each validation fold."""

    learner: Learner

    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult | None:
        if not 2 <= context.class_count <= _MAX_LEARNER_CLASSES:
            return None
        problem = context.learning_problem
        if problem is None:
            return None
        targets = encode_classes(context.y, context.class_count)
        model, logits = problem.fit(self.learner, targets, LogLoss(), rng.randint(2**31))
        return FitResult(FittedLearner(model), {TRAINED_STAGE: compute_probabilities(logits)})


class FoldModels(NamedTuple):
    models: list[Any]
    classes: np.ndarray | None  # None for regressors

    def predict_stages(self, features: Features) -> list[np.ndarray]:
        return [np.mean([self.predict(model, features.raw) for model in self.models], axis=0)]

    def predict(self, model: Any, X: Any) -> np.ndarray:
        if self.classes is None:
            return predict_values(model, X)
        return predict_aligned_proba(model, X, self.classes)


class EstimatorParticipant(NamedTuple):
    """A user-supplied estimator. It receives the same `X` as a member of `MarketClassifier`."""

    name: str
    estimator: Any

    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult:
        ((_, estimator),) = clone_with_seeds([(self.name, self.estimator)], rng.randint(2**31))
        X = context.features.raw
        data = TrainingData(X, context.y, context.weights, context.groups, context.task)
        _, final_step, _ = unwrap_model(estimator)
        if not supports_sample_weight(final_step):  # The pool is still fitted with the weights.
            data = data._replace(weights=None)
        training_sets = [
            data.take(select_training_rows(context.groups, rows))
            for rows in context.validation_folds
        ]
        models = [fit_member(self.name, estimator, subset) for subset in training_sets or [data]]
        classes = None if context.task is Task.REGRESSION else np.arange(context.class_count)
        fold_models = FoldModels(models, classes)
        fold_predictions = [
            fold_models.predict(model, take_rows(X, rows))
            for model, rows in zip(models, context.validation_folds, strict=False)
        ]
        predictions = np.concatenate(fold_predictions or [np.empty(0)])
        return FitResult(fold_models, {TRAINED_STAGE: predictions})
