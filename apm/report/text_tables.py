"""Tables of text, as Markdown and as LaTeX that fits a page."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from textwrap import wrap

from apm.report.rendering import render_template

# At \scriptsize, on the 345 points by 550 of LaTeX's `article`. Conference styles are wider.
_MAX_LINE_LENGTH = 90
_MAX_ROW_COUNT = 50
_COLUMN_PADDING = 2
_MAX_HEADING_WIDTH = 14


@dataclass(frozen=True)
class Cell:
    """Plain text, which each template escapes."""

    text: str
    is_bold: bool = False
    mark: str = ""  # after the text, such as that of a significant difference


@dataclass(frozen=True)
class TextTable:
    """Each row's first cell is its heading."""

    headings: list[str]
    rows: list[list[Cell]]
    caption: str
    footer_rows: list[list[Cell]] = field(default_factory=list)


def write_text_table(table: TextTable, path_stem: Path, label_prefix: str = "") -> None:
    """Write `.md` and `.tex`. A LaTeX table that would not fit a page becomes several."""
    name = path_stem.name
    render_template("table.md", path_stem.with_name(f"{name}.md"), table=table)
    render_template(
        "table.tex",
        path_stem.with_name(f"{name}.tex"),
        parts=list(_split_for_page(table)),
        label=f"tab:{label_prefix}{name}",
        wrap_heading=_wrap_heading,
    )


def _wrap_heading(heading: str) -> list[str]:
    return wrap(heading, _MAX_HEADING_WIDTH) or [""]


def _split_for_page(table: TextTable) -> Iterator[TextTable]:
    for columns in _group_columns(table):
        row_batches = list(batched(table.rows, _MAX_ROW_COUNT, strict=False))
        for rows in row_batches:
            footer_rows = table.footer_rows if rows is row_batches[-1] else []
            yield replace(
                table,
                headings=[table.headings[column] for column in columns],
                rows=[[row[column] for column in columns] for row in rows],
                footer_rows=[[row[column] for column in columns] for row in footer_rows],
            )


def _group_columns(table: TextTable) -> list[list[int]]:
    """Return the column indices of each part. All parts start with the first column."""
    widths = [
        _COLUMN_PADDING
        + max(*map(len, _wrap_heading(heading)), *(len(cell.text + cell.mark) for cell in cells))
        for heading, *cells in zip(table.headings, *table.rows, strict=True)
    ]
    groups = [[0]]
    for column in range(1, len(widths)):
        line_length = sum(widths[index] for index in [*groups[-1], column])
        if line_length > _MAX_LINE_LENGTH and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    return groups
