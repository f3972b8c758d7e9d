"""For each `ColumnType` of a feature, the parameters that parse a `RawColumn`.

A typed cell keeps its value; the parameters apply only to text. A cell that is not of the column's
type becomes a missing value.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from apm.errors import UserError
from apm.io.category_matching import match_categories
from apm.io.number_parsing import (
    PERCENT,
    convert_typed_numbers,
    is_symbol,
    parse_numbers,
    parse_plain_numbers,
)
from apm.io.raw_column import RawColumn
from apm.io.strings import MISSING_MARKERS, NULL_WORDS, STRING_TYPE
from apm.io.time_parsing import (
    DURATION_DTYPE,
    TIMESTAMP_DTYPE,
    ParsedDates,
    cast_iso_dates,
    convert_seconds,
    infer_century_end_year,
    parse_clocks,
    parse_dates,
)
from apm.preprocessing.column_types import ColumnType

type ColumnValues = np.ndarray | pd.api.extensions.ExtensionArray

DAY = np.timedelta64(1, "D")
_MIN_BLOCK_COLUMN_COUNT = 100
_SECONDS_PER_DAY = 86400
ANY_CENTURY_END_YEAR = 2068  # for parsing before the century is known
_TEXT_MARKERS = pa.array(sorted(NULL_WORDS | {"?"}), STRING_TYPE)


@dataclass(frozen=True)
class NumberFormat:
    """`7%` is 0.07, as in a worksheet. A duration is a number of days, for the same reason."""

    column_type: ClassVar = ColumnType.NUMBER

    decimal_separator: str = "."
    unit: str = ""
    # For a model of release 0.2, to which `7%` is 7, and `<4` and a duration are not numbers.
    has_legacy_scale: bool = False

    def parse(self, column: RawColumn) -> np.ndarray:
        values = self._convert_typed_cells(column)
        if column.text_cells is not None:
            text_values = parse_plain_numbers(column, self.decimal_separator)
            if text_values is None:
                text_values = column.text.expand(self._parse_strings(column.text.values), np.nan)
            values = text_values if values is None else np.fmax(values, text_values)
        if values is None:
            return np.full(len(column), np.nan)
        return np.where(np.isinf(values), np.nan, values)

    def _parse_strings(self, strings: pa.Array) -> np.ndarray:
        values, units, is_bound = parse_numbers(strings, self.decimal_separator)
        divisors = np.array(list(map(self._get_divisor, units.value_list)))
        values = values / units.expand(divisors, np.nan)
        if self.has_legacy_scale:
            return np.where(is_bound, np.nan, values)
        unparsed = np.flatnonzero(np.isnan(values))
        if len(unparsed):
            clocks = parse_clocks(strings.take(unparsed))
            values[unparsed] = np.where(clocks.has_days, clocks.durations / DAY, np.nan)
        return values

    def _get_divisor(self, unit: str) -> float:
        """Return NaN for a unit that the column cannot have."""
        if unit not in ("", self.unit) and (self.unit or not is_symbol(unit)):
            return np.nan
        return 100.0 if unit == PERCENT and not self.has_legacy_scale else 1.0

    def _convert_typed_cells(self, column: RawColumn) -> np.ndarray | None:
        if pa.types.is_boolean(column.cell_type):
            return np.asarray(pc.cast(column.typed_cells, pa.float64()))
        if pa.types.is_duration(column.cell_type) and not self.has_legacy_scale:
            return np.asarray(column.typed_cells) / DAY
        return convert_typed_numbers(column)


@dataclass(frozen=True)
class DateFormat:
    column_type: ClassVar = ColumnType.DATE

    date_order: str | None = None  # one of `DATE_ORDERS`, if a cell needs it
    century_end_year: int | None = None  # for two-digit years; None infers it from the column
    timezone: str | None = None  # of the parsed values, if it is known
    requires_offset: bool = False  # Every training value had a UTC offset; `timezone` is UTC.
    # The user's time zone for this file's values that have no offset. It is not stored.
    file_timezone: str | None = None

    def parse(self, column: RawColumn) -> ColumnValues:
        timestamps, has_offset, _ = self.read_cells(column)
        is_naive = ~has_offset & ~np.isnat(timestamps)
        output_zone = self.timezone or self.file_timezone
        naive_zone = self.file_timezone or (None if self.requires_offset else self.timezone)
        if (has_offset.any() and not output_zone) or (
            is_naive.any() and output_zone and not naive_zone
        ):
            raise UserError(
                f"The column {column.name!r} has times both with and without a UTC offset, in this "
                "file or in training. Specify the time zone of those without one with --timezone "
                "(in a config or in Python, `timezone`), such as UTC or America/Denver."
            )
        if output_zone:
            for rows, zone in ((has_offset, "UTC"), (is_naive, naive_zone)):
                if zone != output_zone and rows.any():
                    timestamps[rows] = _convert_zone(timestamps[rows], zone, output_zone)
        return pd.array(timestamps).tz_localize("UTC") if self.requires_offset else timestamps

    def read_cells(self, column: RawColumn) -> ParsedDates:
        """Return each row's timestamp, before any conversion between time zones."""
        if column.typed_cells is None and (parsed := cast_iso_dates(column.text_cells)):
            return parsed
        cell_type = column.cell_type
        has_typed_dates = pa.types.is_timestamp(cell_type) or pa.types.is_date(cell_type)
        text = column.text if has_typed_dates else column.strings  # An integer can be 20240131.
        parsed = parse_dates(
            text.values, self.date_order, self.century_end_year or ANY_CENTURY_END_YEAR
        )
        if self.century_end_year is None and parsed.has_short_year.any():
            parsed = parse_dates(text.values, self.date_order, infer_century(column.name, parsed))
        timestamps = text.expand(parsed.timestamps, "NaT")
        has_offset = text.expand(parsed.has_offset, False)
        if has_typed_dates:
            typed_timestamps = np.asarray(column.typed_cells).astype(TIMESTAMP_DTYPE)
            timestamps = np.fmax(timestamps, typed_timestamps)
            if getattr(cell_type, "tz", None):
                has_offset |= ~np.isnat(typed_timestamps)
        return ParsedDates(
            timestamps,
            has_offset & ~np.isnat(timestamps),
            text.expand(parsed.has_short_year, False),
        )


