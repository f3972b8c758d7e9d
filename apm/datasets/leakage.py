"""Detect leakage, which inflates test scores: duplicate rows, target leaks and repeated ids."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.datasets.metadata import Leak, LeakType
from apm.datasets.sources import FileSource
from apm.datasets.table import Table
from apm.datasets.target_distances import MIN_PAIRS, make_target_distance
from apm.io.column_formats import convert_to_floats
from apm.preprocessing.column_types import is_id_name
from apm.preprocessing.duplicates import count_duplicates, find_duplicate_groups
from apm.preprocessing.table_encoder import TableEncoder

_MAX_SAMPLED_ROWS = 50_000
_MAX_SAMPLED_CELLS = 20_000_000
_GROUP_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|customer|client|user|session|household|speaker)"
    r"[\W_]?(id|no|nr|number|code|name)?\.?"
)


class _Column(NamedTuple):
    name: str
    values: np.ndarray  # numbers or category codes, with NaN for missing
    is_text: bool
    is_feature: bool


def annotate_leakage(table: Table, source: FileSource) -> Table:
    """Return `table` with its `duplicate_group_ids`, and with `leaks` in any metadata."""
    if source.copies != "ordinary":
        table = replace(table, duplicate_group_ids=_find_duplicate_rows(table))
    if table.metadata is None:
        return table
    leaks = find_leaking_columns(table)
    if table.duplicate_group_ids is not None:
        duplicate_count = int(count_duplicates(table.duplicate_group_ids))
        leaks.append(Leak(LeakType.DUPLICATE_ROWS, row_count=duplicate_count))
    return replace(table, metadata=replace(table.metadata, leaks=leaks))


def find_leaking_columns(table: Table) -> list[Leak]:
    """Return the columns that alone predict the target, and the most likely repeated id."""
    rows = np.random.default_rng(0).permutation(len(table.labels))
    if table.is_test is not None:
        rows = rows[~table.is_test[rows]]
    rows = rows[: min(_MAX_SAMPLED_ROWS, _MAX_SAMPLED_CELLS // table.features.shape[1])]
    distance = make_target_distance(table.y[rows], table.task)
    groups = table.duplicate_group_ids if table.groups is None else table.groups
    group_ids = rows if groups is None else groups[rows]

    leaks = []
    id_candidates = []
    should_find_ids = table.groups is None and table.is_test is None
    for name, values, is_text, is_feature in _sample_columns(table, rows):
        order = np.argsort(values, kind="stable")
        values = values[order]
        # These three arrays are over the pairs of adjacent rows.
        distances = distance.compute_distances(order)
        is_independent = np.diff(group_ids[order]) != 0
        is_tied = values[1:] == values[:-1]
        distinct_count = np.count_nonzero(np.diff(values) > 0) + 1
        has_high_cardinality = distinct_count >= distance.min_distinct_ids
        tied_distances = distances[is_independent & is_tied]
        untied_distances = distances[is_independent & ~is_tied]
        ratio = distance.estimate_loss_ratio(distances[is_independent])
        if has_high_cardinality:  # Tied rows also agree if the column is an id.
            ratio = max(ratio, distance.estimate_loss_ratio(untied_distances))
        if is_feature and ratio <= distance.max_leak_ratio:
            leaks.append(Leak(LeakType.TARGET_LEAK, name))
        elif has_high_cardinality and should_find_ids and not np.any(values % 1 > 0):
            has_id_name = is_id_name(name) or bool(_GROUP_NAME.fullmatch(name))
            ratio = distance.estimate_id_ratio(tied_distances, untied_distances)
            if ratio <= distance.max_id_ratio or (has_id_name and is_tied.sum() >= MIN_PAIRS):
                id_candidates.append((not has_id_name, not is_text, ratio, name))
    if id_candidates:
        *_, name = min(id_candidates)
        leaks.append(Leak(LeakType.REPEATED_ID, name))
    return leaks


def _sample_columns(table: Table, rows: np.ndarray) -> list[_Column]:
    def mask_missing(codes: np.ndarray) -> np.ndarray:
        return np.where(codes < 0, np.nan, codes)

    columns = [
        _Column(name, mask_missing(codes[rows]), is_text=True, is_feature=False)
        for name, codes in table.identifiers.items()
    ]
    for name, column in table.features.take(rows).items():
        is_text = isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype)
        if isinstance(column.dtype, pd.StringDtype):  # Sorted text would show only its first word.
            values = mask_missing(column.factorize()[0])
        elif is_text:
            values = mask_missing(column.array.codes)
        else:
            values = convert_to_floats(column.array)
        columns.append(_Column(name, values, is_text, is_feature=True))
    return columns


def _find_duplicate_rows(table: Table) -> np.ndarray | None:
    X = TableEncoder().fit_encode(table.features)
    if table.times is not None:  # Equal features at different times are not duplicates.
        X = np.column_stack([X, TableEncoder().fit_encode(table.times[:, None])])
    return find_duplicate_groups(X)
