"""Parse and validate a target column of numbers, with the parsers of a numeric feature."""

import shlex
from pathlib import Path

import numpy as np

from apm.datasets.class_labels import has_repeated_values
from apm.datasets.sources import FileSource
from apm.datasets.task_inference import check_quantity
from apm.errors import UserError
from apm.io.column_formats import NumberFormat
from apm.io.number_parsing import PERCENT
from apm.io.options import ParseOptions
from apm.io.quantity_inference import MIN_PARSED_FRACTION, ParsedColumn, infer_quantity
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.row_filters import RowMasks
from apm.io.schema import FeatureSchema, TableSchema
from apm.io.schema_parser import SchemaParser
from apm.io.strings import MISSING_MARKERS
from apm.preprocessing.column_types import ColumnType
from apm.utils.validation import MAX_TARGET_MAGNITUDE


def parse_numeric_targets(
    source: FileSource,
    columns: list[RawColumn],
    options: ParseOptions,
    declared_type: ColumnType | None,
    notes: list[str],
) -> list[np.ndarray]:
    """Return the targets of the training file and of any test file, with NaN for no number.

    Unless `source` states the task, they must clearly be quantities. Notes are appended to `notes`.
    """
    train, *tests = columns
    path = Path(source.file)
    parsed = infer_quantity(train, options, declared_type)
    if parsed is None or not isinstance(parsed.format, NumberFormat):
        raise _make_type_error(source, train, parsed)
    values = np.asarray(parsed.values)
    if source.task is None:
        check_quantity(path, train, parsed.format, values)
    if np.nanmin(values) == np.nanmax(values):
        raise UserError(
            f"The target {train.name!r} of {path} has one value, {np.nanmin(values):g}; it needs "
            "at least two."
        )
    if parsed.format.unit == PERCENT:
        notes.append("The target is a percentage, so 7% is read and predicted as 0.07.")
    schema = FeatureSchema.from_training_column(
        train.name, parsed, train.count_invalid_cells(np.isnan(values))
    )
    targets = [values, *(_parse_test_column(source, test, schema) for test in tests)]
    if (magnitude := np.nanmax(np.abs(np.concatenate(targets)))) > MAX_TARGET_MAGNITUDE:
        raise UserError(
            f"The target {train.name!r} has a value of magnitude {magnitude:g}; the limit is "
            f"{MAX_TARGET_MAGNITUDE:g}."
        )
    return targets


def find_unusable_rows(column: RawColumn, targets: np.ndarray) -> RowMasks:
    is_unparsed = np.isnan(targets)
    strings = column.take(np.flatnonzero(is_unparsed)).strings
    is_marker = np.array([text.lower() in MISSING_MARKERS for text in strings.value_list], bool)
    is_missing = is_unparsed.copy()
    is_missing[is_unparsed] = strings.expand(is_marker, True)
    return {"no label": is_missing, "the target is not a finite number": is_unparsed}


def _parse_test_column(source: FileSource, column: RawColumn, schema: FeatureSchema) -> np.ndarray:
    """Apply the checks of a test file's features to its target."""
    table_schema = TableSchema(
        column_names=(column.name,),
        target_column=column.name,
        label_type="float",
        features=(schema,),
        date_order=None,
        has_header=True,
        delimiter=None,
    )
    parser = SchemaParser(
        table_schema,
        str(source.test_file),
        ParseOptions(source.decimal),
        keep_unseen=False,
        allow_out_of_range=source.allow_out_of_range,
    )
    values = parser.parse_features(RawTable([column]))[column.name].to_numpy()
    parser.check_columns()
    if np.isnan(values).all():
        raise UserError(f"{source.test_file} has no row with a number for {column.name}.")
    return values


def _make_type_error(
    source: FileSource, column: RawColumn, parsed: ParsedColumn | None
) -> UserError:
    subject = f"The target {column.name!r} of {source.file}"
    problem = (
        f"its type is {parsed.format.column_type}"
        if parsed
        else f"under {MIN_PARSED_FRACTION:.0%} of its values are numbers"
    )
    if source.task:
        return UserError(f"{subject} must be numeric for --task regression, but {problem}.")
    distinct_count = len(column.strings.values)
    if not has_repeated_values(distinct_count, len(column)):
        return UserError(
            f"{subject} suits no --task. Its {distinct_count:,} values in {len(column):,} rows "
            f"are too many for classes, as in an identifier, and {problem}. Choose another column, "
            "or convert this one to numbers."
        )
    return UserError(
        f"{subject} is ambiguous: it has many numbers, but {problem}. Add --task classification, "
        f"or --task regression with --type {shlex.quote(f'{column.name}=number')} to leave out the "
        "other rows (in a config or in Python, `task` and `types`)."
    )
