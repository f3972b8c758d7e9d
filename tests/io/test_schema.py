"""The stored form of `TableSchema`."""

import json

import pytest

from apm.datasets.user_file import read_table
from apm.io.schema import TableSchema
from tests.io.sample_files import write_file

TRAIN_CSV = "price;day;at;town;y\n2,5;13/01/70;06:00;Bern;a\n1,5;01/02/70;18:00;Oslo;b\n"
NUMBER = {
    "name": "price",
    "type": "number",
    "decimal_separator": ",",
    "unit": "",
    "legacy_scale": False,
    "placeholder_hashes": [],
    "range": {"minimum": 1.5, "maximum": 2.5, "moves_forward": False},
}
DATE = {
    "name": "day",
    "type": "date",
    "date_order": "day-first",
    "century_end_year": 2020,
    "timezone": None,
    "requires_offset": False,
    "placeholder_hashes": [],
    "range": {"minimum": 12.0, "maximum": 31.0, "moves_forward": True},
}
TIME = {"name": "at", "type": "time of day", "placeholder_hashes": [], "range": None}
CATEGORY = {
    "name": "town",
    "type": "category",
    "categories": ["Bern", "Oslo"],
    "missing_code": None,
    "placeholder_hashes": [],
    "range": None,
}
STORED = {
    "column_names": ["price", "day", "at", "town", "y"],
    "target_column": "y",
    "label_type": "text",
    "has_header": True,
    "delimiter": ";",
    "date_order": "day-first",
    "times_in_days": False,
    "features": [NUMBER, DATE, TIME, CATEGORY],
}


@pytest.fixture
def table(tmp_path):
    return read_table(write_file(tmp_path, TRAIN_CSV), "y")


def test_stored_keys(table):
    assert json.loads(json.dumps(table.schema.to_json())) == STORED


def test_json_round_trip(table):
    assert TableSchema.from_json(STORED) == table.schema


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"column_names": "price"}, "column_names must be of type list"),
        ({"column_names": ["y", "y"]}, "column_names must be a list of distinct"),
        ({"target_column": "z"}, "target_column must be in column_names"),
        ({"has_header": 1}, "has_header must be of type bool"),
        ({"delimiter": "]"}, "delimiter must be one of"),
        ({"date_order": []}, "date_order must be one of"),
        ({"dates": None}, "unknown key 'dates'"),
        ({"features": []}, "features must be one or more distinct"),
        ({"features": [NUMBER, NUMBER]}, "features must be one or more distinct"),
        ({"features": [NUMBER | {"name": "y"}]}, "other than the target"),
        ({"features": [None]}, r"features\[0\] must be a mapping"),
        ({"features": [{}]}, "lacks the key 'type'"),
        ({"features": [NUMBER | {"type": "text"}]}, "type must be one of"),
        ({"features": [NUMBER | {"decimal_separator": "("}]}, "decimal_separator must be"),
        ({"features": [NUMBER | {"placeholder_hashes": ["x"]}]}, "must be a list of int"),
        ({"features": [DATE | {"timezone": "../x"}]}, "`timezone` must be"),
        ({"features": [CATEGORY | {"missing_code": 2}]}, "missing_code must be"),
        ({"features": [NUMBER | {"range": {"minimum": 1.0, "maximum": 0.0}}]}, "maximum must be"),
        ({"features": [DATE | {"century_end_year": 10**30}]}, "century_end_year must be"),
        ({"features": [CATEGORY | {"categories": [["a"]]}]}, "must be a list of str"),
    ],
)
def test_invalid_json_rejected(change, message):
    with pytest.raises(ValueError, match=message):
        TableSchema.from_json(STORED | change)
