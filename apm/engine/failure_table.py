"""The table of a study's failures."""

from collections.abc import Iterator

import pandas as pd

from apm.engine.plan import GroupRole, PlannedGroup
from apm.engine.record_collection import PlanRecords
from apm.engine.records import RunRecord, RunStatus
from apm.engine.score_table import describe_left_out_members, describe_metric_error

# The statuses that no run has.
METRIC_ERROR_STATUS = "metric"  # A metric raised an error.
LEFT_OUT_STATUS = "member"  # An ensemble left out a member that had failed.

_KEY_COLUMNS = ["dataset", "method", "status", "cause"]


def make_failure_table(records: PlanRecords, scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each data set, method and cause, with its number of runs.

    `scores` is the result of `make_score_table`, which shows where there was not even a split.
    """
    failed_results = scores[scores["status"] != RunStatus.OK]
    rows = [
        (row.dataset, row.method, row.status, _add_fraction(row.cause, row.train_fraction))
        for row in failed_results.itertuples()
    ]
    for planned, group_records in records.items():
        for record in group_records:
            for name, status, cause in _iter_other_failures(planned, record):
                cause = _add_fraction(cause, planned.train_fraction)
                rows.append((planned.dataset.name, name, status, cause))
    failures = pd.DataFrame(rows, columns=_KEY_COLUMNS)
    return failures.groupby(_KEY_COLUMNS, sort=False).size().reset_index(name="runs")


def _iter_other_failures(
    planned: PlannedGroup, record: RunRecord
) -> Iterator[tuple[str, str, str]]:
    """Yield the method, status and cause of what did not fail a listed method's run."""
    method = planned.method
    if planned.role is not GroupRole.REPORTED:
        if not record.is_ok:
            subject = "A trial" if method.search_name else "It"
            location = " on a validation fold" if planned.role is GroupRole.VALIDATION else ""
            prefix = f"{subject} failed{location}. " if method.search_name or location else ""
            name = method.search_name or method.title
            yield name, record.status.value, f"{prefix}{record.error_message}"
    elif record.is_ok and planned.group:
        for name, output in zip(method.names, record.outputs, strict=True):
            if cause := describe_metric_error(planned.group, output):
                yield name, METRIC_ERROR_STATUS, cause
        if cause := describe_left_out_members(planned, record):
            yield method.title, LEFT_OUT_STATUS, cause


def _add_fraction(cause: str, train_fraction: float) -> str:
    if train_fraction == 1:
        return cause
    return f"With {100 * train_fraction:g}% of the training rows: {cause}"
