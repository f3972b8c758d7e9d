"""The notations of dates, times of day and durations."""

import calendar
import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from apm.io.strings import (
    STRING_TYPE,
    ArrowValues,
    StringColumn,
    extract_groups,
    find_equal,
    find_nonempty,
    replace_empty_with_null,
    try_cast,
)

TIMESTAMP_DTYPE = np.dtype("M8[us]")
DURATION_DTYPE = np.dtype("m8[us]")

_CLOCK = (
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d{1,6}) days?,?(?: \+?|$))?"
    r"(?:(?P<first>\d{1,4}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?"
    r"[ \x{202f}]?(?:(?P<meridiem>[ap])\.?m\.?)?)?$"
)
_TIMESTAMP = (
    r"(?i)^(?P<day>.{4,40}?)(?:(?:T|:|,? +|,? at )"
    r"(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[ \x{202f}]?[ap]\.?m\.?)?) ?"
    r"(?P<zone>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
    r"(?P<year> \d{4})?)?$"
)
_MONTH_NAMES = [month.name.lower() for month in calendar.Month]
_MONTHS = {"sept": 9} | {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 9)
}
_IGNORED_WORDS = {"st", "nd", "rd", "th"} | {
    day.name.lower()[:length] for day in calendar.Day for length in (3, 9)
}
# The fields of a date by its shape: Y is four digits, n is one or two, and b is a month's name.
_FIELDS_BY_SHAPE = {
    "Ynn": "ymd",
    "Ybn": "ymd",
    "Yb": "ym",
    "bY": "my",
    "nbY": "dmy",
    "nbn": "dmy",
    "bnY": "mdy",
    "bnn": "mdy",
}
_FIELDS_BY_ORDER = {"day-first": "dmy", "month-first": "mdy"}
_ORDERED_DATE = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})")
# These numeric notations resemble codes, so they need a recent year.
_SHORT_DATES = [
    re.compile(r"(?P<y>(?:19|20)\d\d)(?:[-/](?P<m>\d\d?))?"),
    re.compile(r"(?P<m>\d\d?)[-/](?P<y>(?:19|20)\d\d)"),
    re.compile(r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)"),
]
_MIN_YEAR_GAP = 10
_MAX_YEAR_IN_2000S = 39  # A column whose last two-digit year is higher ends in the 1900s.


class ParsedClocks(NamedTuple):
    """Each array has an item for each string."""

    durations: np.ndarray  # NaT if the string is not a time
    is_ambiguous: np.ndarray  # as `9:30`, which can be hours and minutes, or minutes and seconds
    has_meridiem: np.ndarray
    has_days: np.ndarray


class ParsedDates(NamedTuple):
    """Each array has an item for each string."""

    timestamps: np.ndarray  # in UTC if `has_offset`; NaT if the string is not a date
    has_offset: np.ndarray
    has_short_year: np.ndarray  # of two digits


def parse_clocks(strings: pa.Array, *, starts_with_minutes: bool = False) -> ParsedClocks:
    """Parse `9:30`, `9:30:15.5 PM` or `2 days 09:30:15`.

    `starts_with_minutes` says how the ambiguous ones are read.
    """
    parts = extract_groups(strings, _CLOCK)
    days, first, second, third = (
        _convert_group(parts[name]) for name in ("days", "first", "second", "third")
    )
    fraction = _convert_group(pc.utf8_replace_slice(parts["fraction"], 0, 0, "0."))
    has_meridiem = find_nonempty(parts["meridiem"])
    has_days = find_nonempty(parts["days"])
    has_two_fields = find_nonempty(parts["first"]) & ~find_nonempty(parts["third"]) & ~has_meridiem
    has_fraction = find_nonempty(parts["fraction"])
    is_afternoon = find_equal(pc.utf8_lower(parts["meridiem"]), "p")
    first = np.where(has_meridiem, first % 12 + 12 * is_afternoon, first)
    is_ambiguous = has_two_fields & ~has_fraction & ~has_days
    is_minutes = (has_two_fields & has_fraction) | (is_ambiguous & starts_with_minutes)
    seconds = (
        np.where(is_minutes, 60 * first + second, 3600 * first + 60 * second + third) + fraction
    )
    signs = np.where(find_nonempty(parts["sign"]), -1, 1)
    # In `-1 days +23:00:00`, as Python and pandas write it, the sign applies only to the days.
    seconds = np.where(has_days, signs * 86400 * days + seconds, signs * seconds)
    seconds[~(has_days | find_nonempty(parts["first"]))] = np.nan
    return ParsedClocks(convert_seconds(seconds), is_ambiguous, has_meridiem, has_days)


