"""Parse and validate a target column of classes."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from apm.errors import UserError
from apm.io.category_matching import BOOLEAN_WORDS
from apm.io.limits import MAX_CLASSES, check_limit
from apm.io.raw_column import RawColumn
from apm.io.strings import NA_MARKERS, STRING_TYPE, StringColumn
from apm.preprocessing.column_types import MAX_ALWAYS_CATEGORIES

_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)([.,]\d+)?")
_BOOLEAN_LABELS = BOOLEAN_WORDS | {"y": "1", "n": "0", "1": "1", "0": "0"}
_LABEL_PATTERNS = {
    "integer": re.compile(r"0|-?[1-9]\d{0,17}"),
    "float": re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,17})?"),
    "boolean": re.compile("true|false", re.IGNORECASE),
}
_MIN_ROWS_FOR_SINGLE_ROW_NOTE = 20


def find_missing_markers(labels: StringColumn) -> list[str]:
    """Return the labels such as `NA` if the others are numbers or booleans.

    Among other words, such a label may be a class.
    """
    distinct_labels = labels.values[: MAX_CLASSES + 1].to_pylist()
    markers = [label for label in distinct_labels if label.lower() in NA_MARKERS]
    classes = set(distinct_labels) - {*markers, "?"}
    are_numbers_or_booleans = all(
        _NUMBER.fullmatch(label) or label.lower() in ("true", "false") for label in classes
    )
    return markers if are_numbers_or_booleans and len(classes) > 1 else []


def parse_labels(
    columns: Mapping[Path, RawColumn], is_literal: bool, notes: list[str]
) -> pd.Categorical:
    """Return the labels of all files, of which the first is the training file.

    Unless `is_literal`, variants of a label become one class. Notes are appended to `notes`.
    """
    labels_by_path = {path: column.strings for path, column in columns.items()}
    canonical_labels = {} if is_literal else map_label_variants(labels_by_path.values())
    if canonical_labels:
        for path, labels in labels_by_path.items():
            names = [canonical_labels.get(label, label) for label in labels.value_list]
            labels_by_path[path] = labels.replace_values(pa.array(names, STRING_TYPE))
        variant, canonical = next(iter(canonical_labels.items()))
        notes.append(
            f"Labels such as {variant[:30]!r} and {canonical[:30]!r} are one class. See --type."
        )
    _check_classes(labels_by_path, next(iter(columns.values())).name)

    classes = sorted({label for labels in labels_by_path.values() for label in labels.value_list})
    codes = np.concatenate(
        [
            labels.expand(pd.Index(classes).get_indexer(labels.value_list), -1)
            for labels in labels_by_path.values()
        ]
    )
    single_row_classes = np.flatnonzero(np.bincount(codes) == 1)
    if len(single_row_classes) and len(codes) >= _MIN_ROWS_FOR_SINGLE_ROW_NOTE:
        notes.append(
            f"Classes with only one row: {len(single_row_classes):,}, such as "
            f"{classes[single_row_classes[0]][:30]!r}. Correct any that is a misspelling."
        )
    return pd.Categorical.from_codes(codes, classes)


def infer_label_type(column: RawColumn, classes: list[str], is_delimited_text: bool) -> str:
    """Return the type that the labels have in the file, or that pandas would give its text."""
    if column.typed_cells is not None or is_delimited_text:
        for label_type, pattern in _LABEL_PATTERNS.items():
            if all(map(pattern.fullmatch, classes)):
                keys = map(str.lower if label_type == "boolean" else float, classes)
                return label_type if len(set(keys)) == len(classes) else "text"
    return "text"


def has_repeated_values(distinct_count: int, row_count: int) -> bool:
    """Return whether a target's values repeat often enough to be classes."""
    return distinct_count <= max(MAX_ALWAYS_CATEGORIES, row_count / 2)


def _check_classes(labels_by_path: dict[Path, StringColumn], target: str) -> None:
    """Raise a `UserError` unless the target suits classification."""
    (path, train_labels), *test_files = labels_by_path.items()
    classes = train_labels.value_list
    row_count = len(train_labels.codes)
    subject = f"The target {target!r} of {path}"
    if len(classes) == 1:
        raise UserError(f"{subject} has one class, {classes[0]!r}; it needs at least two.")
    if not has_repeated_values(len(classes), row_count):
        raise UserError(
            f"{subject} looks continuous or like an identifier, with {len(classes):,} values "
            f"in {row_count:,} rows. Choose a column of classes or, with --task regression (in a "
            "config or in Python, `task`), of numbers."
        )
    for test_path, test_labels in test_files:
        if set(test_labels.value_list).isdisjoint(classes):
            raise UserError(f"{subject} shares no class with that of {test_path}.")
    all_classes = {label for labels in labels_by_path.values() for label in labels.value_list}
    check_limit(path, len(all_classes), MAX_CLASSES, f"classes in {target!r}")


def map_label_variants(label_columns: Iterable[StringColumn]) -> dict[str, str]:
    """Map variants such as `1.0` or `YES` to the training file's most frequent spelling.

    If all labels are booleans, `True`, `yes` and `1` are variants too.
    """
    spellings = [
        labels.value_list[index]
        for labels in label_columns
        for index in np.argsort(-labels.counts, kind="stable")
    ]
    keys = list(map(_normalize_label, spellings))
    boolean_keys = [_BOOLEAN_LABELS.get(key.lower(), "") for key in keys]
    if set(boolean_keys) == {"0", "1"}:
        keys = boolean_keys
    canonical_by_key: dict[str, str] = {}
    canonical_by_variant = {}
    for label, key in zip(spellings, keys, strict=True):
        if label != (canonical := canonical_by_key.setdefault(key, label)):
            canonical_by_variant[label] = canonical
    return canonical_by_variant


def _normalize_label(label: str) -> str:
    if _NUMBER.fullmatch(label):
        return re.sub(r"[.,]0+$", "", label).removeprefix("+")
    # Letter case can distinguish labels of one or two letters, such as `Aa` and `aa`.
    return label.casefold() if len(label) > 2 or label.casefold() == "no" else label
