"""Read a `FileSource` into a `Table`, and record how each column and row was treated."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from apm.datasets.class_labels import find_missing_markers, infer_label_type, parse_labels
from apm.datasets.column_parsing import (
    ParsedFeature,
    describe_columns,
    get_thread_count,
    infer_features,
    parse_folds,
    parse_groups,
    parse_times,
    parse_weights,
)
from apm.datasets.column_selection import ColumnSelection, resolve_column_name, select_columns
from apm.datasets.metadata import ColumnRole, ExcludedRows
from apm.datasets.numeric_targets import find_unusable_rows, parse_numeric_targets
from apm.datasets.sources import FileSource
from apm.datasets.table import Labels, Table, get_task, make_metadata
from apm.datasets.task_inference import has_class_labels
from apm.errors import UserError
from apm.io.column_formats import make_frame
from apm.io.input_file import InputFile
from apm.io.options import ParseOptions, ReadDiagnostics, ReadOptions
from apm.io.quantity_inference import infer_decimal_separator
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.reader import read_raw_table
from apm.io.row_filters import (
    exclude_rows,
    find_extra_headers,
    find_repeated_headers,
    find_totals,
    select_complete_rows,
)
from apm.io.schema import TableSchema, infer_date_order
from apm.io.schema_parser import SchemaParser
from apm.io.strings import normalize_column_name
from apm.utils.tasks import Task
from apm.utils.threads import map_in_threads


@dataclass
class _File:
    path: Path
    table: RawTable
    diagnostics: ReadDiagnostics


def read_file_source(source: FileSource) -> Table:
    """Read the training file and any test file. Only the training file determines the types."""
    files = _read_files(source)
    train = files[0]
    selection = select_columns(source, train.table, train.diagnostics.resolved_column)
    _select_usable_rows(files, selection)
    options = _infer_options(source, train.table, [selection.target, *selection.ignored])

    def get_columns(role: ColumnRole) -> list[RawColumn]:
        name = selection.columns_by_role.get(role)
        return [file.table[name] for file in files] if name else []

    if weights := get_columns(ColumnRole.WEIGHT):
        _exclude_zero_weights(files, parse_weights(weights, options))
    notes = [f"{file.path.name}: {note}" for file in files for note in file.diagnostics.notes]
    targets = get_columns(ColumnRole.TARGET)
    labels: Labels
    if _select_task(source, selection, targets[0]) is Task.CLASSIFICATION:
        target_columns = {file.path: file.table[selection.target] for file in files}
        labels = parse_labels(target_columns, selection.has_literal_labels, notes)
    else:  # The target then shows the file's decimal separator too.
        options = _infer_options(source, train.table, selection.ignored)
        declared_type = selection.types.get(selection.target)
        numbers = parse_numeric_targets(source, targets, options, declared_type, notes)
        labels = _exclude_unparsed_targets(files, selection.target, numbers)

    results = infer_features(train.table, selection, options)
    parsed = {name: item for name, item in results.items() if isinstance(item, ParsedFeature)}
    schema = _make_schema(train, selection, parsed, labels, options)
    features = make_frame({name: item.values for name, item in parsed.items()})
    for test in files[1:]:
        parser = SchemaParser(
            schema,
            str(test.path),
            ParseOptions(source.decimal, source.dates, source.timezone),
            keep_unseen=True,
            allow_out_of_range=source.allow_out_of_range,
        )
        features = _concatenate_features(
            features, parser.parse_features(parser.match_columns(test.table))
        )
        parser.check_columns()
        notes += [
            note.replace(str(test.path), test.path.name) for note in parser.list_range_notes()
        ]
        for name, item in parsed.items():
            results[name] = item._replace(
                invalid_count=item.invalid_count + parser.statistics[name].invalid_count
            )

    excluded_row_counts = sum(
        (file.diagnostics.excluded_row_counts for file in files), Counter[str]()
    )
    metadata = make_metadata(
        source,
        features,
        labels,
        file_hashes={
            path: digest for file in files for path, digest in file.diagnostics.file_hashes.items()
        },
        columns=describe_columns(train.table, selection, results, get_task(labels)),
        excluded_rows=[ExcludedRows(*item) for item in excluded_row_counts.items()],
        target_column=selection.target,
        reader_notes=notes,
    )
    groups, times, folds, weights = map(
        get_columns, (ColumnRole.GROUP, ColumnRole.TIME, ColumnRole.FOLD, ColumnRole.WEIGHT)
    )
    return Table(
        features,
        labels,
        is_test=np.arange(len(labels)) >= train.table.row_count if source.test_file else None,
        groups=parse_groups(groups) if groups else None,
        times=parse_times(times, options, selection.types.get(times[0].name)) if times else None,
        metadata=metadata,
        folds=parse_folds(folds) if folds else None,
        identifiers={
            name: train.table[name].strings.codes for name in results if name not in parsed
        },
        schema=schema,
        weights=parse_weights(weights, options) if weights else None,
    )


def _read_files(source: FileSource) -> list[_File]:
    """The training file is first."""
    if source.target is None:
        raise UserError(f"The data set {source.file} needs a `target`, the column to predict.")
    paths = [Path(path) for path in (source.file, source.test_file) if path]
    if len(set(paths)) < len(paths):
        raise UserError(f"{source.file} cannot be its own test file.")
    options = ReadOptions(
        normalize_column_name(source.target), source.header, source.worksheet, source.encoding
    )
    input_files = [InputFile(path, options) for path in paths]
    return [_File(file.path, read_raw_table(file), file.diagnostics) for file in input_files]


def _select_usable_rows(files: list[_File], selection: ColumnSelection) -> None:
    """Keep each file's records that have a value for every role."""
    train = files[0]
    columns_by_role = {role.value: name for role, name in selection.columns_by_role.items()}
    missing_labels: list[str] = []
    for file in files:
        new_names = {
            resolve_column_name(file.path, file.table, name): name
            for name in columns_by_role.values()
        }
        table = file.table.rename_columns(new_names)
        counts = file.diagnostics.excluded_row_counts
        if file.diagnostics.has_layout:
            table = table.select_rows(~table.find_empty_rows(selection.target))
            masks = {
                "repeats the header": find_repeated_headers(table, table[selection.target]),
                "a further header": find_extra_headers(table),
                "a total": find_totals(table, selection.target),
            }
            table = exclude_rows(table, masks, counts)
        if file is train and not selection.has_literal_labels:
            missing_labels = find_missing_markers(table[selection.target].strings)
        file.table = select_complete_rows(file.path, table, columns_by_role, missing_labels, counts)


