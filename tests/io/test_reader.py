"""All formats give the same table, and are subject to the size limits."""

import datetime
import uuid
from compression import zstd

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from apm.io import limits
from tests.io.sample_files import (
    CLEAN_CSV,
    CLEAN_FRAME,
    MIXED_FRAME,
    assert_is_clean,
    count_all_rows,
    write_file,
)

WRITERS = {
    "a.tsv.gz": lambda path: MIXED_FRAME.to_csv(path, sep="\t", index=False),
    "a.csv.bz2": lambda path: MIXED_FRAME.to_csv(path, sep=";", decimal=",", index=False),
    "a.csv.xz": lambda path: MIXED_FRAME.to_csv(path),
    "a.csv.zip": lambda path: MIXED_FRAME.to_csv(path, index=False),
    "r.csv": lambda path: MIXED_FRAME.to_csv(path, index_label=False),
    "r.txt": lambda path: MIXED_FRAME.to_csv(path, sep=" ", na_rep="NA", index_label=False),
    "a.xlsx": lambda path: MIXED_FRAME.to_excel(path, index=False),
    "a.csv.zst": lambda path: path.write_bytes(zstd.compress(MIXED_FRAME.to_csv().encode())),
    "a.feather": MIXED_FRAME.to_feather,
    "a.jsonl": lambda path: MIXED_FRAME.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.json": lambda path: MIXED_FRAME.to_json(path, orient="records", date_format="iso"),
    "a.parquet": MIXED_FRAME.to_parquet,
    "directory": lambda path: MIXED_FRAME.to_parquet(path, partition_cols=["y"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_give_same_table(tmp_path, name):
    MIXED_FRAME.to_csv(tmp_path / "clean.csv", index=False)
    WRITERS[name](tmp_path / name)
    clean, table = (read_table(tmp_path / file, "y") for file in ("clean.csv", name))
    assert list(clean.features) == list(MIXED_FRAME)[:-1]
    pd.testing.assert_frame_equal(table.features, clean.features)
    assert list(table.labels) == list(MIXED_FRAME["y"])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_labels_and_names_stay_text(tmp_path, name):
    labels = ["NA", "None", "01", "1", "<script>", "50%_a", "$x^$"]
    frame = pd.DataFrame({"<b>{x}": range(7), "$x^$": labels})
    save = {"a.csv": frame.to_csv, "a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}[name]
    save(tmp_path / name, index=False)
    table = read_table(tmp_path / name, "$x^$")
    assert list(table.labels) == labels
    assert list(table.features) == ["<b>{x}"]


@pytest.mark.parametrize(
    "name",
    ["a.xlsx", "a.xls", "a.parquet", "a.arff", "a.feather", "a.jsonl", "a.dta", "a.sas7bdat"],
)
@pytest.mark.filterwarnings("ignore:overflow")  # in pandas' Stata reader
def test_wrong_suffix_rejected(tmp_path, name):
    with pytest.raises(UserError, match=name):
        read_table(write_file(tmp_path, CLEAN_CSV, name), "y")


def test_unsupported_format_named(tmp_path):
    with pytest.raises(UserError, match=r"does not read \(SPSS\)"):
        read_table(write_file(tmp_path, bytes(100), "a.sav"), "y")


def test_stata_file(tmp_path):
    CLEAN_FRAME.to_stata(tmp_path / "a.dta", write_index=False, version=118)
    assert_is_clean(read_table(tmp_path / "a.dta", "y"))


def test_int96_distant_date(tmp_path):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(2021, 1, 1)]
    table = pa.table({"end": dates, "y": ["a", "b"]})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, tmp_path / "a.parquet", **options)
    assert read_table(tmp_path / "a.parquet", "y").features["end"].tolist() == dates


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_duration_unit(tmp_path, unit):
    waits = np.array([90, 7200], "m8[s]")
    pq.write_table(
        pa.table({"wait": waits.astype(f"m8[{unit}]"), "y": ["a", "b"]}), tmp_path / "a.parquet"
    )
    np.testing.assert_array_equal(read_table(tmp_path / "a.parquet", "y").features["wait"], waits)


def test_uuid_is_identifier(tmp_path):
    keys = pa.array([uuid.UUID(int=2**128 - 1 - row).bytes for row in range(24)], pa.uuid())
    pq.write_table(pa.table(MIXED_FRAME).append_column("key", keys), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", "y").about["columns"][-1]["type"] == "identifier"


def test_nested_column_needs_ignore(tmp_path):
    CLEAN_FRAME.assign(tags=[[1], [2], [], [3, 4]]).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(UserError, match="'tags' contains lists"):
        read_table(tmp_path / "a.parquet", "y")
    assert_is_clean(read_table(tmp_path / "a.parquet", "y", ignore=["tags"]))


@pytest.mark.parametrize("first_columns", [{}, {"z": None}], ids=["absent", "null"])
def test_directory_unifies_schemas(tmp_path, first_columns):
    CLEAN_FRAME.assign(**first_columns).to_parquet(tmp_path / "0.parquet")
    CLEAN_FRAME.assign(z="p").to_parquet(tmp_path / "1.parquet")
    assert read_table(tmp_path, "y").features["z"].isna().tolist() == [True] * 4 + [False] * 4


def test_parquet_index_ignored(tmp_path):
    CLEAN_FRAME.set_axis([7, 3, 9, 1]).to_parquet(tmp_path / "a.parquet")
    assert_is_clean(read_table(tmp_path / "a.parquet", "y"))


def test_parquet_column_types(tmp_path):
    frame = {
        "size": pd.Categorical(["big", "small", None], categories=["small", "big"]),
        "when": pd.to_datetime(["1970-01-02 12:00", None, "1970-01-01 00:00"], utc=True),
        "flag": [True, False, None],
        "count": pd.array([1, None, 3], dtype="Int64"),
        "y": [1.0, 2.0, 1.0],
    }
    pd.DataFrame(frame).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", "y")
    assert list(table.features["size"].cat.codes) == [1, 0, -1]
    assert list(table.features["flag"].cat.codes) == [1, 0, -1]
    assert table.features["when"].equals(pd.Series(frame["when"]))
    np.testing.assert_array_equal(table.features["count"], [1, np.nan, 3])
    assert list(table.labels) == ["1", "2", "1"]


def test_empty_parquet_row_counted(tmp_path):
    pd.DataFrame({"x": [1.5, None, 2.5], "y": ["a", None, "b"]}).to_parquet(tmp_path / "a.parquet")
    assert count_all_rows(read_table(tmp_path / "a.parquet", "y")) == 3


def test_cell_limit(tmp_path, monkeypatch):
    CLEAN_FRAME.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 11)
    for path in (write_file(tmp_path, CLEAN_CSV), tmp_path / "a.parquet"):
        with pytest.raises(UserError, match="12 cells; the limit is 11"):
            read_table(path, "y")


def test_unpacked_size_limit(tmp_path, monkeypatch):
    CLEAN_FRAME.to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES", (tmp_path / "a.xlsx").stat().st_size)
    with pytest.raises(UserError, match="bytes when unpacked; the limit"):
        read_table(tmp_path / "a.xlsx", "y")


def test_file_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    with pytest.raises(UserError, match="bytes; the limit"):
        read_table(write_file(tmp_path, CLEAN_CSV * 1000), "y")