def convert_seconds(seconds: np.ndarray) -> np.ndarray:
    """Return durations, with NaT for NaN and for what does not fit in 64 bits."""
    microseconds = np.where(np.abs(seconds) < 9e12, np.round(seconds * 1e6), np.nan)
    return microseconds.astype(DURATION_DTYPE)


def cast_iso_dates(strings: ArrowValues) -> ParsedDates | None:
    """The fast path for dates. Return None unless all are in ISO 8601, in the same way."""
    for zone in (None, "UTC"):
        if (values := try_cast(strings, pa.timestamp("us", zone))) is not None:
            timestamps = np.asarray(values, TIMESTAMP_DTYPE).copy()  # Arrow may not allow writes.
            has_offset = ~np.isnat(timestamps) & (zone is not None)
            return ParsedDates(timestamps, has_offset, np.zeros(len(strings), bool))
    return None


def parse_dates(strings: pa.Array, date_order: str | None, century_end_year: int) -> ParsedDates:
    """Parse a date in any common notation, with an optional time and UTC offset.

    `01/02/2024` is parsed only with a `date_order`. A two-digit year falls in the 100 years that
    end with `century_end_year`.
    """
    if parsed := cast_iso_dates(strings):
        return parsed
    parts = extract_groups(strings, _TIMESTAMP)
    day_texts = StringColumn.from_arrow(
        pc.binary_join_element_wise(parts["day"], parts["year"], pa.scalar("", STRING_TYPE))
    )
    fields = [_split_date(text, date_order) for text in day_texts.value_list]
    days = np.array([_make_date(item, century_end_year) for item in fields], TIMESTAMP_DTYPE)
    has_short_year = np.array([len(item.get("y", "")) == 2 for item in fields], bool)

    clock_texts = StringColumn.from_arrow(replace_empty_with_null(parts["clock"]))
    clocks = clock_texts.expand(parse_clocks(clock_texts.values).durations, 0)
    offsets = 3600 * _convert_group(parts["hours"]) + 60 * _convert_group(parts["minutes"])
    offsets[find_equal(parts["sign"], "-")] *= -1
    return ParsedDates(
        day_texts.expand(days, "NaT") + clocks - convert_seconds(offsets),
        find_nonempty(parts["zone"]) | find_nonempty(parts["hours"]),
        day_texts.expand(has_short_year, False),
    )


def infer_century_end_year(timestamps: np.ndarray) -> int | None:
    """Return the middle of the largest cyclic gap between the two-digit years of `timestamps`.

    Return None if that gap is too short to show where the dates start and end.
    """
    years = np.unique(get_years(timestamps) % 100)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() < _MIN_YEAR_GAP:
        return None
    last_year = int(years[gaps.argmax()])
    century = 2000 if last_year <= _MAX_YEAR_IN_2000S else 1900
    return century + last_year + int(gaps.max()) // 2


def get_years(timestamps: np.ndarray) -> np.ndarray:
    """Return the years of the timestamps that are not NaT."""
    return timestamps[~np.isnat(timestamps)].astype("M8[Y]").astype(int) + 1970


def _convert_group(group: pa.Array) -> np.ndarray:
    """Return a group of digits as floats, with 0 where it is absent."""
    return np.asarray(replace_empty_with_null(group).cast(pa.float64()).fill_null(0))


def _split_date(text: str, date_order: str | None) -> dict[str, str]:
    """Return the digits of the year "y", and of any month "m" and day "d". Empty if no date."""
    for pattern in _SHORT_DATES:
        if match := pattern.fullmatch(text):
            return match.groupdict("1")
    if not re.fullmatch(r"[A-Za-z0-9 ,./-]+", text):
        return {}
    tokens = [
        token for token in re.findall(r"\d+|[a-z]+", text.lower()) if token not in _IGNORED_WORDS
    ]
    if match := _ORDERED_DATE.fullmatch(text):
        # Countries that write the month first do not use points.
        fields = _FIELDS_BY_ORDER.get("day-first" if match[1] == "." else date_order or "")
    else:
        fields = _FIELDS_BY_SHAPE.get("".join(map(_get_token_shape, tokens)))
    if not fields:
        return {}
    return {
        field: str(_MONTHS.get(token, token)) for field, token in zip(fields, tokens, strict=True)
    }


def _get_token_shape(token: str) -> str:
    if token.isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
    return "b" if token in _MONTHS else "?"


def _make_date(fields: dict[str, str], century_end_year: int) -> datetime.date | None:
    if len(fields.get("y", "")) < 2:
        return None
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year = century_end_year - (century_end_year - year) % 100
    try:
        return datetime.date(year, int(fields["m"]), int(fields.get("d", 1)))
    except ValueError:
        return None
