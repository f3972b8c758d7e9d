"""The notices that the commands print on standard error."""

import sys
import textwrap
from typing import Any

from apm.datasets.metadata import ColumnRole, DatasetMetadata
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.tasks import Task

_LINE_WIDTH = 88
_MAX_LISTED_COLUMNS = 8
_SCORE_FORMATS = {
    "log_loss": "log loss {:.4f}",
    "brier": "Brier score {:.4f}",
    "error": "error {:.2%}",
    "rmse": "RMSE {:,.6g}",
    "mae": "MAE {:,.6g}",
    "r2": "R² {:.3f}",
    "crps": "CRPS {:,.6g}",
    "coverage": "coverage of the 90% interval {:.1%}",
}


def print_notices(*notices: str) -> None:
    for notice in notices:
        print(textwrap.fill(replace_control_characters(notice), _LINE_WIDTH), file=sys.stderr)


def describe_table(metadata: DatasetMetadata) -> list[str]:
    """Return the notices about how a file was read."""
    rows = format_count(metadata.row_count, "row")
    features = format_count(metadata.feature_count, "feature")
    target = (
        "a numeric target"
        if metadata.task is Task.REGRESSION
        else f"{metadata.class_count:,} classes"
    )
    has_explicit_task = metadata.file_source and metadata.file_source.task
    origin = "." if has_explicit_task else ", inferred from the target. See --task."
    notices = [f"Read {rows}, {features} and {target}.", f"The task is {metadata.task}{origin}"]
    notices.extend(metadata.reader_notes)
    notices.extend(
        f"Left out {format_count(excluded.row_count, 'row')}: {excluded.reason}."
        for excluded in metadata.excluded_rows
    )
    unused_columns = [
        f"{column.name} ({column.type})"
        for column in metadata.columns
        if column.role is ColumnRole.UNUSED
    ]
    if unused_columns:
        listed_columns = ", ".join(unused_columns[:_MAX_LISTED_COLUMNS])
        if len(unused_columns) > _MAX_LISTED_COLUMNS:
            listed_columns += " and more"
        notices.append(f"Not learnt from: {listed_columns}. See --keep.")
    return notices


def describe_validation(estimator: Any) -> str | None:
    """Return the scores that a fitted estimator has recorded, if any."""
    is_regressor = getattr(estimator, "task", None) is Task.REGRESSION
    scores = getattr(estimator, "out_of_fold_scores_", None)
    if not scores:
        scores_by_epoch = getattr(estimator, "validation_scores_", ())
        if not len(scores_by_epoch):
            return None
        scores = {"rmse" if is_regressor else "brier": scores_by_epoch[estimator.epochs_]}
    texts = [text.format(scores[name]) for name, text in _SCORE_FORMATS.items() if name in scores]
    return f"{', '.join(texts)}, on held-out training rows"
