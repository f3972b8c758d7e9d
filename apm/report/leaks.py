"""Warnings about a data set's leaks, each with its remedy."""

from typing import NamedTuple

from apm.datasets.metadata import DatasetMetadata, LeakType
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.tasks import Task

_MAX_NAMED_COLUMNS = 5


class _Remedies(NamedTuple):
    target_leak: str
    repeated_id: str
    duplicate_rows: str


_OPTIONS = _Remedies("--ignore", "--group", "--copies ordinary")
_CONFIG_KEYS = _Remedies("`ignore`", "`group`", "`copies: ordinary`")


def format_leak_warnings(
    metadata: DatasetMetadata, *, as_options: bool, subject: str = "these scores"
) -> list[str]:
    """Return a warning for all target leaks together, and one for each other leak.

    The remedies are command-line options if `as_options`, and otherwise config keys. `subject`
    names the scores that a leak inflates.
    """
    remedies = _OPTIONS if as_options else _CONFIG_KEYS
    warnings = []
    names = [repr(leak.column) for leak in metadata.leaks if leak.type == LeakType.TARGET_LEAK]
    if names:
        listed_names = ", ".join(names[:_MAX_NAMED_COLUMNS])
        if len(names) > _MAX_NAMED_COLUMNS:
            listed_names += f" and {len(names) - _MAX_NAMED_COLUMNS:,} more"
        columns = "The column" if len(names) == 1 else "Each of the columns"
        target = "target" if metadata.task is Task.REGRESSION else "class"
        warnings.append(
            f"{columns} {listed_names} gives the answer away: it alone tells the {target} of "
            f"nearly every row. If it is unknown when you predict, {subject} are too good. Then "
            f"run again with {remedies.target_leak}."
        )
    for leak in metadata.leaks:
        if leak.type == LeakType.REPEATED_ID:
            warnings.append(
                f"The column {leak.column!r} looks like an id that repeats, so one id's rows "
                f"can train and test. If you will predict for new ids, {subject} may be too "
                f"good. Then run again with {remedies.repeated_id}."
            )
        elif leak.type == LeakType.DUPLICATE_ROWS:
            warnings.append(
                f"Rows repeat: {format_count(leak.row_count, 'row')} of {metadata.row_count:,} "
                "duplicate another, more than chance explains. No row was tested after training on "
                "its copy. If they are independent cases, run again with "
                f"{remedies.duplicate_rows}."
            )
    return list(map(replace_control_characters, warnings))
