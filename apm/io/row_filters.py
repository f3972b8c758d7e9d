"""Find the rows of a user's file that are not records, or that lack a value that they need."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from apm.errors import UserError
from apm.io.category_matching import match_categories
from apm.io.column_formats import NumberFormat
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.strings import MISSING_MARKERS, normalize_column_name

type RowMasks = dict[str, np.ndarray]  # by the reason that users are given

_HEAD_ROW_COUNT = 200
_MAX_EXTRA_ROWS = 3  # of further headers, and of totals
_MIN_COMPARED_CELLS = 10
_MIN_ROWS_PER_CATEGORY = 4
_CAPTION_COLUMN_COUNT = 3
_STARTS_WITH_DIGIT = re.compile(r"\W{0,2}\d")
_TOTAL_CAPTION = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


def exclude_rows(table: RawTable, masks: RowMasks, excluded_row_counts: Counter[str]) -> RawTable:
    """Return the rows that are in no mask, and count each other row under its first reason."""
    is_selected = np.ones(table.row_count, bool)
    for reason, is_excluded in masks.items():
        excluded_row_counts[reason] += int(np.count_nonzero(is_selected & is_excluded))
        is_selected &= ~is_excluded
    return table.select_rows(is_selected)


def select_complete_rows(
    path: Path,
    table: RawTable,
    columns_by_role: Mapping[str, str],
    missing_labels: list[str],
    excluded_row_counts: Counter[str],
) -> RawTable:
    """Return the rows that have a value for every role. Update `excluded_row_counts`.

    `columns_by_role` includes "target", in which `missing_labels` are missing values too.
    """
    masks = {}
    for role, name in columns_by_role.items():
        strings = table[name].strings
        is_missing = strings.find_rows(["?", *missing_labels] if role == "target" else ["?"])
        masks["no label" if role == "target" else f"no {role}"] = is_missing | (strings.codes < 0)
    table = exclude_rows(table, masks, excluded_row_counts)
    if not table.row_count:
        names = " and ".join(columns_by_role.values())
        raise UserError(f"{path} has no row with a value for {names}.")
    return table


def find_repeated_headers(table: RawTable, column: RawColumn) -> np.ndarray:
    """Return a mask of the rows that repeat the header in any letter case, as in joined files.

    Only rows in which `column` contains its own name are candidates.
    """
    is_header = np.zeros(table.row_count, bool)
    # The header 0, 1, 2 could also be a row of data.
    if column.name.isdigit() or column.text_cells is None or column.plain_numbers is not None:
        return is_header
    spellings = [text for text in column.text.value_list if _is_same_name(text, column.name)]
    candidates = np.flatnonzero(column.text.find_rows(spellings))
    if len(candidates):
        match_counts = np.zeros(len(candidates), int)
        for name, other_column in table.items():
            cells = other_column.take(candidates).strings
            header_name = table.repeated_names.get(name, name)
            matches = [_is_same_name(text, header_name) for text in cells.value_list]
            match_counts += cells.expand(np.array(matches, bool), False)
        is_header[candidates] = match_counts >= min(len(table), max(2, len(table) - 1))
    return is_header


def find_extra_headers(table: RawTable) -> np.ndarray:
    """Return a mask of the first rows if they hold questions or units, as a survey's export does.

    Such a row has no cell that fits its column, and at least two that do not.
    """
    head_indices = np.arange(min(table.row_count, _HEAD_ROW_COUNT))
    is_header = np.zeros(table.row_count, bool)
    for row in range(min(_MAX_EXTRA_ROWS, table.row_count)):
        misfit_count = 0
        for column in table.values():
            fits = _fits_column(column.take(head_indices[row:]).strings.to_arrow().to_pylist())
            if fits:
                return is_header
            if fits is not None:
                misfit_count += 1
        if misfit_count < 2:
            break
        is_header[row] = True
    return is_header


def find_totals(
    table: RawTable, target: str | None, categories: Mapping[str, Sequence[str]] = {}
) -> np.ndarray:
    """Return a mask of the last rows if they summarize the others.

    Such a row has a caption like `Total`, or a label of its own and a column's sum. The
    training file's `categories`, by column name, are never captions.
    """
    caption_columns = list(islice(table.values(), _CAPTION_COLUMN_COUNT))
    if target is not None:
        caption_columns.append(table[target])
    is_total = np.zeros(table.row_count, bool)
    for row in reversed(range(table.row_count)[1:][-_MAX_EXTRA_ROWS:]):
        if not (
            any(
                _has_total_caption(column, row, categories.get(column.name, ()))
                for column in caption_columns
            )
            or (
                target is not None
                and _is_unique_cell(table[target], row)
                and any(_is_sum(column, row) for column in table.values())
            )
        ):
            break
        is_total[row] = True
    return is_total


def _is_same_name(text: str, name: str) -> bool:
    return len(text) >= len(name) and normalize_column_name(text).casefold() == name.casefold()


def _fits_column(cells: list[str | None]) -> bool | None:
    """Return whether the first cell is like the others, or None if they cannot tell."""
    first, *rest = (None if (cell or "?").lower() in MISSING_MARKERS else cell for cell in cells)
    others = list(filter(None, rest))
    if first is None or len(others) < _MIN_COMPARED_CELLS:
        return None
    if others.count(first) >= _MAX_EXTRA_ROWS:
        return True
    if sum(bool(_STARTS_WITH_DIGIT.match(cell)) for cell in others) > len(others) / 2:
        return bool(_STARTS_WITH_DIGIT.match(first))
    has_categories = len(set(others)) <= len(others) / _MIN_ROWS_PER_CATEGORY
    return first in others if has_categories else None


def _has_total_caption(column: RawColumn, row: int, categories: Sequence[str]) -> bool:
    texts = column.take(np.array([row])).text.value_list
    if not any(map(_TOTAL_CAPTION.fullmatch, texts)):
        return False
    return _is_unique_cell(column, row) and bool(match_categories(texts, categories)[0] < 0)


def _is_unique_cell(column: RawColumn, row: int) -> bool:
    code = column.strings.codes[row]
    return bool(code >= 0 and column.strings.counts[code] == 1)


def _is_sum(column: RawColumn, row: int) -> bool:
    numbers = NumberFormat().parse(column)
    terms = np.nan_to_num(numbers[:row])
    if np.count_nonzero(terms > 0) < _MIN_COMPARED_CELLS or np.any(terms < 0):
        return False
    return bool(np.isclose(numbers[row], terms.sum(), rtol=1e-3, atol=0))
