"""Infer from a training file's target whether the task is classification or regression."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from apm.datasets.class_labels import has_repeated_values, map_label_variants
from apm.errors import UserError
from apm.io.column_formats import NumberFormat
from apm.io.limits import MAX_CLASSES
from apm.io.number_parsing import parse_numbers
from apm.io.quantity_inference import MIN_PARSED_FRACTION
from apm.io.raw_column import RawColumn
from apm.io.strings import STRING_TYPE, StringColumn
from apm.io.type_inference import is_zero_padded
from apm.preprocessing.column_types import MAX_ALWAYS_CATEGORIES, is_id_name

_MAX_NUMERIC_CLASSES = 20
_MAX_AMBIGUOUS_INTEGERS = 100
_MAX_NON_INTEGER_FRACTION = 0.25  # of the distinct values, if they are classes or codes
_MAX_FILLED_FRACTION = 0.9  # of the integers from 0 up, if the values are not an enumeration
_MAX_COMPARED_LABELS = 2 * MAX_CLASSES


def has_class_labels(column: RawColumn) -> bool:
    """Return whether the target is clearly one of classes."""
    if column.declared_categories is not None:
        return True
    labels = _list_distinct_labels(column.strings)
    return has_repeated_values(len(labels), len(column)) and not _are_numeric(labels)


def check_quantity(
    path: Path, column: RawColumn, number_format: NumberFormat, values: np.ndarray
) -> None:
    """Raise a `UserError` if the target's parsed `values` could also be codes."""
    numbers = np.unique(values[~np.isnan(values)])
    if number_format.unit or _has_fractions(numbers):
        return
    if reason := _find_code_evidence(column, values, numbers):
        raise UserError(
            f"The target {column.name!r} of {path} is ambiguous: its {len(numbers):,} distinct "
            f"whole numbers may be quantities or codes, since {reason}. Add --task regression or "
            "--task classification (in a config or in Python, `task`)."
        )


def _find_code_evidence(column: RawColumn, values: np.ndarray, numbers: np.ndarray) -> str | None:
    """Return why `values` may be codes, or None. `numbers` are the distinct ones, sorted."""
    if is_id_name(column.name):
        return "the column is named like an identifier"
    value_count = int(np.count_nonzero(~np.isnan(values)))
    if len(numbers) <= _MAX_AMBIGUOUS_INTEGERS and has_repeated_values(len(numbers), value_count):
        return f"there are at most {_MAX_AMBIGUOUS_INTEGERS}"
    if numbers[0] >= -1 and len(numbers) > _MAX_FILLED_FRACTION * numbers[-1]:
        return "they count up from about 0"
    if numbers[0] >= 0 and len(f"{numbers[0]:.0f}") == len(f"{numbers[-1]:.0f}"):
        return "all have the same number of digits"
    if is_zero_padded(column, values):
        return "they have leading zeros"
    return None


def _list_distinct_labels(labels: StringColumn) -> pa.Array:
    """Return one spelling of each label, or else more labels than classification allows."""
    if len(labels.values) > _MAX_COMPARED_LABELS:
        return labels.values[:_MAX_COMPARED_LABELS]
    variants = map_label_variants([labels])
    return pa.array([label for label in labels.value_list if label not in variants], STRING_TYPE)


def _are_numeric(labels: pa.Array) -> bool:
    if len(labels) <= MAX_ALWAYS_CATEGORIES:
        return False
    for decimal_separator in ".,":
        numbers, units, _ = parse_numbers(labels, decimal_separator)
        if len(units.values) > 2:  # as in 1a, 1b and 1c
            return False
        if _has_fractions(numbers):
            return True
        parsed_fraction = np.mean(~np.isnan(numbers))
        if len(labels) > _MAX_NUMERIC_CLASSES and parsed_fraction >= MIN_PARSED_FRACTION:
            return True
    return False


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool(np.mean(numbers % 1 > 0) > _MAX_NON_INTEGER_FRACTION)
