"""Infer whether a column holds numbers, dates or times, and in which notation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from apm.errors import CellError
from apm.io.column_formats import (
    ANY_CENTURY_END_YEAR,
    DAY,
    ColumnFormat,
    ColumnValues,
    DateFormat,
    DurationFormat,
    NumberFormat,
    QuantityFormat,
    TimeOfDayFormat,
    convert_to_floats,
    infer_century,
)
from apm.io.number_parsing import (
    PERCENT,
    convert_typed_numbers,
    get_other_separator,
    infer_unit,
    parse_numbers,
    parse_plain_numbers,
)
from apm.io.options import DATE_ORDERS, ParseOptions
from apm.io.raw_column import RawColumn
from apm.io.strings import MISSING_MARKERS, StringColumn
from apm.io.time_parsing import get_years, parse_clocks
from apm.preprocessing.column_types import ColumnType

MIN_PARSED_FRACTION = 0.9
_SAMPLE_SIZE = 500
_HALF_CENTURY = 50
_DIGIT = re.compile(r"\d")
# By decimal separator, what its plain numbers do not contain.
_SUSPECT_PATTERNS = {".": re.compile(r"\d,\d|\d\.\d{3}\.\d{3}"), ",": re.compile(r"\d[.,]\d")}


class ParsedColumn(NamedTuple):
    """A column's values, and the format that parses more rows in the same way."""

    format: ColumnFormat
    values: ColumnValues


def infer_quantity(
    column: RawColumn, options: ParseOptions, declared_type: ColumnType | None = None
) -> ParsedColumn | None:
    """Parse numbers, dates, times of day or durations, or return None.

    Nearly all values must parse, unless `declared_type` is set: then one value suffices.
    """
    if declared_type in (None, ColumnType.NUMBER) and (
        parsed := _parse_plain_column(column, options)
    ):
        return parsed
    sample = _sample_nonmissing(column)
    if sample.typed_cells is None and not any(map(_DIGIT.search, sample.text.value_list)):
        return None
    min_fraction = 0 if declared_type else MIN_PARSED_FRACTION
    inference = _Inference(column, sample, options, min_fraction)
    match declared_type or _get_cell_column_type(column):
        case ColumnType.NUMBER:
            return inference.parse_numbers()
        case ColumnType.DATE:
            return inference.parse_dates()
        case ColumnType.TIME_OF_DAY:
            return inference.parse_as(TimeOfDayFormat())
        case ColumnType.DURATION:
            return inference.parse_as(DurationFormat())
    has_clock = any(":" in text for text in sample.text.value_list)
    clocks = inference.parse_clocks() if has_clock else None
    return clocks or inference.parse_numbers() or inference.parse_dates()


def infer_decimal_separator(columns: Iterable[RawColumn], expected: str = ".") -> str | None:
    """Return the decimal separator that the columns agree on, or None.

    The result is also None if no cell casts doubt on `expected`.
    """
    text_columns = [column for column in columns if column.text_cells is not None]
    suspect_columns = (
        column for column in text_columns if parse_plain_numbers(column, expected) is None
    )
    suspect_texts = (
        text for column in suspect_columns for text in _sample_rows(column).text.value_list
    )
    if not any(map(_SUSPECT_PATTERNS[expected].search, suspect_texts)):
        return None
    separators = set()
    for column in text_columns:
        sample = _sample_nonmissing(column).text
        if separator := _find_decisive_separator(sample):
            separators.add(separator)
    return separators.pop() if len(separators) == 1 else None


