"""Files with and without a header."""

import numpy as np
import pandas as pd
import pytest

from apm.datasets.user_file import read_table
from tests.io.sample_files import MIXED_FRAME, count_all_rows, write_file


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "options",
    [{"target": t} for t in ("a", "8", "column 8", "last")] + [{"target": "8", "header": "none"}],
)
def test_file_without_header(tmp_path, name, options):
    save = MIXED_FRAME.to_csv if name == "a.csv" else MIXED_FRAME.to_excel
    save(tmp_path / name, index=False, header=False)
    table = read_table(tmp_path / name, **options)
    assert list(table.labels) == list(MIXED_FRAME["y"])
    assert list(table.features) == [f"column {number}" for number in range(1, 8)]


def test_numeric_header_detected(tmp_path):
    pd.DataFrame(np.arange(80).reshape(20, 4) % 7 % 4).to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv", "3").about["rows"] == 20


def test_header_option(tmp_path):
    path = write_file(tmp_path, "first,y\n\nx,y\n1.5,a\n2.5,b\n", "a.csv")
    table = read_table(path, "y", header=3)
    assert (list(table.features), count_all_rows(table)) == (["x"], 3)