@dataclass(frozen=True)
class TimeOfDayFormat:
    """The values are durations since midnight. A typed number counts days, as in a worksheet."""

    column_type: ClassVar = ColumnType.TIME_OF_DAY

    def parse(self, column: RawColumn) -> np.ndarray:
        starts_with_minutes = self.column_type is ColumnType.DURATION
        clocks = parse_clocks(column.text.values, starts_with_minutes=starts_with_minutes)
        values = column.text.expand(clocks.durations, "NaT")
        if pa.types.is_time(column.cell_type):
            microseconds = pc.cast(column.typed_cells, pa.time64("us"), safe=False).cast(pa.int64())
            return np.fmax(values, np.asarray(microseconds.cast(pa.duration("us"))))
        if pa.types.is_duration(column.cell_type):
            return np.fmax(values, np.asarray(column.typed_cells).astype(DURATION_DTYPE))
        if (days := convert_typed_numbers(column)) is not None:
            return np.fmax(values, convert_seconds(days * _SECONDS_PER_DAY))
        return values


@dataclass(frozen=True)
class DurationFormat(TimeOfDayFormat):
    """Unlike in a time of day, `9:30` is minutes and seconds."""

    column_type: ClassVar = ColumnType.DURATION


@dataclass(frozen=True)
class CategoryFormat:
    column_type: ClassVar = ColumnType.CATEGORY

    categories: tuple[str, ...]  # in the order of their codes
    # The code of a category such as `NA`, if the training column had no other missing value.
    missing_code: int | None = None

    def parse(self, column: RawColumn) -> pd.Categorical:
        """A value that matches no category becomes a further one, after `categories`."""
        strings = column.strings
        categories = list(self.categories)
        missing_code = -1 if self.missing_code is None else self.missing_code
        codes = match_categories(strings.value_list, categories)
        for index in np.flatnonzero(codes < 0):
            value = strings.value_list[index]
            if value.lower() in MISSING_MARKERS:
                codes[index] = missing_code
            else:
                codes[index] = len(categories)
                categories.append(value)
        dtype = _make_categorical_dtype(tuple(categories))
        return pd.Categorical.from_codes(
            strings.expand(codes, missing_code), dtype=dtype, validate=False
        )


@dataclass(frozen=True)
class TextFormat:
    column_type: ClassVar = ColumnType.TEXT

    def parse(self, column: RawColumn) -> ColumnValues:
        values = column.strings.values
        is_marker = pc.is_in(pc.utf8_lower(values), _TEXT_MARKERS)
        strings = column.strings.replace_values(
            pc.if_else(is_marker, pa.scalar(None, STRING_TYPE), values)
        )
        return pd.array(strings.to_arrow(), dtype="str")


type QuantityFormat = NumberFormat | DateFormat | TimeOfDayFormat
type ColumnFormat = QuantityFormat | CategoryFormat | TextFormat


def infer_century(column_name: str, parsed: ParsedDates) -> int:
    """Return the `century_end_year` of a column that has two-digit years."""
    timestamps = parsed.timestamps[parsed.has_short_year]
    if np.isnat(timestamps).all():
        return ANY_CENTURY_END_YEAR
    if year := infer_century_end_year(timestamps):
        return year
    raise UserError(
        f"The two-digit years in the column {column_name!r} are ambiguous: they span a whole "
        "century. Write them with four digits, or ignore the column."
    )


def convert_to_floats(values: ColumnValues) -> np.ndarray:
    """Return numbers as they are, dates in days since 1970, and durations in days."""
    if values.dtype.kind == "M":
        return (np.asarray(values, TIMESTAMP_DTYPE) - np.datetime64(0, "us")) / DAY
    return np.asarray(values) / DAY if values.dtype.kind == "m" else np.asarray(values)


def make_frame(columns: Mapping[str, ColumnValues]) -> pd.DataFrame:
    """pandas is slow for each column that it wraps, so many numeric ones form a single block."""
    numbers = {name: values for name, values in columns.items() if values.dtype == np.float64}
    if len(numbers) < _MIN_BLOCK_COLUMN_COUNT:
        return pd.DataFrame(columns, copy=False)
    block = pd.DataFrame(np.array(list(numbers.values())).T, columns=list(numbers), copy=False)
    others = {name: values for name, values in columns.items() if name not in numbers}
    return pd.concat([block, pd.DataFrame(others, copy=False)], axis="columns")[list(columns)]


@lru_cache(maxsize=64)
def _make_categorical_dtype(categories: tuple[str, ...]) -> pd.CategoricalDtype:
    """It is cached, since it takes longer than parsing a short column."""
    return pd.CategoricalDtype(pd.Index(categories, dtype="str"))


def _convert_zone(timestamps: np.ndarray, source_zone: str | None, target_zone: str) -> np.ndarray:
    """A local time that daylight saving repeats or skips is taken as the later one."""
    index = pd.DatetimeIndex(timestamps).tz_localize(
        source_zone, ambiguous=np.zeros(len(timestamps), bool), nonexistent="shift_forward"
    )
    return index.tz_convert(target_zone).tz_localize(None).to_numpy()