def _exclude_zero_weights(files: list[_File], weights: np.ndarray) -> None:
    ends = np.cumsum([file.table.row_count for file in files])
    for file, file_weights in zip(files, np.split(weights, ends[:-1]), strict=True):
        if not file_weights.any():
            raise UserError(f"{file.path} has no row with a positive weight.")
        masks = {"zero weight": file_weights == 0}
        file.table = exclude_rows(file.table, masks, file.diagnostics.excluded_row_counts)


def _select_task(source: FileSource, selection: ColumnSelection, target: RawColumn) -> Task:
    """Return the stated task, or else regression for any target that is not clearly classes."""
    if source.task == Task.REGRESSION and selection.has_literal_labels:
        raise UserError(f"--task regression conflicts with --type category for {target.name!r}.")
    if source.task:
        return Task(source.task)
    has_classes = selection.has_literal_labels or has_class_labels(target)
    return Task.CLASSIFICATION if has_classes else Task.REGRESSION


def _exclude_unparsed_targets(
    files: list[_File], target: str, numbers: list[np.ndarray]
) -> np.ndarray:
    """Return the targets of the remaining rows. `numbers` has an array for each file."""
    for file, file_numbers in zip(files, numbers, strict=True):
        masks = find_unusable_rows(file.table[target], file_numbers)
        file.table = exclude_rows(file.table, masks, file.diagnostics.excluded_row_counts)
    targets = np.concatenate(numbers)
    return targets[~np.isnan(targets)]


def _infer_options(source: FileSource, table: RawTable, excluded_names: list[str]) -> ParseOptions:
    """Unless `source` states the decimal separator, the columns that are not excluded decide."""
    separator: str | None = source.decimal
    if separator is None:
        columns = [table[name] for name in table.keys() - excluded_names]
        # The conversions are cached, and take most of the time of reading numbers.
        list(map_in_threads(lambda column: column.plain_numbers, columns, get_thread_count(table)))
        separator = infer_decimal_separator(columns)
    return ParseOptions(separator, source.dates, source.timezone)


def _make_schema(
    train: _File,
    selection: ColumnSelection,
    features: dict[str, ParsedFeature],
    labels: Labels,
    options: ParseOptions,
) -> TableSchema:
    if not features:
        raise UserError(
            f"{train.path} has no feature column: all but the target are identifiers, empty, "
            "ignored, or a group, time, fold or weight."
        )
    feature_schemas = tuple(feature.schema for feature in features.values())
    delimiter = train.diagnostics.delimiter
    label_type = "float"
    if isinstance(labels, pd.Categorical):
        target_column = train.table[selection.target]
        label_type = infer_label_type(target_column, list(labels.categories), delimiter is not None)
    return TableSchema(
        column_names=tuple(train.table),
        target_column=selection.target,
        label_type=label_type,
        features=feature_schemas,
        date_order=options.date_order or infer_date_order(feature_schemas),
        has_header=train.diagnostics.has_header,
        delimiter=delimiter,
    )


def _concatenate_features(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """The categories of `test` are those of `train`, followed by the unseen ones."""
    dtypes = test.select_dtypes("category").dtypes.to_dict()
    return pd.concat([train.astype(dtypes), test], ignore_index=True)
