"""The built-in participants of `AutoMarketRegressor`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from apm.estimators.auto.features import Features
from apm.estimators.auto.fold_participants import TRAINED_STAGE
from apm.estimators.auto.forests import choose_forest_parameters
from apm.estimators.auto.participant import FitContext, FitResult
from apm.estimators.forest import ForestRegressor
from apm.forest.averaging import average_leaves, predict_out_of_bag
from apm.forest.routing import Router
from apm.learners.additive import fit_additive_model
from apm.learners.folds import LearnedModel, Learner, LearningProblem
from apm.learners.losses import SquaredError
from apm.preprocessing.target_transform import TargetTransform, list_transforms
from apm.utils.regression_scores import compute_rmse


class FittedForest(NamedTuple):
    router: Router

    def predict_stages(self, features: Features) -> list[np.ndarray]:
        leaves = self.router.find_leaves(features.target_encoded)
        return [average_leaves(self.router.forest, leaves)]


class RegressionForestParticipant(NamedTuple):
    """A forest that is fitted only once: validation rows are predicted by out-of-bag trees."""

    splitter: str
    min_samples_split: int

    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult:
        X = context.features.target_encoded
        forest = ForestRegressor(
            **choose_forest_parameters(X, self.min_samples_split, samples_half_of_features=True),
            splitter=self.splitter,
            duplicates="independent",
            n_jobs=context.n_jobs,
            random_state=rng,
        ).fit(X, context.y, context.weights, context.groups)
        rows = context.validation_rows
        predictions = predict_out_of_bag(forest.forest_, X[rows], forest.in_bag()[:, rows])
        predictions[np.isnan(predictions)] = np.median(context.y)  # Every tree drew these rows.
        return FitResult(FittedForest(Router(forest.forest_)), {"untrained": predictions})


class FittedSum(NamedTuple):
    """A weighted sum of models of the transformed target."""

    models: list[LearnedModel]
    model_weights: np.ndarray
    transform: TargetTransform

    def predict_stages(self, features: Features) -> list[np.ndarray]:
        outputs = np.zeros(len(features.scaled))
        for model, weight in zip(self.models, self.model_weights, strict=True):
            outputs += weight * model.compute_outputs(features.scaled)[0]
        return [self.transform.restore(outputs)]


class ResidualParticipant(NamedTuple):
    """Learners that each fit the out-of-fold residuals of those before it."""

    learners: Sequence[Learner]
    transforms_target: bool

    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult | None:
        problem = context.learning_problem
        if problem is None:
            return None
        transform = context.target_transform
        if transform is None or not self.transforms_target:
            transform = TargetTransform.fit_linear(context.y)
        rows = context.validation_rows
        other_rows = np.setdiff1d(np.arange(len(context.y)), rows, assume_unique=True)
        targets = transform(context.y)
        outputs = np.zeros(len(targets))
        models: list[LearnedModel] = []
        model_weights: list[float] = []
        for learner in self.learners:
            if models and len(other_rows):
                previous_outputs = models[-1].compute_outputs(problem.X[other_rows])[0]
                outputs[other_rows] += model_weights[-1] * previous_outputs
            weight = compute_rmse(targets, outputs, problem.weights) or 1.0
            residuals = (targets - outputs)[None] / weight
            model, fold_outputs = problem.fit(
                learner, residuals, SquaredError(), rng.randint(2**31)
            )
            outputs[rows] += weight * fold_outputs[0]
            models.append(model)
            model_weights.append(weight)
        transform = transform.correct_bias(context.y[rows], outputs[rows], problem.weights[rows])
        return FitResult(
            FittedSum(models, np.array(model_weights), transform),
            {TRAINED_STAGE: transform.restore(outputs[rows])},
        )


def select_transform(problem: LearningProblem, y: np.ndarray) -> TargetTransform:
    """Return the transformation of `y` under which an additive model is likeliest.

    This is the criterion of Box and Cox (1964), with out-of-fold residuals.
    """
    transforms = list_transforms(y)
    targets = np.array([transform(y) for transform in transforms])
    _, outputs = problem.fit(fit_additive_model, targets, SquaredError(), seed=0)
    rows = np.concatenate(problem.validation_folds)
    weights = problem.weights[rows]
    errors = np.average(np.square(targets[:, rows] - outputs), axis=1, weights=weights)
    log_slopes = np.array([transform.compute_log_slopes(y[rows]) for transform in transforms])
    log_likelihoods = np.average(log_slopes, axis=1, weights=weights) - np.log(errors + 1e-12) / 2
    return transforms[log_likelihoods.argmax()]
