"""The types of a table's columns. The file readers and the estimators share these rules."""

import re
from enum import StrEnum
from typing import Any

MAX_ALWAYS_CATEGORIES = 10  # Up to this many distinct values can always be categories.
_MIN_TEXT_DISTINCT_COUNT = 40
_MAX_ROWS_PER_TEXT = 20  # Values that repeat more often can be learned one by one.
_MIN_IDENTIFIER_FRACTION = 0.9
_SAMPLE_SIZE = 500
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_]|^index$|^unnamed:? \d+$)|[a-z]I[dD]$")


class ColumnType(StrEnum):
    """The values are shown in reports, and stored in model files."""

    NUMBER = "number"
    DATE = "date"  # with or without a time
    TIME_OF_DAY = "time of day"
    DURATION = "duration"
    CATEGORY = "category"
    TEXT = "free text"
    IDENTIFIER = "identifier"
    EMPTY = "empty"


def infer_string_type(name: str, distinct_values: Any, value_count: int) -> ColumnType:
    """Return `CATEGORY`, `TEXT` or `IDENTIFIER` for `value_count` non-missing strings.

    `distinct_values` is a list, or a NumPy or Arrow array.
    """
    distinct_count = len(distinct_values)
    if distinct_count <= MAX_ALWAYS_CATEGORIES:
        return ColumnType.CATEGORY
    sample = distinct_values[:: distinct_count // _SAMPLE_SIZE + 1]
    has_words = sum(map(_has_several_words, map(str, sample))) > len(sample) / 2
    if distinct_count <= value_count / 2:
        min_distinct_count = max(_MIN_TEXT_DISTINCT_COUNT, value_count / _MAX_ROWS_PER_TEXT)
        is_text = has_words and distinct_count >= min_distinct_count
        return ColumnType.TEXT if is_text else ColumnType.CATEGORY
    is_unique = distinct_count >= _MIN_IDENTIFIER_FRACTION * value_count
    if is_id_name(name) or (is_unique and not has_words):
        return ColumnType.IDENTIFIER
    return ColumnType.TEXT


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _has_several_words(text: str) -> bool:
    """Chinese, Japanese and Thai, which are among the scripts from U+0E00, use no spaces."""
    return len(text.split(maxsplit=1)) > 1 or max(text[:20], default="") >= "\u0e00"
