"""Converting a plan's records to a study's table of scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from apm.engine.plan import GroupRole, PlannedGroup
from apm.engine.record_collection import PlanRecords
from apm.engine.records import OutputRecord, RunRecord
from apm.engine.rescoring import call_scoring_function, score_prior_baseline
from apm.engine.run_group import RunGroup
from apm.engine.workers.pool import WorkerPool
from apm.evaluation.derived_specs import EnsembleSpec
from apm.evaluation.samplers import GaussianSampler
from apm.stats.paired_tests import get_blocks_column
from apm.utils.duration import Duration
from apm.utils.tasks import Task

PRIOR_BASELINE = "(guessing)"  # its name in the column `method`, which no method can have
BIN_COLUMNS = ["bin_rows", "bin_confidence", "bin_correct"]
CPU_TIME_COLUMNS = ["fit_seconds", "predict_seconds"]
TIME_COLUMNS = [*CPU_TIME_COLUMNS, "fit_wall_seconds", "predict_wall_seconds"]
MEMORY_COLUMN = "peak_memory_mb"
IMPORTANCES_COLUMN = "importances"
THRESHOLD_COUNTS_COLUMN = "threshold_counts"

_NO_DURATION = Duration(np.nan, np.nan)

type _Row = dict[str, object]


def make_score_table(records: PlanRecords, pool: WorkerPool) -> pd.DataFrame:
    """Return a row for each run of each listed method. A failed run has the prior's scores."""
    rows: list[_Row] = []
    quantile_methods = {
        planned.method.names
        for planned, group_records in records.items()
        if any(_has_quantiles(planned, record) for record in group_records)
    }
    for planned, group_records in records.items():
        if planned.role is GroupRole.REPORTED:
            if planned.group is not None:
                has_quantiles = planned.method.names in quantile_methods
                group_records = _impute_failed_runs(
                    planned.group, group_records, pool, has_quantiles
                )
            for repetition, record in enumerate(group_records):
                rows.extend(_iter_rows(planned, repetition, record, planned.method.names))
    return pd.DataFrame(rows)


def make_prior_table(groups: Sequence[PlannedGroup], pool: WorkerPool) -> pd.DataFrame:
    """Return the scores of the prior baseline on each split, as if it were a method."""
    rows: list[_Row] = []
    for planned in {item.dataset.name: item for item in groups if item.is_main_result}.values():
        if planned.group is None:
            continue
        repetitions = range(planned.repetition_count)
        records = call_scoring_function(pool, score_prior_baseline, planned.group, repetitions)
        for repetition, record in enumerate(records):
            if record.is_ok:
                rows.extend(_iter_rows(planned, repetition, record, [PRIOR_BASELINE]))
    return pd.DataFrame(rows)


def get_time_columns(fit_time: Duration | None, predict_time: Duration | None) -> dict[str, float]:
    times = [fit_time or _NO_DURATION, predict_time or _NO_DURATION]
    values = [*(time.cpu_seconds for time in times), *(time.wall_seconds for time in times)]
    return dict(zip(TIME_COLUMNS, values, strict=True))


def describe_metric_error(group: RunGroup, output: OutputRecord) -> str | None:
    """Return why a finished run has no score on one of its metrics."""
    for key, metric in reversed(group.metrics.items()):
        if key not in output.scores.values:
            message = output.scores.error_messages.get(key, "The predictions were not kept.")
            return f"{metric.name}: {message}"
    return None


def describe_left_out_members(planned: PlannedGroup, record: RunRecord) -> str | None:
    if not (isinstance(planned.method, EnsembleSpec) and record.member_weights):
        return None
    names = [
        f"trials of {search_name}"
        if (search_name := member.test.method.search_name)
        else member.name
        for member, weight in zip(planned.members, record.member_weights, strict=True)
        if weight is None
    ]
    return f"Failed members were left out: {', '.join(dict.fromkeys(names))}." if names else None


def _has_quantiles(planned: PlannedGroup, record: RunRecord) -> bool:
    if not (planned.group and record.is_ok and planned.task is Task.REGRESSION):
        return False
    scores = record.outputs[0].scores.values
    return not np.isnan(scores.get(planned.group.get_metric_key("crps"), np.nan))


def _impute_failed_runs(
    group: RunGroup, records: list[RunRecord], pool: WorkerPool, has_quantiles: bool
) -> list[RunRecord]:
    """A failure must not give a method scores of quantiles that it never predicts."""
    repetitions = [index for index, record in enumerate(records) if not record.is_ok]
    if not repetitions:
        return records
    imputed = list(records)
    prior_records = call_scoring_function(
        pool, score_prior_baseline, group, repetitions, has_quantiles
    )
    for repetition, prior in zip(repetitions, prior_records, strict=True):
        failed = records[repetition]
        if prior.is_ok:
            imputed[repetition] = replace(
                prior,
                status=failed.status,
                error_message=failed.error_message,
                outputs=prior.outputs * len(group.method.names),
            )
        else:  # There is not even a split.
            imputed[repetition] = prior
    return imputed


def _iter_rows(
    planned: PlannedGroup, repetition: int, record: RunRecord, method_names: Sequence[str]
) -> Iterator[_Row]:
    sampler = planned.group.sampler if planned.group else None
    summary = planned.dataset.summary
    run_columns = {
        "dataset": planned.dataset.name,
        "task": planned.dataset.task and planned.dataset.task.value,
        "bayes_error": sampler.bayes_error if isinstance(sampler, GaussianSampler) else np.nan,
        "repetition": repetition,
        "seed": -1 if record.seed is None else record.seed,
        "split": sampler.split_name if sampler else None,
        "groups": (summary and summary.effective_group_count) or np.nan,
        "variant": planned.variant,
        "train_rows": record.train_row_count,
        "test_rows": record.test_row_count,
        "status": record.status.value,
        "cause": record.error_message or describe_left_out_members(planned, record),
        "train_fraction": planned.train_fraction,
        MEMORY_COLUMN: record.peak_memory_mb or np.nan,
    }
    for index, method_name in enumerate(method_names):
        row: _Row = {**run_columns, "method": method_name}
        if planned.group and record.outputs:
            row |= _get_score_columns(planned.group, record.outputs[index])
        yield row


def _get_score_columns(group: RunGroup, output: OutputRecord) -> _Row:
    scores = output.scores
    row: _Row = dict(zip(BIN_COLUMNS, scores.calibration_bins, strict=False))  # if any
    for key, metric in group.metrics.items():
        row[metric.name] = scores.values.get(key, np.nan)
        if key in scores.block_values:
            row[get_blocks_column(metric.name)] = np.array(scores.block_values[key])
    if output.fit_time and (message := describe_metric_error(group, output)):
        row["cause"] = message
    if output.importances:
        row[IMPORTANCES_COLUMN] = np.array(output.importances)
    if output.threshold_counts:
        row[THRESHOLD_COUNTS_COLUMN] = np.array(output.threshold_counts)
    return row | get_time_columns(output.fit_time, output.predict_time)