class _Inference(NamedTuple):
    column: RawColumn
    sample: RawColumn
    options: ParseOptions
    min_fraction: float  # of `sample` that a format must parse

    def parse_numbers(self) -> ParsedColumn | None:
        separator = self.options.decimal_separator or "."
        formats = [
            NumberFormat(candidate, infer_unit(self.sample.text, candidate))
            for candidate in (separator, get_other_separator(separator))
        ]
        candidates = self._list_best(formats)
        if not candidates:
            return None
        texts = self.column.text.value_list if len(candidates) > 1 else []
        # Unless other cells say otherwise, 1.234 has a decimal point.
        if self.options.decimal_separator is None and any("," in text for text in texts):
            reason = "its comma may be a decimal or a thousands separator"
            self._check_unambiguous(candidates, reason, "decimal")
        _check_units(self.column, candidates[0].format, is_declared=not self.min_fraction)
        return candidates[0]

    def parse_dates(self) -> ParsedColumn | None:
        options = self.options
        # The time zone and the century do not decide between the orders.
        date_format = DateFormat(options.date_order, ANY_CENTURY_END_YEAR, "UTC")
        candidates = self._list_best([date_format])
        is_complete = candidates and not self.column.count_invalid_cells(
            pd.isna(candidates[0].values)
        )
        if not (options.date_order or is_complete):
            formats = [replace(date_format, date_order=order) for order in (None, *DATE_ORDERS)]
            candidates = self._list_best(formats)
        if not candidates:
            return None
        self._check_unambiguous(candidates, "the day or the month may come first", "dates")
        assert isinstance(candidates[0].format, DateFormat)
        date_format = candidates[0].format
        cells = date_format.read_cells(self.column)
        if cells.has_short_year.any():
            century_end_year = infer_century(self.column.name, cells)
        else:  # A later file's two-digit years are then those nearest to these dates.
            century_end_year = int(np.median(get_years(cells.timestamps))) + _HALF_CENTURY
        requires_offset = not options.timezone and bool(
            (cells.has_offset | np.isnat(cells.timestamps)).all()
        )
        timezone = "UTC" if requires_offset else options.timezone
        date_format = DateFormat(
            date_format.date_order, century_end_year, timezone, requires_offset
        )
        return ParsedColumn(date_format, date_format.parse(self.column))

    def parse_clocks(self) -> ParsedColumn | None:
        if not self._is_viable(TimeOfDayFormat()):
            return None
        text = self.column.text
        durations, is_ambiguous, has_meridiem, has_days = parse_clocks(text.values)
        is_long = (durations > DAY) | (durations < 0 * DAY) | has_days
        is_unambiguous = ~is_ambiguous & ~np.isnat(durations)
        if (
            is_ambiguous.any()
            and is_unambiguous.any()
            and not (has_meridiem.any() or is_long[is_ambiguous].any())
        ):
            value = text.value_list[is_ambiguous.argmax()]
            raise CellError(
                f"{value!r} in the column {self.column.name!r} is ambiguous: it may be hours and "
                "minutes, or minutes and seconds. Give the column the type time or duration with "
                "--type (in a config, `types`).",
                value,
            )
        is_duration = is_long.any() and not has_meridiem.any()
        return self.parse_as(DurationFormat() if is_duration else TimeOfDayFormat())

    def parse_as(self, column_format: QuantityFormat) -> ParsedColumn | None:
        if not self._is_viable(column_format):
            return None
        return ParsedColumn(column_format, column_format.parse(self.column))

    def _list_best(self, formats: Sequence[QuantityFormat]) -> list[ParsedColumn]:
        """Return the results of the viable formats that parse the most values."""
        results = [
            ParsedColumn(column_format, column_format.parse(self.column))
            for column_format in filter(self._is_viable, formats)
        ]
        missing_counts = [pd.isna(result.values).sum() for result in results]
        return [
            result
            for result, count in zip(results, missing_counts, strict=True)
            if count == min(missing_counts)
        ]

    def _is_viable(self, column_format: QuantityFormat) -> bool:
        """Distinct values count too, since a placeholder such as "unknown" can fill many rows."""
        is_parsed = ~pd.isna(column_format.parse(self.sample))
        if not is_parsed.any():
            return False
        if is_parsed.mean() >= self.min_fraction:
            return True
        _, first_indices = np.unique(self.sample.strings.codes, return_index=True)
        return bool(is_parsed[first_indices].mean() >= self.min_fraction)

    def _check_unambiguous(self, candidates: list[ParsedColumn], reason: str, option: str) -> None:
        first_values, *other_values = (convert_to_floats(item.values) for item in candidates)
        for values in other_values:
            differs = ~((first_values == values) | (np.isnan(first_values) & np.isnan(values)))
            if differs.any():
                (value,) = self.column.take(np.flatnonzero(differs)[:1]).strings.value_list
                raise CellError(
                    f"{value!r} in the column {self.column.name!r} is ambiguous: {reason}. "
                    f"Specify it with --{option} (in a config, `{option}`), or ignore the column.",
                    value,
                )


