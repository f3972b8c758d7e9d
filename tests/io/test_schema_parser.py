"""A training file's schema decides how new rows are read."""

import numpy as np
import pandas as pd
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from apm.io.options import ParseOptions
from apm.io.raw_table import RawTable
from apm.io.schema_parser import SchemaParser
from tests.io.sample_files import make_labelled_csv, write_file

WEIGHTS = [f"{value:.3f}" for value in np.linspace(9.9, 1.1, 30)]
BIRTHS = [f"14/03/{year}" for year in range(1925, 2000, 5)]
LOCAL_TIMES = ["2024-05-01 09:00", "2024-05-01 15:00"]
ZONED_TIMES = [f"{time}-06:00" for time in LOCAL_TIMES]


@pytest.fixture
def parse_cells(tmp_path):
    def parse(training_cells, new_cells, name="x", *, keep_unseen=True, **options):
        path = write_file(tmp_path, make_labelled_csv(**{name: training_cells}))
        schema = read_table(path, "y", keep=[name]).schema
        parser = SchemaParser(
            schema, "X", ParseOptions(**options), keep_unseen=keep_unseen, allow_out_of_range=False
        )
        features = parser.parse_features(RawTable.from_frame(pd.DataFrame({name: new_cells})))
        parser.check_columns()
        return features[name].tolist()

    return parse


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "expected"),
    [
        (["7%", "90%"], [0.455, "45.5%"], [0.455, 0.455]),
        ([0.07, 0.9], ["50%"], [0.5]),
        (["90 min", "142 min"], [100, "120min"], [100, 120]),
        (WEIGHTS, ["1,5", "3,491"], [1.5, 3.491]),
        ([1, 0], [True, False], [1, 0]),
        ([1, 0], ["yes", "False"], [1, 0]),
        (BIRTHS, ["14/03/31"], [pd.Timestamp("1931-03-14")]),
        (BIRTHS, ["01/02/2030"], [pd.Timestamp("2030-02-01")]),
        (
            LOCAL_TIMES,
            ["05/13/2024", "05/02/2024"],
            list(pd.to_datetime(["2024-05-13", "2024-05-02"])),
        ),
        (["45:10", "59:30"], ["1:02:10"], [pd.Timedelta(3730, "s")]),
        (["attached", "NA"], [None, "ATTACHED", "n/a"], ["NA", "attached", "NA"]),
        (["01234", "99501"], [1234, 99501.0], ["01234", "99501"]),
    ],
)
def test_new_cells(parse_cells, training_cells, new_cells, expected):
    assert parse_cells(training_cells, new_cells) == expected


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "message"),
    [
        (WEIGHTS, ["3,491"], "outside the training range, 1.1 to 9.9"),
        (WEIGHTS, np.linspace(0.01, 0.09, 9), "outside the training range"),
        (WEIGHTS, np.linspace(12, 20, 9), "--allow-out-of-range"),
        (WEIGHTS, ["low"], "'low', but the model expects a number"),
        (["90 min", "142 min"], ["2 h"], "expects a number in 'min'"),
        (BIRTHS, [f"14/03/18{year}" for year in range(10, 20)], "1925-03-14 to 1995-03-14"),
        (BIRTHS, ["03/14/1950"], "another order of day and month.*--dates"),
        (LOCAL_TIMES, ["05/02/2024"], "unknown order of day and month.*--dates"),
        (ZONED_TIMES, LOCAL_TIMES, "--timezone"),
        (LOCAL_TIMES, ZONED_TIMES, "--timezone"),
    ],
)
def test_changed_column_rejected(parse_cells, training_cells, new_cells, message):
    with pytest.raises(UserError, match=f"'x'.*{message}"):
        parse_cells(training_cells, new_cells)


@pytest.mark.parametrize(
    ("name", "training_cells"), [("week", [7, 3, 30, 1]), ("counter", [1, 3, 7, 30])]
)
def test_time_moves_forward(parse_cells, name, training_cells):
    assert parse_cells(training_cells, range(40, 60), name) == list(range(40, 60))


def test_single_outlier_accepted(parse_cells):
    assert parse_cells(WEIGHTS, [15]) == [15]


@pytest.mark.parametrize(
    ("training_cells", "new_cells"), [(ZONED_TIMES, LOCAL_TIMES), (LOCAL_TIMES, ZONED_TIMES)]
)
def test_timezone_option(parse_cells, training_cells, new_cells):
    expected = parse_cells(training_cells, training_cells)
    assert parse_cells(training_cells, new_cells, timezone="America/Denver") == expected


def test_unseen_category(parse_cells):
    assert parse_cells(["Bern", "Oslo"], ["Rome"]) == ["Rome"]
    assert pd.isna(parse_cells(["Bern", "Oslo"], ["Rome"], keep_unseen=False)).all()
