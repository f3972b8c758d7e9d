"""The layout of Table 1, which the HTML, Markdown and LaTeX templates share."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from apm.datasets.metadata import DatasetMetadata
from apm.evaluation.splitters import SplitDependence, get_split_dependence
from apm.report.text import format_number
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.paper.markets import ALPHA, order_markets
from apm.studies.paper.published import BREIMAN_COLUMNS

_OUTCOME_MARKS: dict[str, str] = {
    ComparisonOutcome.BETTER: "\N{BULLET}",
    ComparisonOutcome.WORSE: "\N{DAGGER}",
}
_LEGEND = (
    f"Test error in percent. {_OUTCOME_MARKS['better']} marks a market better than RF and "
    f"{_OUTCOME_MARKS['worse']} one worse, by the paper's paired t-test at {ALPHA}. The mark is "
    "doubled if it survives the corrected resampled t-test with Holm's adjustment."
)
_PUBLISHED_LEGEND = (
    " The published value is in brackets. Bold is better than Breiman's published forest (RFB) and "
    f"italic is worse, by a t-test of the mean at {ALPHA}. ADB is Breiman's published AdaBoost."
)
_FIXED_TEST_SET_NOTE = (
    "Fixed test set: runs differ only in the forest, so the paper's test speaks of these test "
    "rows alone. The corrected test is over the rows."
)


@dataclass(frozen=True)
class Table1Cell:
    error: str
    mark: str  # of the tests against RF
    rfb_outcome: str
    published_error: str  # in parentheses, or empty


@dataclass(frozen=True)
class Table1Row:
    dataset: str
    note_numbers: str  # separated by commas
    dataset_values: list[str]  # one for each of `Table1Layout.dataset_headings`
    cells: list[Table1Cell]  # one for each market


@dataclass(frozen=True)
class Table1Layout:
    """Plain text, which each template escapes."""

    dataset_headings: list[str]
    markets: list[str]
    rows: list[Table1Row]
    legend: str
    notes: list[str]  # numbered from 1


def make_table1_layout(
    table1: pd.DataFrame, metadata: Mapping[str, DatasetMetadata]
) -> Table1Layout:
    breiman_columns = {
        heading: column
        for heading, column in BREIMAN_COLUMNS.items()
        if table1[column].notna().any()
    }
    numbers_by_note: dict[str, int] = {}
    rows = []
    for name, market_rows in table1.groupby("dataset", sort=False):
        first_row = market_rows.iloc[0]
        dataset = metadata[name]
        note_numbers = [
            numbers_by_note.setdefault(note, len(numbers_by_note) + 1)
            for note in _list_notes(dataset, first_row["split"])
        ]
        counts = [
            *(first_row["train_rows"], first_row["test_rows"]),
            *(dataset.feature_count, dataset.class_count),
        ]
        values = [f"{count:,}" for count in counts]
        values += [format_number(first_row[column], ".1f") for column in breiman_columns.values()]
        cells = [_make_cell(row) for _, row in market_rows.iterrows()]
        rows.append(Table1Row(name, ",".join(map(str, note_numbers)), values, cells))

    has_published_errors = table1["published_error"].notna().any()
    return Table1Layout(
        dataset_headings=["Train", "Test", "Features", "Classes", *breiman_columns],
        markets=order_markets(table1["market"]),
        rows=rows,
        legend=_LEGEND + _PUBLISHED_LEGEND if has_published_errors else _LEGEND,
        notes=list(numbers_by_note),
    )


def _list_notes(dataset: DatasetMetadata, split_name: str) -> list[str]:
    notes = []
    if get_split_dependence(split_name) is SplitDependence.FIXED_TEST_SET:
        notes.append(_FIXED_TEST_SET_NOTE)
    if dataset.note:
        notes.append(dataset.note)
    return notes


def _make_cell(row: pd.Series) -> Table1Cell:
    published_error = row["published_error"]
    return Table1Cell(
        error=format_number(row["error"], ".1f"),
        mark=_OUTCOME_MARKS.get(row["outcome"], "") + _OUTCOME_MARKS.get(row["outcome_holm"], ""),
        rfb_outcome=row["outcome_rfb"],
        published_error="" if pd.isna(published_error) else f"({published_error:.1f})",
    )
