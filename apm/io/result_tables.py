"""Result tables as CSV files, escaped so that a spreadsheet evaluates no cell as a formula."""

import re
from pathlib import Path

import pandas as pd

# A spreadsheet evaluates a cell that starts with one of these. The escape character, an
# apostrophe, is in the set too, so that escaping is reversible.
_NEEDS_ESCAPE = re.compile(r"\s*[=+\-@']")

_TEXT_COLUMNS = (
    "dataset",
    "column",
    "method",
    "member",
    "variant",
    "baseline",
    "worst_dataset",
    "opponent",
    "cause",
    "positive_class",
)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    escaped = table.copy()
    for column in table.select_dtypes(exclude="number"):
        escaped[column] = table[column].astype(object).map(_format_cell)
    escaped.rename(columns=_format_cell).to_csv(
        path, index=False, float_format="%.10g", lineterminator="\n"
    )


def write_csv_tables(out: Path, **tables: pd.DataFrame) -> None:
    for name, table in tables.items():
        write_csv(table, out / "tables" / f"{name}.csv")


def read_tables(out: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: read_csv(path) for path in (out / "tables").glob("*.csv")}


def read_csv(path: Path) -> pd.DataFrame:
    """Read a table that `write_csv` wrote. Names such as `NA` and `01` remain text."""
    converters = dict.fromkeys(_TEXT_COLUMNS, lambda cell: cell.removeprefix("'"))
    return pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[""])


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _NEEDS_ESCAPE.match(value):
        return f"'{value}"
    return value
