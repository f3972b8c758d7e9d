"""Sample tables and file writers for the tests of the readers."""

import datetime

import numpy as np
import pandas as pd

CLEAN_CSV = "größe,town,y\n1.5,Zürich,café\n-2.25,Orléans,thé\n,Zürich,thé\n1000,Orléans,café\n"
HEADER, BODY = CLEAN_CSV.split("\n", 1)
CLEAN_FRAME = pd.DataFrame(
    {
        "größe": [1.5, -2.25, np.nan, 1000],
        "town": pd.Categorical(["Zürich", "Orléans"] * 2),
        "y": ["café", "thé", "thé", "café"],
    }
)
_ROWS = np.arange(24)
MIXED_FRAME = pd.DataFrame(
    {
        "size": np.where(_ROWS % 5, _ROWS * 0.37, np.nan).round(2),
        "count": _ROWS % 7 - 2,
        "town": np.resize(["New York", 'Say "hi", Bo', "Zürich"], 24),
        "zip": np.resize(["01234", "99501"], 24),
        "flag": _ROWS % 3 == 0,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(_ROWS * 36, unit="h"),
        "at": [datetime.time(row, 30) for row in _ROWS],
        "y": np.repeat(["a", "b"], 12),
    }
)


def write_file(directory, content, name="my {data} [1].csv"):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def make_labelled_csv(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(y=np.resize(["a", "b"], len(frame))).to_csv(index=False)


def assert_is_clean(table):
    pd.testing.assert_frame_equal(table.features, CLEAN_FRAME.drop(columns="y"))
    assert list(table.labels) == list(CLEAN_FRAME["y"])


def get_types_and_roles(table):
    return {column["name"]: (column["type"], column["use"]) for column in table.about["columns"]}


def count_all_rows(table):
    return table.about["rows"] + sum(row["rows"] for row in table.about["left_out"])
