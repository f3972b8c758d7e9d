from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from apm.datasets.metadata import ExcludedRows, Leak, LeakType
from apm.datasets.sources import FileSource
from apm.datasets.table import Table, make_metadata
from apm.utils.tasks import Task

FEATURES = pd.DataFrame(
    {
        "labels": [0.1 + 0.2, np.nan, -1e300],
        "size": pd.Categorical(["small", None, "big"], categories=["small", "unused", "big"]),
    }
)
LABELS = pd.Categorical(["NA", "01", "1"], categories=["1", "NA", "01"])
ROW_ARRAYS = {
    "is_test": np.array([False, False, True]),
    "groups": np.array([1, 0, 1]),
    "times": np.array([2.5, 1.0, 3.0]),
    "duplicate_group_ids": np.array([0, 1, 0]),
}
SOURCE = FileSource(name="é", file="a.csv", target="y", ignore=["id"], copies="together")
METADATA = replace(
    make_metadata(
        SOURCE,
        FEATURES,
        LABELS,
        file_hashes={"a.csv": "0" * 64},
        excluded_rows=[ExcludedRows("no label", 2)],
    ),
    leaks=[Leak(LeakType.TARGET_LEAK, "size"), Leak(LeakType.DUPLICATE_ROWS, row_count=1)],
)


@pytest.fixture
def reload(tmp_path):
    def save_and_load(**fields):
        path = tmp_path / "a {b} *.parquet"
        Table(FEATURES, LABELS, **fields).save(path)
        return Table.load(path)

    return save_and_load


@pytest.mark.parametrize("arrays", [{}, ROW_ARRAYS])
def test_features_and_labels_round_trip(reload, arrays):
    table = reload(**arrays)
    pd.testing.assert_frame_equal(table.features, FEATURES, check_exact=True)
    pd.testing.assert_extension_array_equal(table.labels, LABELS)


def test_numeric_targets_round_trip(tmp_path):
    targets = np.array([0.1 + 0.2, -1e300, 7.0])
    metadata = make_metadata(SOURCE, FEATURES, targets, file_hashes={})
    Table(FEATURES, targets, metadata=metadata).save(tmp_path / "table.parquet")
    table = Table.load(tmp_path / "table.parquet")
    np.testing.assert_array_equal(table.labels, targets, strict=True)
    assert table.task is table.metadata.task is Task.REGRESSION


def test_digest_includes_task():
    targets = [LABELS, LABELS.codes.astype(float), LABELS.codes + 0.5]
    assert len({Table(FEATURES, labels).compute_digest() for labels in targets}) == 3


def test_row_arrays_round_trip(reload):
    table = reload(**ROW_ARRAYS)
    for name, values in ROW_ARRAYS.items():
        np.testing.assert_array_equal(getattr(table, name), values, strict=True)


def test_absent_fields_stay_none(reload):
    table = reload()
    for name in [*ROW_ARRAYS, "metadata"]:
        assert getattr(table, name) is None


def test_metadata_round_trip(reload):
    metadata = reload(metadata=METADATA).metadata
    assert metadata == METADATA
    assert metadata.file_source.model_fields_set == SOURCE.model_fields_set


def test_about_lists_leaks():
    assert Table(FEATURES, LABELS, metadata=METADATA).about["leaks"] == [
        {"kind": "answer", "column": "size"},
        {"kind": "copies", "rows": 1},
    ]


def test_digest_is_stable():
    """Run keys include the digest, so a change would refit every stored run."""
    table = Table(FEATURES, LABELS, metadata=METADATA, **ROW_ARRAYS)
    assert (
        table.compute_digest() == "43d6e735c7d92d8652873a151ef5fd8a25c2ac9e3299e2fa772c23620296de92"
    )
