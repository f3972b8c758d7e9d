"""The result of a search or an ensemble on one split, from its members' stored runs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from apm.datasets.table import Table
from apm.engine.records import RunRecord, RunResult, RunStatus
from apm.engine.run_group import RunGroup
from apm.engine.run_store import RunStore
from apm.engine.runs import VALIDATION_DTYPES, score_outputs
from apm.errors import UserError
from apm.estimators.training_data import TrainingData
from apm.evaluation.derived_specs import EnsembleSpec
from apm.evaluation.measurement import Timer, reset_peak_memory
from apm.evaluation.methods import MethodOutput
from apm.evaluation.metrics import Metric
from apm.evaluation.samplers import TrainTestSplit, draw_seeded_split
from apm.utils.dataframe import take_rows
from apm.utils.duration import Duration


class MemberRuns(NamedTuple):
    """One member's runs on one split."""

    test: RunRecord
    validation: RunRecord | None  # None if they are not read
    output_index: int = 0

    @property
    def records(self) -> list[RunRecord]:
        return [self.test] if self.validation is None else [self.test, self.validation]

    @property
    def failure(self) -> RunRecord | None:
        return next((record for record in self.records if not record.is_ok), None)

    def get_validation_score(self, metric_key: str) -> float:
        """Return NaN if the member failed, or the metric is not defined."""
        if self.validation is None or self.failure:
            return math.nan
        return self.validation.outputs[self.output_index].scores.values.get(metric_key, math.nan)


def find_best_trial(validation_scores: np.ndarray, metric: Metric) -> int | None:
    """Return the index of the best score that is not NaN, if any. A tie goes to the first."""
    losses = metric.to_loss(validation_scores)
    return None if np.isnan(losses).all() else int(np.nanargmin(losses))


def select_best_trial(group: RunGroup, trials: Sequence[MemberRuns], metric_key: str) -> RunRecord:
    """Return the test run of the trial with the best validation score."""
    metric = group.metrics[metric_key]
    scores = np.array([trial.get_validation_score(metric_key) for trial in trials])
    best_index = find_best_trial(scores, metric)
    if best_index is None:
        undefined = RunRecord(
            RunStatus.ERROR, f"No trial has a validation score on {metric.name} to be selected by."
        )
        return find_total_failure(trials, "trial") or undefined
    best = trials[best_index].test
    finished_trials = [trial for trial in trials if not trial.failure]
    (output,) = best.outputs
    assert output.fit_time is not None
    return replace(
        best,
        outputs=[replace(output, fit_time=output.fit_time + sum_validation_times(finished_trials))],
        peak_memory_mb=_get_max_memory_mb(finished_trials),
        member_weights=[
            None if trial.failure else float(index == best_index)
            for index, trial in enumerate(trials)
        ],
    )


def find_total_failure(members: Sequence[MemberRuns], noun: str) -> RunRecord | None:
    """Return the record of a derived run whose members have all failed."""
    first_failure = members[0].failure
    if first_failure is None or not all(member.failure for member in members):
        return None
    return RunRecord(first_failure.status, f"Every {noun} failed. {first_failure.error_message}")


