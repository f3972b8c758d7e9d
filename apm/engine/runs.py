"""One run: a method is fitted on a split and scored. Worker processes call these functions."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from apm.datasets.table import Table
from apm.engine.records import OutputRecord, RunRecord, RunResult, RunStatus
from apm.engine.run_group import RunGroup
from apm.engine.run_store import RunPredictions
from apm.estimators.inspection.importance import compute_permutation_losses
from apm.evaluation.inputs import MethodInputs
from apm.evaluation.measurement import read_peak_memory_mb, reset_peak_memory
from apm.evaluation.method_spec import FitInterface, MethodSpec
from apm.evaluation.methods import Method, MethodOutput
from apm.evaluation.samplers import (
    Sampler,
    TrainTestSplit,
    draw_seeded_split,
    seed_global_generators,
)
from apm.evaluation.scoring import compute_scores
from apm.evaluation.scoring_inputs import ClassificationInput
from apm.evaluation.thresholds import count_predicted_positives
from apm.evaluation.validation import make_inner_folds
from apm.utils.duration import Duration
from apm.utils.tasks import Task

# Validation predictions are most of the store. For probabilities, single precision is enough.
VALIDATION_DTYPES = {Task.CLASSIFICATION: np.float32, Task.REGRESSION: np.float64}
_PERMUTED_ROW_COUNT = 10_000  # in one run, summed over all columns
_MAX_PERMUTED_COLUMNS = 500


def check_method(spec: MethodSpec) -> FitInterface:
    """Build a method without fitting it."""
    return spec.check()


def measure_first_split(sampler: Sampler) -> tuple[int, int, int]:
    """Return the numbers of rows, features and classes that a generator draws."""
    split = draw_seeded_split(sampler, 0, None)
    return len(split.y), split.X.shape[1], len(split.classes)


def execute_run(group: RunGroup, method: Method, repetition: int, table: Table | None) -> RunResult:
    split = draw_seeded_split(group.sampler, repetition, table)
    reset_peak_memory()
    if not group.fold_count:
        return score_outputs(group, split, method.fit_predict(make_method_inputs(split)))
    return score_outputs(group, *_predict_out_of_fold(method, split, group.fold_count))


def score_outputs(
    group: RunGroup, split: TrainTestSplit, outputs: Iterable[MethodOutput]
) -> RunResult:
    """Return the result of the run that predicted `outputs` for the test rows of `split`."""
    output_records = []
    stored_predictions = []
    for output in outputs:
        peak_memory_mb = read_peak_memory_mb()
        predictions = _expand_to_all_classes(output.predictions, output, split)
        scoring_input = split.make_scoring_input(predictions)
        scores = compute_scores(scoring_input, group.metrics)
        output_record = OutputRecord(scores, output.fit_time, output.predict_time)
        if group.records_diagnostics:
            output_record.importances = _compute_importances(output, split)
            if isinstance(scoring_input, ClassificationInput) and len(split.classes) == 2:
                output_record.threshold_counts = count_predicted_positives(scoring_input).tolist()
        output_records.append(output_record)
        if group.stores_predictions:
            stored_predictions.append(predictions)

    record = RunRecord(
        RunStatus.OK,
        seed=split.seed,
        train_row_count=len(split.train_indices),
        test_row_count=len(split.test_indices),
        outputs=output_records,
        peak_memory_mb=round(peak_memory_mb, 1),
    )
    if not group.stores_predictions:
        return RunResult(record)
    run_predictions = RunPredictions(
        split.test_indices,
        split.y[split.test_indices],
        np.array(stored_predictions),
        split.true_probabilities,
        split.blocks,
        scoring_input.weights,
    )
    return RunResult(record, run_predictions.pack())


def make_method_inputs(split: TrainTestSplit) -> MethodInputs:
    X = split.X
    times = split.structure.times
    column_names = None
    if isinstance(X, pd.DataFrame):
        column_names = list(X.columns)
        if (X.dtypes == np.float64).all():  # Arrays are much faster to slice and validate.
            X = X.to_numpy()
    return MethodInputs(
        X.take(split.train_indices, axis=0),
        split.y[split.train_indices],
        X.take(split.test_indices, axis=0),
        split.model_seed,
        column_names,
        None if split.groups is None else split.groups[split.train_indices],
        split.duplicates,
        split.get_weights(split.train_indices),
        None if times is None else times[split.train_indices],
        split.task,
    )


def _predict_out_of_fold(
    method: Method, split: TrainTestSplit, fold_count: int
) -> tuple[TrainTestSplit, list[MethodOutput]]:
    """Return a split whose test rows are the validation rows of `split`, and their predictions."""
    folds = make_inner_folds(split.y, split.train_indices, split.structure, fold_count, split.task)
    validation_rows = np.sort(np.concatenate([rows for _, rows in folds]))
    dtype = VALIDATION_DTYPES[split.task]
    totals: dict[int, MethodOutput] = {}
    for train_rows, fold_rows in folds:
        seed_global_generators(split.model_seed)
        inputs = make_method_inputs(
            split._replace(train_indices=train_rows, test_indices=fold_rows)
        )
        for index, output in enumerate(method.fit_predict(inputs)):
            predictions = _expand_to_all_classes(output.predictions, output, split)
            if index not in totals:
                zeros = np.zeros((len(validation_rows), predictions.shape[1]), dtype)
                totals[index] = MethodOutput(None, zeros, Duration(), Duration())
            total = totals[index]
            total.predictions[np.searchsorted(validation_rows, fold_rows)] = predictions
            totals[index] = total._replace(
                fit_time=total.fit_time + output.fit_time,
                predict_time=total.predict_time + output.predict_time,
            )
    split = split._replace(test_indices=validation_rows, true_probabilities=None, blocks=None)
    return split, list(totals.values())


def _expand_to_all_classes(
    predictions: np.ndarray, output: MethodOutput, split: TrainTestSplit
) -> np.ndarray:
    """Insert a zero column for each class that the training rows lack."""
    if output.classes is None or len(output.classes) == len(split.classes):
        return predictions
    expanded = np.zeros((len(predictions), len(split.classes)))
    expanded[:, output.classes] = predictions
    return expanded


def _compute_importances(output: MethodOutput, split: TrainTestSplit) -> list[float]:
    """Return each column's permutation importance, or an empty list if that cannot be measured."""
    predict = output.predict
    column_count = split.X.shape[1]
    if predict is None or column_count > _MAX_PERMUTED_COLUMNS:
        return []
    with suppress(Exception):  # A model that rejects permuted rows keeps its scores.
        loss_increases = compute_permutation_losses(
            lambda X: _expand_to_all_classes(predict(X), output, split),
            make_method_inputs(split).X_test,
            split.y[split.test_indices],
            split.task,
            _PERMUTED_ROW_COUNT // column_count,
            np.random.RandomState(split.model_seed),
        )
        return loss_increases.mean(axis=1).tolist()
    return []
