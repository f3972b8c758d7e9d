"""Parse the columns of a training file: its features, groups, times, folds and weights."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from apm.datasets.column_selection import ColumnSelection
from apm.datasets.metadata import ColumnInfo, ColumnRole
from apm.datasets.table import NEVER_TESTED
from apm.errors import CellError, UserError
from apm.io.column_formats import ColumnValues, convert_to_floats
from apm.io.options import ParseOptions
from apm.io.quantity_inference import infer_quantity
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.schema import FeatureSchema
from apm.io.strings import StringColumn
from apm.io.type_inference import infer_feature
from apm.preprocessing.column_types import ColumnType
from apm.utils.tasks import Task
from apm.utils.threads import map_in_threads

_REPORTED_TYPES = {
    ColumnRole.GROUP: "category",
    ColumnRole.TIME: "time",
    ColumnRole.FOLD: "category",
    ColumnRole.WEIGHT: "number",
    ColumnRole.IGNORED: "not read",
}
_MIN_THREADED_ROW_COUNT = 20_000  # Shorter columns hold Python's lock for most of their time.


class ParsedFeature(NamedTuple):
    schema: FeatureSchema
    values: ColumnValues
    invalid_count: int


def infer_features(
    table: RawTable, selection: ColumnSelection, options: ParseOptions
) -> dict[str, ParsedFeature | ColumnType]:
    """Parse each column that has no other role. An unused one has only its type."""

    def infer_column(name: str) -> ParsedFeature | ColumnType:
        column = table[name]
        parsed = infer_feature(
            column, options, name in selection.forced_features, selection.types.get(name)
        )
        if isinstance(parsed, ColumnType):
            return parsed
        invalid_counts = column.count_invalid_cells(pd.isna(parsed.values))
        schema = FeatureSchema.from_training_column(name, parsed, invalid_counts)
        return ParsedFeature(schema, parsed.values, invalid_counts.total())

    names = selection.list_candidate_features(table)
    results = map_in_threads(infer_column, names, get_thread_count(table))
    return dict(zip(names, results, strict=True))


def get_thread_count(table: RawTable) -> int:
    return pa.cpu_count() if table.row_count >= _MIN_THREADED_ROW_COUNT else 1


def describe_columns(
    names: Iterable[str],
    selection: ColumnSelection,
    results: dict[str, ParsedFeature | ColumnType],
    task: Task,
) -> list[ColumnInfo]:
    target_type = "number" if task is Task.REGRESSION else "category"
    reported_types = _REPORTED_TYPES | {ColumnRole.TARGET: target_type}
    roles = dict.fromkeys(selection.ignored, ColumnRole.IGNORED)
    roles |= {name: role for role, name in selection.columns_by_role.items()}
    columns = []
    for name in names:
        match results.get(name):
            case None:
                columns.append(ColumnInfo(name, reported_types[roles[name]], roles[name]))
            case ColumnType() as column_type:
                columns.append(ColumnInfo(name, column_type.value, ColumnRole.UNUSED))
            case ParsedFeature(schema, _, invalid_count):
                reported_type = schema.column_type.value
                if invalid_count:
                    is_category = schema.column_type is ColumnType.CATEGORY
                    treatment = "unseen categories" if is_category else "missing"
                    reported_type += f" ({invalid_count:,} taken as {treatment})"
                columns.append(ColumnInfo(name, reported_type, ColumnRole.FEATURE))
    return columns


def _concatenate_strings(columns: Sequence[RawColumn]) -> StringColumn:
    if len(columns) == 1:
        return columns[0].strings
    return StringColumn.from_arrow(
        pa.concat_arrays([column.strings.to_arrow() for column in columns])
    )


def parse_groups(columns: Sequence[RawColumn]) -> np.ndarray:
    """Like the next three functions, it takes the training file's column and any test file's."""
    return _concatenate_strings(columns).codes.astype(np.int64)


def parse_times(
    columns: Sequence[RawColumn], options: ParseOptions, declared_type: ColumnType | None
) -> np.ndarray:
    times = _parse_quantities(columns, options, declared_type)
    _check_values(columns, ~np.isnan(times), "time", "numbers, or dates in one format")
    return times


def parse_weights(columns: Sequence[RawColumn], options: ParseOptions) -> np.ndarray:
    weights = _parse_quantities(columns, options, ColumnType.NUMBER)
    _check_values(columns, weights >= 0, "weight", "numbers that are not negative")
    return weights


def parse_folds(columns: Sequence[RawColumn]) -> np.ndarray:
    """Number the folds in natural order, with shape (rows, 1). `train` is `NEVER_TESTED`."""
    strings = _concatenate_strings(columns)
    folds = [fold for fold in strings.value_list if fold.casefold() != "train"]
    if not folds:
        raise UserError(f"The fold column {columns[0].name!r} marks no test row.")
    folds.sort(key=lambda fold: (len(fold), fold))
    indices_by_fold = {fold: index for index, fold in enumerate(folds)}
    indices = [indices_by_fold.get(fold, NEVER_TESTED) for fold in strings.value_list]
    return strings.expand(np.array(indices, np.int32), NEVER_TESTED)[:, None]


def _parse_quantities(
    columns: Sequence[RawColumn], options: ParseOptions, declared_type: ColumnType | None
) -> np.ndarray:
    parsed = infer_quantity(columns[0], options, declared_type)
    if parsed is None:
        return np.full(sum(map(len, columns)), np.nan)
    parts = [parsed.values, *map(parsed.format.parse, columns[1:])]
    return np.concatenate(list(map(convert_to_floats, parts)))


def _check_values(
    columns: Sequence[RawColumn], is_valid: np.ndarray, role: str, expected: str
) -> None:
    if not is_valid.all():
        strings = _concatenate_strings(columns)
        example = strings.value_list[strings.codes[is_valid.argmin()]][:30]
        raise CellError(
            f"The {role} column {columns[0].name!r} must contain only {expected}, but has "
            f"{example!r}.",
            example,
        )