def execute_ensemble_run(
    group: RunGroup, repetition: int, members: Sequence[MemberRuns], store: RunStore
) -> RunResult:
    """Fit the combiner on the members that have not failed, and score it. For workers only."""
    assert isinstance(group.method, EnsembleSpec)
    table = Table.load(group.table_path) if group.table_path else None
    split = draw_seeded_split(group.sampler, repetition, table)
    combiner = group.method.create_combiner(split.task)
    used_members = [member for member in members if not member.failure]
    reset_peak_memory()
    test_outputs = [(member.test, member.output_index) for member in used_members]
    test_predictions = _stack_predictions(store, test_outputs, split.test_indices, np.float64)
    validation_predictions, data = _read_validation_predictions(store, used_members, split)

    timer = Timer()
    combiner.fit(validation_predictions, data)
    fit_time = timer.restart() + sum_validation_times(used_members)
    combined = combiner.predict(test_predictions, take_rows(split.X, split.test_indices))
    predict_time = timer.restart()
    weights = combiner.member_weights.tolist()
    for run, output_index in _list_distinct_runs(used_members, "test"):
        fit_time += run.outputs[output_index].fit_time or Duration()
    active_members = [item for item, weight in zip(used_members, weights, strict=True) if weight]
    for run, output_index in _list_distinct_runs(active_members, "test"):
        predict_time += run.outputs[output_index].predict_time or Duration()

    output = MethodOutput(None, combined, fit_time, predict_time)
    result = score_outputs(group, split, [output])
    record = result.record
    record.peak_memory_mb = max(record.peak_memory_mb or 0, _get_max_memory_mb(used_members))
    weight_iterator = iter(weights)
    record.member_weights = [None if item.failure else next(weight_iterator) for item in members]
    return result


def sum_validation_times(members: Iterable[MemberRuns]) -> Duration:
    total = Duration()
    for run, output_index in _list_distinct_runs(members, "validation"):
        output = run.outputs[output_index]
        total += (output.fit_time or Duration()) + (output.predict_time or Duration())
    return total


def _list_distinct_runs(members: Iterable[MemberRuns], field: str) -> list[tuple[RunRecord, int]]:
    """Return each run once, with the index of its last output. One run's outputs share its time."""
    runs = ((getattr(member, field), member.output_index) for member in members)
    return list({id(run): (run, index) for run, index in runs if run is not None}.values())


def _get_max_memory_mb(members: Iterable[MemberRuns]) -> float:
    return max(record.peak_memory_mb or 0 for member in members for record in member.records)


def _read_validation_predictions(
    store: RunStore, members: Sequence[MemberRuns], split: TrainTestSplit
) -> tuple[np.ndarray, TrainingData]:
    """Return the arguments of `Combiner.fit`. They have no rows if it reads none."""
    outputs = [(member.validation, member.output_index) for member in members if member.validation]
    rows = np.empty(0, int)
    predictions = np.empty((len(members), 0, 0))
    if outputs:
        stored_rows = store.read_predictions(outputs[0][0]).row_indices
        rows = split.train_indices[np.isin(split.train_indices, stored_rows)]  # They are shuffled.
        predictions = _stack_predictions(store, outputs, rows, VALIDATION_DTYPES[split.task])
    data = TrainingData(split.X, split.y, split.weights, split.structure.unit_ids, split.task)
    return predictions, data.take(rows)


def _stack_predictions(
    store: RunStore, outputs: Sequence[tuple[RunRecord, int]], rows: np.ndarray, dtype: type
) -> np.ndarray:
    """Return `predictions[output, row, column]` for `rows`: all that the runs predict.

    It has quantiles only if all of `outputs` have.
    """
    first = store.read_predictions(outputs[0][0])
    order = np.argsort(first.row_indices)
    _check_same_rows(first.row_indices[order], np.sort(rows))
    positions = order[np.searchsorted(first.row_indices, rows, sorter=order)]
    stacked: np.ndarray = np.empty((len(outputs), *first.outputs.shape[1:]), dtype)
    for index, (record, output_index) in enumerate(outputs):
        predictions = store.read_predictions(record)
        _check_same_rows(predictions.row_indices, first.row_indices)
        stacked = stacked[:, :, : predictions.outputs.shape[2]]
        stacked[index] = predictions.outputs[output_index, positions, : stacked.shape[2]]
    return stacked


def _check_same_rows(rows: np.ndarray, expected_rows: np.ndarray) -> None:
    if not np.array_equal(rows, expected_rows):
        raise UserError(
            "A member's stored predictions are of other rows than this split's. It may have run "
            "under a version of NumPy with other random numbers."
        )
