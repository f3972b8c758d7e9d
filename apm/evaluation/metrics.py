"""Metrics of predicted probabilities, and of predicted numbers.

To add one, write a function here with `_register_metric`. To change what an existing one computes,
also increment `apm.engine.run_keys.ENGINE_VERSION`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from apm.config.references import PickledObject, resolve_reference
from apm.evaluation.scoring_inputs import ClassificationInput, RegressionInput, ScoringInput
from apm.utils.losses import MIN_PROBABILITY, compute_brier_scores, compute_clipped_log_losses
from apm.utils.regression_scores import (
    NOMINAL_COVERAGE,
    compute_crps_terms,
    compute_r2,
    compute_rmse,
    find_covered_rows,
)
from apm.utils.tasks import Task

# Every run is scored on these, so that any study can reuse it.
BASIC_METRIC_NAMES = {
    Task.CLASSIFICATION: ("error", "l2_error", "brier", "log_loss", "calibration_error"),
    Task.REGRESSION: ("rmse", "mae", "r2", "crps", "coverage"),
}
# Those of a user's study that lists none of the task.
DEFAULT_METRIC_NAMES = {
    Task.CLASSIFICATION: ("log_loss", "brier", "error", "roc_auc"),
    Task.REGRESSION: BASIC_METRIC_NAMES[Task.REGRESSION],
}


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    higher_is_better: bool = False
    description: str = ""  # for the reports' glossary; `{clip}` stands for `clip`
    # False if its bias depends on the number of rows, which invalidates the jackknife.
    has_block_scores: bool = True
    function: str | PickledObject | None = None  # of a user's metric
    clip: float | None = None  # of log loss: the smallest probability, if not the default
    task: Task = Task.CLASSIFICATION
    # Whether it is an error in the target's unit, so that only its ratios compare data sets.
    is_scale_dependent: bool = False
    ideal_value: float | None = None  # If set, the score that is nearest to it is the best.

    @property
    def direction(self) -> str:
        """Which scores are better, for reports."""
        if self.ideal_value is not None:
            return f"nearer to {self.ideal_value:g}"
        return "higher" if self.higher_is_better else "lower"

    def to_loss(self, scores: Any) -> Any:
        """Convert a score, or an array or frame of them, so that lower is better."""
        if self.ideal_value is not None:
            return abs(scores - self.ideal_value)
        return -scores if self.higher_is_better else scores

    def __call__(self, scoring_input: ScoringInput) -> float:
        return float(np.mean(self.compute_terms(scoring_input)))

    def compute_terms(self, scoring_input: ScoringInput) -> Any:
        """Return a term for each row if the metric is their mean, and otherwise the metric."""
        if self.function is None:
            options = {} if self.clip is None else {"clip": self.clip}
            terms = _BUILTIN_FUNCTIONS[self.name](scoring_input, **options)
            weights = scoring_input.weights
            if weights is None or not np.ndim(terms):
                return terms
            # The linearization of a weighted mean: these terms have its value and its variance.
            mean = np.average(terms, weights=weights)
            return mean + weights / weights.mean() * (terms - mean)
        function = resolve_reference(self.function)
        parameters = signature(function).parameters
        arrays, available = scoring_input.get_metric_arguments()
        available["sample_weight"] = scoring_input.weights
        named = {name: value for name, value in available.items() if name in parameters}
        if "quantiles" in named and named["quantiles"] is None:
            return np.nan
        return float(function(*(array.copy() for array in arrays), **named))


type _MetricFunction = Callable[..., Any]

METRICS: dict[str, Metric] = {}
_BUILTIN_FUNCTIONS: dict[str, _MetricFunction] = {}


def list_basic_metrics(task: Task) -> list[Metric]:
    return [METRICS[name] for name in BASIC_METRIC_NAMES[task]]


def _register_metric(
    name: str, title: str, description: str, **properties: Any
) -> Callable[[_MetricFunction], _MetricFunction]:
    """`properties` are other fields of `Metric`."""

    def register(function: _MetricFunction) -> _MetricFunction:
        METRICS[name] = Metric(name, title, description=description, **properties)
        _BUILTIN_FUNCTIONS[name] = function
        return function

    return register


@_register_metric("error", "Error", "The fraction of test rows whose most probable class is wrong.")
def _compute_error(scoring_input: ClassificationInput) -> Any:
    return ~scoring_input.is_correct


@_register_metric(
    "l2_error",
    "L2 error",
    "How far the predicted probabilities are from the true ones, which only generated data have: "
    "half the mean squared distance.",
    has_block_scores=False,
)
def _compute_l2_error(scoring_input: ClassificationInput) -> Any:
    truth = scoring_input.true_probabilities
    if truth is None:
        return np.nan
    return np.square(scoring_input.probabilities - truth).sum() / 2 / len(truth)


@_register_metric(
    "brier",
    "Brier score",
    "The squared error of the probabilities, summed over classes. 0 is perfect.",
)
def _compute_brier_score(scoring_input: ClassificationInput) -> Any:
    return compute_brier_scores(scoring_input.probabilities, scoring_input.labels)


@_register_metric(
    "log_loss",
    "Log loss",
    "The mean of minus the log of the true class's probability, which is clipped at {clip:g}. It "
    "penalizes confident errors most.",
)
def _compute_log_loss(scoring_input: ClassificationInput, clip: float = MIN_PROBABILITY) -> Any:
    return compute_clipped_log_losses(scoring_input.probabilities, scoring_input.labels, clip)


@_register_metric(
    "calibration_error",
    "Calibration error",
    "The mean difference between a method's confidence and its accuracy.",
    has_block_scores=False,
)
def _compute_calibration_error(scoring_input: ClassificationInput) -> Any:
    row_counts, confidence_sums, correct_counts = scoring_input.calibration_bins
    return np.abs(confidence_sums - correct_counts).sum() / row_counts.sum()


@_register_metric(
    "balanced_accuracy",
    "Balanced accuracy",
    "The fraction of each class that is classified correctly, averaged over the classes.",
    higher_is_better=True,
)
def _compute_balanced_accuracy(scoring_input: ClassificationInput) -> Any:
    weights = scoring_input.row_weights
    row_counts = np.bincount(scoring_input.labels, weights)
    correct_counts = np.bincount(scoring_input.labels, scoring_input.is_correct * weights)
    is_present = row_counts > 0
    return np.mean(correct_counts[is_present] / row_counts[is_present])


@_register_metric(
    "roc_auc",
    "ROC AUC",
    "The probability that a row of a class is ranked above one outside it. Guessing has 0.5.",
    higher_is_better=True,
)
def _compute_roc_auc(scoring_input: ClassificationInput) -> Any:
    def compute_area(positives: np.ndarray, negatives: np.ndarray) -> Any:
        negatives_below = negatives.sum() - negatives.cumsum() + negatives / 2
        return positives @ negatives_below / positives.sum() / negatives.sum()

    return _compute_one_vs_rest(compute_area, scoring_input)


@_register_metric(
    "average_precision",
    "Average precision",
    "The mean precision over a class's rows, when rows are ranked by its probability.",
    higher_is_better=True,
)
def _compute_average_precision(scoring_input: ClassificationInput) -> Any:
    def compute_area(positives: np.ndarray, negatives: np.ndarray) -> Any:
        precisions = positives.cumsum() / (positives + negatives).cumsum()
        return positives @ precisions / positives.sum()

    return _compute_one_vs_rest(compute_area, scoring_input)


def _compute_one_vs_rest(compute_area: _MetricFunction, scoring_input: ClassificationInput) -> Any:
    """Average over the classes that occur; of two, take the second. NaN if only one occurs.

    `compute_area` gets the numbers of rows in and outside a class at each distinct probability,
    highest first. scikit-learn's functions agree, but their validation takes longer than a small
    run.
    """
    present_labels = np.unique(scoring_input.labels)
    if len(present_labels) < 2:
        return np.nan
    areas = []
    for label in [1] if len(scoring_input.classes) == 2 else present_labels:
        _, ranks = np.unique(-scoring_input.probabilities[:, label], return_inverse=True)
        is_positive = scoring_input.labels == label
        positives = np.bincount(ranks, is_positive * scoring_input.row_weights)
        negatives = np.bincount(ranks, ~is_positive * scoring_input.row_weights)
        areas.append(compute_area(positives, negatives))
    return np.mean(areas)


@_register_metric(
    "rmse",
    "RMSE",
    "The root of the mean squared error of the predictions.",
    task=Task.REGRESSION,
    is_scale_dependent=True,
)
def _compute_rmse(scoring_input: RegressionInput) -> Any:
    return compute_rmse(scoring_input.targets, scoring_input.values, scoring_input.weights)


@_register_metric(
    "mae",
    "MAE",
    "The mean absolute error of the predictions.",
    task=Task.REGRESSION,
    is_scale_dependent=True,
)
def _compute_mae(scoring_input: RegressionInput) -> Any:
    return np.abs(scoring_input.targets - scoring_input.values)


@_register_metric(
    "r2",
    "R²",
    "One minus the mean squared error over the variance of the test rows' targets. 1 is perfect, "
    "and their mean has 0.",
    task=Task.REGRESSION,
    higher_is_better=True,
)
def _compute_r2(scoring_input: RegressionInput) -> Any:
    return compute_r2(scoring_input.targets, scoring_input.values, scoring_input.weights)


@_register_metric(
    "crps",
    "CRPS",
    "The error of the predicted distribution: twice the mean pinball loss of its quantiles at "
    "0.05, 0.10, ..., 0.95. Only a method that predicts quantiles has it.",
    task=Task.REGRESSION,
    is_scale_dependent=True,
)
def _compute_crps(scoring_input: RegressionInput) -> Any:
    quantiles = scoring_input.quantiles
    return np.nan if quantiles is None else compute_crps_terms(scoring_input.targets, quantiles)


@_register_metric(
    "coverage",
    "Coverage",
    "The fraction of targets between the predicted 0.05 and 0.95 quantiles. Only a method that "
    "predicts quantiles has it.",
    task=Task.REGRESSION,
    ideal_value=NOMINAL_COVERAGE,
)
def _compute_coverage(scoring_input: RegressionInput) -> Any:
    quantiles = scoring_input.quantiles
    return np.nan if quantiles is None else find_covered_rows(scoring_input.targets, quantiles)
