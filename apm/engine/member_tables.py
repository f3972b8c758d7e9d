"""The tables of the searches' trials, and of the ensembles' members."""

from collections.abc import Iterator

import pandas as pd

from apm.config.references import format_parameter
from apm.engine.derived_runs import sum_validation_times
from apm.engine.plan import PlannedGroup
from apm.engine.record_collection import PlanRecords, list_member_runs
from apm.engine.records import RunStatus
from apm.engine.score_table import TIME_COLUMNS, get_time_columns
from apm.engine.study_spec import StudySpec
from apm.evaluation.derived_specs import EnsembleSpec, SearchSpec
from apm.evaluation.method_spec import EstimatorSpec
from apm.utils.redaction import redact_settings, strip_local_directories
from apm.utils.tasks import Task

_TRIAL_COLUMNS = [
    *("dataset", "method", "repetition", "trial", "status", "selected", "validation_score"),
]
_MEMBER_COLUMNS = ["dataset", "method", "repetition", "member", "weight"]
_VALIDATION_TIME_COLUMNS = ["validation_seconds", "validation_wall_seconds"]


def make_trial_table(spec: StudySpec, records: PlanRecords, tasks: list[Task]) -> pd.DataFrame:
    """Return a row for each trial on each split, of the searches that the study lists."""
    rows = [
        row
        for planned in records
        if planned.is_main_result and planned.members
        for row in _iter_trial_rows(spec, planned, records)
    ]
    parameter_columns = dict.fromkeys(
        key for row in rows for key in row if key.startswith("param_")
    )
    columns = [
        *_TRIAL_COLUMNS,
        *parameter_columns,
        *(metric.name for metric in spec.list_metrics(tasks)),
        *TIME_COLUMNS,
        *_VALIDATION_TIME_COLUMNS,
        "cause",
    ]
    return pd.DataFrame(rows, columns=columns)


def make_member_table(records: PlanRecords) -> pd.DataFrame:
    """Return a row for each member of each ensemble's runs. One that failed has no weight."""
    rows = [
        (planned.dataset.name, planned.method.title, repetition, member.name, weight)
        for planned, group_records in records.items()
        if planned.is_main_result and isinstance(planned.method, EnsembleSpec)
        for repetition, record in enumerate(group_records)
        if record.member_weights
        for member, weight in zip(planned.members, record.member_weights, strict=True)
    ]
    return pd.DataFrame(rows, columns=_MEMBER_COLUMNS)


def _iter_trial_rows(
    spec: StudySpec, planned: PlannedGroup, records: PlanRecords
) -> Iterator[dict[str, object]]:
    search = planned.method
    group = planned.group
    if not isinstance(search, SearchSpec) or group is None:
        return
    metric_key = group.get_metric_key(spec.validation_metrics[planned.task].name)
    trial_columns = {
        trial.names: {"trial": index, **_get_parameter_columns(search, trial)}
        for index, trial in enumerate(search.trials)
    }
    for repetition, result in enumerate(records[planned]):
        trials = list_member_runs(planned, records, repetition)
        weights = result.member_weights or [None] * len(trials)
        for member, trial, weight in zip(planned.members, trials, weights, strict=True):
            row = {
                "dataset": planned.dataset.name,
                "method": search.title,
                "repetition": repetition,
                "status": RunStatus.OK.value,
                "selected": bool(weight),
                "validation_score": trial.get_validation_score(metric_key),
                **trial_columns[member.test.method.names],
            }
            if failure := trial.failure:
                yield row | {"status": failure.status.value, "cause": failure.error_message}
                continue
            (output,) = trial.test.outputs
            validation_time = sum_validation_times([trial])
            row |= {
                metric.name: output.scores.values.get(key) for key, metric in group.metrics.items()
            }
            row["validation_seconds"] = validation_time.cpu_seconds
            row["validation_wall_seconds"] = validation_time.wall_seconds
            yield row | get_time_columns(output.fit_time, output.predict_time)


def _get_parameter_columns(search: SearchSpec, trial: EstimatorSpec) -> dict[str, object]:
    point = {key: trial.config.params[key] for key in search.space}
    return {
        f"param_{key}": value if isinstance(value, int | float) else format_parameter(value)
        for key, value in strip_local_directories(redact_settings(point)).items()
    }
