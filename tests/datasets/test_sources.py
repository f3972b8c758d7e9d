"""Validation and reading of the sources in config/datasets.yaml."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from pydantic import TypeAdapter
from sklearn.datasets import load_diabetes

from apm.config.model import Name, validate_config
from apm.datasets.sources import AnySource, DownloadOptions
from apm.errors import UserError

ROOT = Path(__file__).parents[2]
MIRROR = ROOT.parent / "shared" / "uci"
ENTRIES = yaml.safe_load((ROOT / "config/datasets.yaml").read_text())["datasets"]
SOURCES_ADAPTER = TypeAdapter(dict[Name, AnySource])

# The counts of features, categorical features and missing values.
UCI_COUNTS = {
    "cancer": (9, 0, 16),
    "sonar": (60, 0, 0),
    "vowel": (10, 0, 0),
    "diabetes": (8, 0, 0),
    "ecoli": (7, 0, 0),
    "german": (20, 13, 0),
    "glass": (9, 0, 0),
    "ionosphere": (34, 0, 0),
    "letter-recognition": (16, 0, 0),
    "satimage": (36, 0, 0),
    "image": (19, 0, 0),
    "vehicle": (18, 0, 0),
    "voting-records": (16, 16, 392),
    "car": (6, 6, 0),
    "poker": (10, 5, 0),
    "cylinder-bands": (39, 17, 999),
    "yeast": (8, 0, 0),
    "magic": (10, 0, 0),
    "king-rook-vs-king": (6, 3, 0),
    "connect-4": (42, 42, 0),
    "splice-junction-gene": (60, 60, 0),
}


def read_source(name, entry, cache_directory, mirror=None):
    source = SOURCES_ADAPTER.validate_python({name: entry})[name].with_name(name)
    return source.read(DownloadOptions(cache_directory, mirror and str(mirror)))


@pytest.mark.skipif(not MIRROR.is_dir(), reason="no mirror of the UCI files beside the checkout")
@pytest.mark.parametrize(("name", "counts"), UCI_COUNTS.items())
def test_uci_data_sets(name, counts, tmp_path):
    overrides = yaml.safe_load((MIRROR / "mirror.yaml").read_text())["datasets"]
    entry = ENTRIES[name] | overrides.get(name, {})
    table = read_source(name, entry, tmp_path, MIRROR)
    features = table.features
    categorical = features.select_dtypes("category").shape[1]
    assert (features.shape[1], categorical, features.isna().sum().sum()) == counts
    assert (table.is_test is not None) == (name in ("satimage", "poker"))
    assert all(isinstance(label, str) for label in table.labels.categories)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("iris", (150, 4, 3)),
        ("wine", (178, 13, 3)),
        ("wdbc", (569, 30, 2)),
        ("digits", (1797, 64, 10)),
    ],
)
def test_sklearn_data_sets(name, counts, tmp_path):
    about = read_source(name, ENTRIES[name], tmp_path).about
    assert (about["rows"], about["features"], about["classes"]) == counts
    assert json.loads(json.dumps(about))["credit"] == ENTRIES[name]["credit"]


def test_sklearn_regression_data_set(tmp_path):
    table = read_source("diabetes", {"sklearn": "load_diabetes"}, tmp_path)
    np.testing.assert_array_equal(table.labels, load_diabetes().target, strict=True)
    assert table.about["task"] == "regression"


@pytest.fixture
def read_toy(tmp_path):
    def write_file(name, content, rows):
        (tmp_path / name).write_bytes(content)
        return {"path": name, "rows": rows, "sha256": hashlib.sha256(content).hexdigest()}

    entry = {
        "train": [write_file("train", b"title\n7,1.5,LOW,yes, ac\n8,?,\nhigh,no, gc\n\n", 2)],
        "test": [write_file("test", b"title\r\n9,10,low,no, at\r\n", 1)],
        "separator": "comma",
        "skip_lines": 1,
        "fold_case": True,
        "spell_out_last": True,
        "columns": 6,
        "label": 3,
        "classes": 2,
        "drop": [0],
        "categorical": [{"columns": [2], "order": ["low", "mid", "high"]}],
    }

    def read(rows=2, **changes):
        entry["train"][0]["rows"] = rows
        return read_source("toy", entry | changes, tmp_path / "cache", tmp_path)

    return read


def test_uci_layout_options(read_toy):
    table = read_toy()
    assert list(table.features) == ["column 1", "column 2", "column 4", "column 5"]
    np.testing.assert_array_equal(table.features["column 1"], [1.5, np.nan, 10])
    assert list(table.features["column 2"].cat.codes) == [0, 2, 0]
    assert list(table.features["column 5"]) == ["c", "c", "t"]
    assert list(table.labels) == ["yes", "no", "no"]
    assert list(table.is_test) == [False, False, True]


def test_empty_drop_keeps_column(read_toy):
    assert list(read_toy(drop=[]).features["column 0"]) == [7, 8, 9]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": 3}, "3 rows in train, but has 2"),
        ({"columns": 7}, "7 columns in train, but has 6"),
        ({"classes": 3}, "3 classes, but has 2"),
        ({"label": 1}, "0 missing labels, but has 1"),
        ({"drop": [6]}, "no column 6"),
        ({"categorical": [{"columns": [2], "order": ["low"]}]}, "contains 'high'"),
    ],
)
def test_mismatched_file_rejected(read_toy, change, message):
    with pytest.raises(UserError, match=message):
        read_toy(**change)


def test_default_sources_are_valid():
    SOURCES_ADAPTER.validate_python(ENTRIES | {"churn": {"file": "a.csv", "target": "y"}})


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"a": ENTRIES["car"] | {"dorp": [0]}}, "'dorp'"),
        ({"a": ENTRIES["iris"] | {"notes": "x"}}, "'notes'"),
        ({"a": {"file": "a.csv", "target": "y", "ingore": []}}, "'ingore'"),
        ({"a": {"flie": "a.csv", "target": "y"}}, "'flie'"),
        ({"a": {"file": "a.csv", "target": "y", "split": "grouped"}}, "`group`"),
        ({"a": {"file": "a.csv", "target": "y", "split": "sorted"}}, "'sorted'"),
        ({"a": ENTRIES["car"] | {"test": [ENTRIES["car"]["train"][0] | {"path": "../x"}]}}, "../x"),
        ({"a/b": ENTRIES["iris"]}, "'a/b'"),
    ],
)
def test_validation_error_names_cause(entries, expected):
    with pytest.raises(UserError) as error:
        validate_config(SOURCES_ADAPTER.validate_python, entries)
    assert expected in str(error.value)
    assert len(str(error.value)) < 120
