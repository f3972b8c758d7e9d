"""Scores that need no fit: of stored predictions on new metrics, and of the prior baseline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from apm.datasets.table import Table
from apm.engine.records import OutputRecord, RunRecord, RunStatus
from apm.engine.run_group import RunGroup
from apm.engine.run_store import RunStore
from apm.engine.workers.pool import WorkerPool
from apm.errors import UserError
from apm.evaluation.samplers import GeneratorSampler, TrainTestSplit, draw_seeded_split
from apm.evaluation.scoring import compute_scores
from apm.evaluation.scoring_inputs import make_scoring_input
from apm.utils.messages import format_error
from apm.utils.regression_scores import compute_empirical_quantiles
from apm.utils.target_scale import TargetScale
from apm.utils.tasks import Task


def call_scoring_function(
    pool: WorkerPool, function: Callable[..., Sequence[RunRecord]], group: RunGroup, *arguments: Any
) -> Sequence[RunRecord]:
    """Call one of this module's functions. The user's code never runs in this process."""
    if not _calls_user_code(group):
        return function(group, *arguments)
    # Nothing is imported in advance, so that a failed import is recorded as a metric's error.
    code = group.code._replace(import_paths=(), requires_new_process=True)
    result = pool.call(f"{__name__}.{function.__name__}", code, group, *arguments)
    if result.failure:
        raise UserError(f"Scoring {group.method.title} failed. {result.failure.error_message}")
    return result.value


def score_prior_baseline(
    group: RunGroup, repetitions: Sequence[int], has_quantiles: bool = True
) -> list[RunRecord]:
    """Score the distribution of the training rows' targets, with one output in each record."""
    table = Table.load(group.table_path) if group.table_path else None
    return [_score_prior(group, repetition, table, has_quantiles) for repetition in repetitions]


def score_missing_metrics(
    group: RunGroup, records: Sequence[RunRecord], store: RunStore, classes: list[str]
) -> Sequence[RunRecord]:
    """Add the scores of the group's other metrics to `records`, from their stored predictions."""
    for record in records:
        predictions = store.read_predictions(record)
        for output, output_predictions in zip(record.outputs, predictions.outputs, strict=True):
            scoring_input = make_scoring_input(
                predictions.task,
                predictions.y,
                output_predictions,
                predictions.name_classes(classes),
                predictions.true_probabilities,
                predictions.blocks,
                predictions.weights,
            )
            missing_metrics = {
                key: metric
                for key, metric in group.metrics.items()
                if key not in output.scores.values
            }
            output.scores.update(compute_scores(scoring_input, missing_metrics))
    return records


def _calls_user_code(group: RunGroup) -> bool:
    has_user_metric = any(metric.function for metric in group.metrics.values())
    return has_user_metric or isinstance(group.sampler, GeneratorSampler)


def _score_prior(
    group: RunGroup, repetition: int, table: Table | None, has_quantiles: bool
) -> RunRecord:
    try:
        if _calls_user_code(group):
            split = draw_seeded_split(group.sampler, repetition, table)
        else:  # This is the caller's process, whose global generators must not change.
            split = group.sampler.draw_split(repetition, table)
    except Exception as error:
        return RunRecord(RunStatus.UNREADABLE, format_error(error))
    prediction = _predict_prior(split, has_quantiles)
    scoring_input = split.make_scoring_input(np.tile(prediction, (len(split.test_indices), 1)))
    return RunRecord(
        RunStatus.OK,
        seed=split.seed,
        train_row_count=len(split.train_indices),
        test_row_count=len(split.test_indices),
        outputs=[OutputRecord(compute_scores(scoring_input, group.metrics))],
    )


def _predict_prior(split: TrainTestSplit, has_quantiles: bool) -> np.ndarray:
    """Return the training rows' class frequencies, or their targets' mean and quantiles."""
    y = split.y[split.train_indices]
    weights = split.get_weights(split.train_indices)
    if split.task is Task.CLASSIFICATION:
        class_weights = np.bincount(y, weights, len(split.classes))
        return class_weights / class_weights.sum()
    quantiles = compute_empirical_quantiles(y, weights) if has_quantiles else np.empty(0)
    return np.append(TargetScale.fit(y, weights).center, quantiles)
