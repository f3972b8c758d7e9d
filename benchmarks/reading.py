"""`read_table` compared with pandas, which is given the format and validates nothing."""

import csv
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from apm.datasets.user_file import read_table
from benchmarks.data import generate_data
from benchmarks.timing import print_table, time_call

_READ_WITH_PYARROW = partial(pd.read_csv, engine="pyarrow")
# By file name: the row count, the feature count, the writer and pandas' reader.
FILES: dict[str, tuple[int, int, Any, Any]] = {
    "plain.csv": (1_000_000, 20, pd.DataFrame.to_csv, _READ_WITH_PYARROW),
    "quoted.csv": (
        1_000_000,
        20,
        partial(pd.DataFrame.to_csv, quoting=csv.QUOTE_ALL),
        _READ_WITH_PYARROW,
    ),
    "table.parquet": (1_000_000, 20, pd.DataFrame.to_parquet, pd.read_parquet),
    "wide.csv": (200, 3000, pd.DataFrame.to_csv, pd.read_csv),
    "book.xlsx": (10_000, 20, pd.DataFrame.to_excel, partial(pd.read_excel, engine="calamine")),
}


def run(_: object) -> None:
    header = ["File", "Rows x features", "apm, s", "pandas, s", "pandas / apm"]
    print_table("Reading a file", header, _measure_readers())


def _measure_readers() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as directory:
        for name, (row_count, feature_count, write, read) in FILES.items():
            X, y = generate_data(row_count, feature_count)
            table = pd.DataFrame(X.astype(float).round(4)).add_prefix("x")
            table["x0"] = np.where(X[:, 0] > 0, "high", "low")
            path = Path(directory, name)
            write(table.assign(label=y), path, index=False)
            apm_seconds = time_call(partial(read_table, path, "label"), min_call_count=2)
            pandas_seconds = time_call(partial(read, path), min_call_count=2)
            shape = f"{row_count:,} x {feature_count:,}"
            yield [name, shape, apm_seconds, pandas_seconds, pandas_seconds / apm_seconds]
