"""`SchemaParser` applies a schema: to a test file, in `apm predict` and in a loaded model."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from apm.errors import CellError, UserError
from apm.io.category_matching import BOOLEAN_WORDS
from apm.io.column_formats import (
    CategoryFormat,
    ColumnValues,
    DateFormat,
    NumberFormat,
    convert_to_floats,
    make_frame,
)
from apm.io.column_statistics import ColumnStatistics
from apm.io.number_parsing import get_other_separator
from apm.io.options import DATE_ORDERS, ParseOptions
from apm.io.quantity_inference import infer_decimal_separator
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable
from apm.io.schema import FeatureSchema, TableSchema
from apm.io.strings import find_name
from apm.preprocessing.column_types import ColumnType
from apm.utils.hashing import hash_placeholder

_MAX_LISTED_COLUMNS = 5
_MAX_EXAMPLE_LENGTH = 30


class SchemaParser:
    """Parses the features of one source as in the training file, a chunk of rows at a time.

    Call `check_columns` after the last chunk, and before any result is used.

    `source_name` is for messages. `options` override the schema's. With `keep_unseen`, a category
    that is not in the schema is kept; otherwise it is a missing value.
    """

    def __init__(
        self,
        schema: TableSchema,
        source_name: str,
        options: ParseOptions,
        *,
        keep_unseen: bool,
        allow_out_of_range: bool,
    ) -> None:
        self._schema = schema
        self._source_name = source_name
        self._options = options
        self._keep_unseen = keep_unseen
        self._allow_out_of_range = allow_out_of_range
        self._features = {feature.name: feature for feature in schema.features}
        self._date_orders: dict[str, str] = {}  # that this source's own cells have shown
        self.statistics = {
            item.name: ColumnStatistics(item, source_name) for item in schema.features
        }

    def match_columns(self, table: RawTable) -> RawTable:
        """Give the features their names in the training file."""
        if self._features.keys() <= table.keys():
            return table
        matches = {name: find_name(name, table) for name in self._features if name not in table}
        if missing_names := [repr(name) for name, match in matches.items() if match is None]:
            listed_names = ", ".join(missing_names[:_MAX_LISTED_COLUMNS])
            if len(missing_names) > _MAX_LISTED_COLUMNS:
                listed_names += f" and {len(missing_names) - _MAX_LISTED_COLUMNS:,} more"
            raise UserError(f"{self._source_name} lacks the feature column {listed_names}.")
        return table.rename_columns({str(match): name for name, match in matches.items()})

    def name_columns_by_position(self, table: RawTable) -> RawTable:
        """Name the columns of a source that has no header."""
        all_names = list(self._schema.column_names)
        non_target_names = [name for name in all_names if name != self._schema.target_column]
        for names in (all_names, non_target_names, list(self._features)):
            if len(names) == len(table):
                return table.rename_columns(dict(zip(table, names, strict=True)))
        raise UserError(
            f"{self._source_name} has {len(table)} columns and no header. It needs the training "
            f"file's {len(non_target_names)}, with or without the target."
        )

    def parse_features(self, table: RawTable) -> pd.DataFrame:
        """Return the features of `table`, whose columns have been matched or named."""
        self._detect_decimal_separator(table)
        features = {
            name: self._parse_feature(table[name], feature)
            for name, feature in self._features.items()
        }
        return make_frame(features)

    def check_columns(self) -> None:
        """Raise a `UserError` if a column has changed its type or its scale."""
        for statistics in self.statistics.values():
            statistics.check_type()
            if not self._allow_out_of_range:
                statistics.check_scale()

    def list_range_notes(self) -> list[str]:
        return [
            item.describe_range() for item in self.statistics.values() if item.is_mostly_outside
        ]

    def list_cell_notes(self, *, includes_categories: bool = True) -> list[str]:
        """Return a note for each column with invalid cells. The notes quote a cell."""
        notes = []
        for name, statistics in self.statistics.items():
            is_category = self._features[name].column_type is ColumnType.CATEGORY
            if statistics.invalid_count and (includes_categories or not is_category):
                treatment = "unseen categories" if is_category and self._keep_unseen else "missing"
                notes.append(
                    f"In {name!r}, {statistics.invalid_count:,} taken as {treatment}, such as "
                    f"{statistics.invalid_example!r}."
                )
        return notes

    def list_empty_columns(self) -> list[str]:
        return [
            name
            for name, item in self.statistics.items()
            if not item.valid_count + item.invalid_count
        ]

    def _detect_decimal_separator(self, table: RawTable) -> None:
        """Use this source's separator if its cells show it, unless training mixed the two."""
        formats = {
            name: feature.format
            for name, feature in self._features.items()
            if isinstance(feature.format, NumberFormat)
        }
        separators = {item.decimal_separator for item in formats.values()}
        if self._options.decimal_separator or len(separators) != 1:
            return
        columns = [table[name] for name in formats]
        if separator := infer_decimal_separator(columns, expected=separators.pop()):
            self._options = replace(self._options, decimal_separator=separator)

    def _parse_feature(self, column: RawColumn, feature: FeatureSchema) -> ColumnValues:
        values: ColumnValues
        match feature.format:
            case CategoryFormat(categories) as category_format:
                values = category_format.parse(column)
                is_invalid = values.codes >= len(categories)
                self._record_cells(column, feature, is_invalid | (values.codes < 0))
                return (
                    values
                    if self._keep_unseen
                    else values.set_categories(values.categories[: len(categories)])
                )
            case NumberFormat() as number_format:
                values = self._parse_numbers(column, feature, number_format)
            case DateFormat() as date_format:
                values = self._parse_dates(column, feature, date_format)
            case other_format:
                values = other_format.parse(column)
        self._record_cells(column, feature, pd.isna(values))
        if feature.value_range:
            outliers = feature.value_range.find_outliers(feature.column_type, values)
            self.statistics[feature.name].add_outliers(*outliers)
        return convert_to_floats(values) if self._schema.has_times_in_days else values

    def _record_cells(
        self, column: RawColumn, feature: FeatureSchema, is_unparsed: np.ndarray
    ) -> None:
        statistics = self.statistics[feature.name]
        statistics.valid_count += len(column) - int(is_unparsed.sum())
        if invalid_counts := _count_new_invalid_cells(column, feature, is_unparsed):
            statistics.invalid_count += invalid_counts.total()
            example = next(iter(invalid_counts))[:_MAX_EXAMPLE_LENGTH]
            statistics.invalid_example = statistics.invalid_example or example

    def _parse_numbers(
        self, column: RawColumn, feature: FeatureSchema, number_format: NumberFormat
    ) -> np.ndarray:
        separator = self._options.decimal_separator or number_format.decimal_separator
        values = replace(number_format, decimal_separator=separator).parse(column)
        if feature.value_range and feature.value_range[:2] == (0, 1) and np.isnan(values).any():
            words = [BOOLEAN_WORDS.get(text.lower(), "nan") for text in column.text.value_list]
            values = np.fmax(values, column.text.expand(np.array(words, float), np.nan))
        if invalid_cells := _make_invalid_column(column, feature, values):
            other_format = replace(number_format, decimal_separator=get_other_separator(separator))
            self._reject_other_notation(
                invalid_cells,
                other_format.parse(invalid_cells),
                "another decimal separator than expected",
                "decimal",
            )
        return values

    def _parse_dates(
        self, column: RawColumn, feature: FeatureSchema, date_format: DateFormat
    ) -> ColumnValues:
        order = (
            self._options.date_order
            or date_format.date_order
            or self._schema.date_order
            or self._date_orders.get(feature.name)
        )
        date_format = replace(date_format, date_order=order, file_timezone=self._options.timezone)
        values = date_format.parse(column)
        invalid_cells = _make_invalid_column(column, feature, values)
        if not invalid_cells:
            return values
        results = {
            candidate: replace(date_format, date_order=candidate).parse(invalid_cells)
            for candidate in DATE_ORDERS
            if candidate != order
        }
        if order is None:  # Training did not show the order, but this column may.
            is_date = np.any([~pd.isna(result) for result in results.values()], axis=0)
            parsed_orders = [
                item for item, result in results.items() if not pd.isna(result)[is_date].any()
            ]
            if len(parsed_orders) == 1:
                self._date_orders[feature.name] = parsed_orders[0]
                return replace(date_format, date_order=parsed_orders[0]).parse(column)
        problem = (
            "another order of day and month than expected"
            if order
            else "an unknown order of day and month"
        )
        for result in results.values():
            self._reject_other_notation(invalid_cells, result, problem, "dates")
        return values

    def _reject_other_notation(
        self, invalid_cells: RawColumn, reparsed: ColumnValues, problem: str, option: str
    ) -> None:
        """Raise if a cell parses in another notation: then others may be silently misparsed."""
        is_parsed = ~pd.isna(reparsed)
        if is_parsed.any():
            example = invalid_cells.text.value_list[is_parsed.argmax()][:_MAX_EXAMPLE_LENGTH]
            raise CellError(
                f"The column {invalid_cells.name!r} of {self._source_name} contains {example!r}, "
                f"with {problem}. Specify it with --{option} (in a config or in Python, "
                f"`{option}`).",
                example,
            )


def _count_new_invalid_cells(
    column: RawColumn, feature: FeatureSchema, is_unparsed: np.ndarray
) -> Counter[str]:
    """Count the invalid cells that are not placeholders of the training file."""
    counts = column.count_invalid_cells(is_unparsed)
    if not feature.placeholder_hashes:
        return counts
    return Counter(
        {
            text: count
            for text, count in counts.items()
            if hash_placeholder(text) not in feature.placeholder_hashes
        }
    )


def _make_invalid_column(
    column: RawColumn, feature: FeatureSchema, values: ColumnValues
) -> RawColumn | None:
    """Return a column with each distinct invalid cell, or None if there is none."""
    texts = list(_count_new_invalid_cells(column, feature, pd.isna(values)))
    return RawColumn.from_cells(column.name, texts) if texts else None
