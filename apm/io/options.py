"""The options for reading a file, and the diagnostics that reading produces."""

import codecs
from collections import Counter
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from apm.errors import UserError

DELIMITERS = (",", ";", "\t", "|", " ")
DATE_ORDERS = ("day-first", "month-first")
ABOVE_HEADER = "above the header"  # a key of `ReadDiagnostics.excluded_row_counts`


@dataclass(frozen=True)
class ReadOptions:
    expected_column: str  # identifies the header row, the delimiter and the worksheet
    header: int | str | None = None  # the header's row, counted from 1, or "none"
    worksheet: str | None = None
    encoding: str | None = None
    is_labelled: bool = True  # whether `expected_column` is the target
    preferred_delimiter: str | None = None  # breaks a tie between delimiters

    def __post_init__(self) -> None:
        check_header_option(self.header)
        try:
            codecs.lookup(self.encoding or "ascii")
        except LookupError as error:
            raise UserError(f"There is no encoding {self.encoding!r}.") from error


@dataclass(frozen=True)
class ParseOptions:
    """How a file writes numbers and dates. None is unknown."""

    decimal_separator: str | None = None
    date_order: str | None = None  # "day-first" or "month-first"
    timezone: str | None = None  # of the timestamps that have no UTC offset

    def __post_init__(self) -> None:
        if self.decimal_separator not in (None, ".", ","):
            raise UserError(f"`decimal` must be '.' or ','; got {self.decimal_separator!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise UserError(f"`dates` must be one of {DATE_ORDERS}; got {self.date_order!r}.")
        check_timezone(self.timezone)


@dataclass
class ReadDiagnostics:
    """What the reader detected in a file."""

    resolved_column: str  # `expected_column`, or its generated name if the file has no header
    delimiter: str | None = None  # None unless the file is delimited text
    has_header: bool = True
    has_layout: bool = False  # Text and worksheets can have rows that are not records.
    blank_line_count: int = 0
    file_hashes: dict[str, str] = field(default_factory=dict)  # SHA-256, by path
    is_encoding_uncertain: bool = False
    notes: list[str] = field(default_factory=list)  # for the user
    excluded_row_counts: Counter[str] = field(default_factory=Counter)  # by reason


def check_header_option(header: object) -> None:
    if header not in (None, "none") and not (isinstance(header, int) and header > 0):
        raise UserError(f"`header` must be a row number, from 1, or 'none'; got {header!r}.")


def check_timezone(name: str | None) -> None:
    try:
        if name is not None:
            ZoneInfo(name)
    except (KeyError, OSError, ValueError) as error:
        raise UserError(
            f"`timezone` must be a name such as UTC or America/Denver; got {name!r}."
        ) from error
