"""`TableSchema`: how a training file was read, and its JSON form in a model file."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

from apm.io.column_formats import (
    CategoryFormat,
    ColumnFormat,
    DateFormat,
    DurationFormat,
    NumberFormat,
    TextFormat,
    TimeOfDayFormat,
)
from apm.io.json_fields import JsonFields
from apm.io.options import DATE_ORDERS, DELIMITERS, check_timezone
from apm.io.quantity_inference import ParsedColumn
from apm.io.value_range import ValueRange
from apm.preprocessing.column_types import ColumnType
from apm.utils.hashing import hash_placeholder

LABEL_TYPES = ("text", "integer", "float", "boolean")
_MAX_PLACEHOLDERS = 100
_MAX_YEAR = 20_000
_PLAIN_FORMATS: dict[ColumnType, ColumnFormat] = {
    item.column_type: item for item in (TimeOfDayFormat(), DurationFormat(), TextFormat())
}
_FEATURE_TYPES = (ColumnType.NUMBER, ColumnType.DATE, ColumnType.CATEGORY, *_PLAIN_FORMATS)


@dataclass(frozen=True)
class FeatureSchema:
    name: str
    format: ColumnFormat
    # Invalid training values, such as "unknown", denote missing ones. Only hashes are stored.
    placeholder_hashes: tuple[int, ...] = ()
    value_range: ValueRange | None = None

    @property
    def column_type(self) -> ColumnType:
        return self.format.column_type

    @classmethod
    def from_training_column(
        cls, name: str, parsed: ParsedColumn, invalid_counts: Counter[str]
    ) -> Self:
        placeholders = invalid_counts.most_common(_MAX_PLACEHOLDERS) if invalid_counts else []
        return cls(
            name,
            parsed.format,
            tuple(hash_placeholder(text) for text, _ in placeholders),
            ValueRange.from_values(name, parsed.format.column_type, parsed.values),
        )

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "type": self.column_type.value,
            **_encode_format(self.format),
            "placeholder_hashes": list(self.placeholder_hashes),
            "range": self.value_range and self.value_range._asdict(),
        }

    @classmethod
    def from_json(cls, mapping: object, location: str) -> Self:
        fields = JsonFields(mapping, location)
        column_type = fields.read_choice("type", [item.value for item in _FEATURE_TYPES])
        feature = cls(
            fields.read_value("name", str),
            _decode_format(ColumnType(column_type), fields),
            fields.read_list("placeholder_hashes", int),
            _decode_range(fields.read_optional("range", dict), f"{location}.range"),
        )
        fields.reject_unread_keys()
        return feature


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """The keys of `to_json` are part of the model file format."""

    column_names: tuple[str, ...]  # of all columns, in the file's order
    target_column: str
    label_type: str  # one of `LABEL_TYPES`
    features: tuple[FeatureSchema, ...]
    date_order: str | None  # that of the whole file, if it is known
    has_header: bool
    delimiter: str | None  # None unless the file is delimited text
    has_times_in_days: bool = False  # A model of release 0.2 takes dates and times as numbers.

    def to_json(self) -> dict[str, object]:
        return {
            "column_names": list(self.column_names),
            "target_column": self.target_column,
            "label_type": self.label_type,
            "has_header": self.has_header,
            "delimiter": self.delimiter,
            "date_order": self.date_order,
            "times_in_days": self.has_times_in_days,
            "features": [feature.to_json() for feature in self.features],
        }

    @classmethod
    def from_json(cls, mapping: object) -> Self:
        """Invert `to_json`. `mapping` is untrusted: raise a `ValueError` if it is invalid."""
        fields = JsonFields(mapping, "schema")
        column_names = fields.read_names("column_names")
        target_column = fields.read_choice("target_column", column_names, "in column_names")
        features = tuple(
            FeatureSchema.from_json(item, f"schema.features[{index}]")
            for index, item in enumerate(fields.read_value("features", list))
        )
        names = [feature.name for feature in features]
        valid_names = set(names) & (set(column_names) - {target_column})
        if not names or len(valid_names) < len(names):
            expected = "one or more distinct columns other than the target"
            raise fields.make_error("features", expected, names)
        schema = cls(
            column_names=column_names,
            target_column=target_column,
            label_type=fields.read_choice("label_type", LABEL_TYPES),
            features=features,
            date_order=fields.read_choice("date_order", (None, *DATE_ORDERS)),
            has_header=fields.read_value("has_header", bool),
            delimiter=fields.read_choice("delimiter", (None, *DELIMITERS)),
            has_times_in_days=fields.read_value("times_in_days", bool),
        )
        fields.reject_unread_keys()
        return schema


def infer_date_order(features: tuple[FeatureSchema, ...]) -> str | None:
    """Return the date order that the formats of `features` agree on, if any."""
    formats = (feature.format for feature in features)
    orders = {item.date_order for item in formats if isinstance(item, DateFormat)} - {None}
    return orders.pop() if len(orders) == 1 else None


def _encode_format(column_format: ColumnFormat) -> dict[str, object]:
    match column_format:
        case NumberFormat(decimal_separator, unit, has_legacy_scale):
            return {
                "decimal_separator": decimal_separator,
                "unit": unit,
                "legacy_scale": has_legacy_scale,
            }
        case DateFormat(date_order, century_end_year, timezone, requires_offset):
            return {
                "date_order": date_order,
                "century_end_year": century_end_year,
                "timezone": timezone,
                "requires_offset": requires_offset,
            }
        case CategoryFormat(categories, missing_code):
            return {"categories": list(categories), "missing_code": missing_code}
    return {}


def _decode_format(column_type: ColumnType, fields: JsonFields) -> ColumnFormat:
    match column_type:
        case ColumnType.NUMBER:
            return NumberFormat(
                fields.read_choice("decimal_separator", (".", ",")),
                fields.read_value("unit", str),
                fields.read_value("legacy_scale", bool),
            )
        case ColumnType.DATE:
            date_format = DateFormat(
                fields.read_choice("date_order", (None, *DATE_ORDERS)),
                fields.read_index("century_end_year", _MAX_YEAR),
                fields.read_optional("timezone", str),
                fields.read_value("requires_offset", bool),
            )
            check_timezone(date_format.timezone)
            return date_format
        case ColumnType.CATEGORY:
            categories = fields.read_names("categories")
            return CategoryFormat(categories, fields.read_index("missing_code", len(categories)))
    return _PLAIN_FORMATS[column_type]


def _decode_range(mapping: object, location: str) -> ValueRange | None:
    if mapping is None:
        return None
    fields = JsonFields(mapping, location)
    minimum = fields.read_value("minimum", float)
    maximum = fields.read_value("maximum", float)
    if not -math.inf < minimum <= maximum < math.inf:
        raise fields.make_error("maximum", "finite, and at least the minimum", maximum)
    value_range = ValueRange(minimum, maximum, fields.read_value("moves_forward", bool))
    fields.reject_unread_keys()
    return value_range