def _parse_plain_column(column: RawColumn, options: ParseOptions) -> ParsedColumn | None:
    """Return typed numbers, or text in the plainest notation. Neither needs a sample."""
    number_format = NumberFormat(options.decimal_separator or ".")
    numbers = None
    if column.text_cells is None:
        numbers = convert_typed_numbers(column)
    elif column.typed_cells is None:
        numbers = parse_plain_numbers(column, number_format.decimal_separator)
    if numbers is None:
        return None
    is_finite = np.isfinite(numbers)
    if is_finite.all():
        return ParsedColumn(number_format, np.require(numbers, requirements="W"))
    if not is_finite.any():
        return None
    return ParsedColumn(number_format, np.where(is_finite, numbers, np.nan))


def _get_cell_column_type(column: RawColumn) -> ColumnType | None:
    """Return the type that the typed cells declare, if they are dates or times."""
    cell_type = column.cell_type
    if pa.types.is_timestamp(cell_type) or pa.types.is_date(cell_type):
        return ColumnType.DATE
    if pa.types.is_time(cell_type):
        return ColumnType.TIME_OF_DAY
    return ColumnType.DURATION if pa.types.is_duration(cell_type) else None


def _check_units(column: RawColumn, number_format: ColumnFormat, is_declared: bool) -> None:
    """Raise if a column that has a unit also has numbers on another scale."""
    assert isinstance(number_format, NumberFormat)
    if not number_format.unit:
        return
    values, units, _ = parse_numbers(column.text.values, number_format.decimal_separator)
    # Among percentages, a number without a unit can be either a fraction or a percentage.
    valid_units = [PERCENT] if number_format.unit == PERCENT else [number_format.unit, ""]
    is_ambiguous = ~units.find_rows(valid_units) & (np.abs(values) > 0)
    if is_ambiguous.any() and not is_declared:
        value = column.text.value_list[is_ambiguous.argmax()]
        raise CellError(
            f"{value!r} in the column {column.name!r} is ambiguous: other cells have the unit "
            f"{number_format.unit!r}. Convert it, or give the column the type number with --type "
            "(in a config, `types`), which takes a cell in another unit as missing.",
            value,
        )


def _find_decisive_separator(sample: StringColumn) -> str | None:
    """Return the separator that parses more of a sample, if the sample is of numbers."""
    if not any("," in text or "." in text for text in sample.value_list):
        return None
    counts = sample.counts
    point_count, comma_count = (
        counts[~np.isnan(parse_numbers(sample.values, separator).values)].sum()
        for separator in ".,"
    )
    if (
        point_count == comma_count
        or max(point_count, comma_count) < MIN_PARSED_FRACTION * counts.sum()
    ):
        return None
    return "." if point_count > comma_count else ","


def _sample_nonmissing(column: RawColumn) -> RawColumn:
    """Return a random sample of the cells that are not missing."""
    sample = _drop_missing(_sample_rows(column))
    if len(column) > _SAMPLE_SIZE and len(sample) < _SAMPLE_SIZE / 2:
        return _sample_rows(_drop_missing(column))
    return sample


def _drop_missing(column: RawColumn) -> RawColumn:
    text = column.text
    is_value = np.array([value.lower() not in MISSING_MARKERS for value in text.value_list], bool)
    is_present = text.expand(is_value, False)
    if column.typed_cells is not None:
        is_present |= np.asarray(column.typed_cells.is_valid(), bool)
    return column if is_present.all() else column.take(np.flatnonzero(is_present))


def _sample_rows(column: RawColumn) -> RawColumn:
    if len(column) <= _SAMPLE_SIZE:
        return column
    return column.take(
        np.sort(np.random.default_rng(0).choice(len(column), _SAMPLE_SIZE, replace=False))
    )
