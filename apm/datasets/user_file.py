"""`read_table`, the Python interface to a user's file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from apm.config.model import TaskName, validate_config
from apm.datasets.file_reading import read_file_source
from apm.datasets.sources import DeclaredType, FileSource
from apm.datasets.table import Table
from apm.errors import UserError
from apm.io.options import check_header_option


def read_table(
    file: str | Path,
    target: str,
    *,
    task: TaskName | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    timezone: str | None = None,
    test_file: str | Path | None = None,
    allow_out_of_range: bool = False,
    group: str | None = None,
    time: str | None = None,
    split: str | None = None,
    fold: str | None = None,
    weight: str | None = None,
    types: Mapping[str, DeclaredType] | None = None,
    header: int | Literal["none"] | None = None,
    worksheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, Excel, Parquet or other file for classification or regression.

    Parameters
    ----------
    file
        The table, which may be compressed; or a directory of Parquet files.
    target
        The column to predict.
    task
        "classification" or "regression". By default it is inferred from the target.
    ignore
        Columns not to learn from.
    keep
        Columns to learn from although they look like identifiers, or are `time` or `weight`.
    decimal, dates
        How to read `1,234` and `01/02/2024`, where the file leaves that open.
    timezone
        The time zone of timestamps that have no UTC offset. Those with one are converted to it.
    test_file
        More rows with the same columns, marked in `is_test`. They decide nothing about how a
        column is read.
    allow_out_of_range
        Whether to accept a test file in which a column is mostly outside its training range.
    group, time, fold, weight
        Columns that fill the table's `groups`, `times`, `folds` and `weights`. They are not
        features.
    split
        Only recorded, in `about["source"]`, for whoever splits the table.
    types, header, worksheet, encoding
        What would otherwise be guessed: columns' types, the header's row counted from 1, the sheet
        of a workbook, and the encoding of text.

    Returns
    -------
    Table
        With `features`, a DataFrame of numbers, categories, dates, durations and strings;
        `labels`, a Categorical or, for regression, a float array; `task`; and `about`, how it
        was read.

    Raises
    ------
    UserError
        If the file cannot be read in exactly one way. The message names the cause.

    Examples
    --------
    >>> from pathlib import Path
    >>> from apm.datasets.user_file import read_table
    >>> _ = Path("churn.csv").write_text("age;left\\n31,5;no\\n40,0;yes\\n")
    >>> read_table("churn.csv", "left").features["age"].tolist()
    [31.5, 40.0]
    """
    options = {
        "task": task,
        "ignore": [ignore] if isinstance(ignore, str) else list(ignore),
        "keep": [keep] if isinstance(keep, str) else list(keep),
        "decimal": decimal,
        "dates": dates,
        "test_file": test_file and str(test_file),
        "timezone": timezone,
        "allow_out_of_range": allow_out_of_range,
        "weight": weight,
        "group": group,
        "time": time,
        "split": split,
        "fold": fold,
        "types": types and dict(types),
        "header": header,
        "worksheet": worksheet,
        "encoding": encoding,
    }
    arguments = {"name": Path(file).stem, "file": str(file), "target": target}
    check_header_option(header or None)  # pydantic's message would name only one of its two forms.
    try:
        source = validate_config(
            FileSource.model_validate,
            arguments | {key: value for key, value in options.items() if value},
        )
    except UserError as error:
        reason = str(error).removeprefix("config: ").removeprefix("the top level: ")
        raise UserError(f"read_table: {reason}") from None
    return read_file_source(source)
