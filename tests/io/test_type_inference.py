"""Column types, and the notations of numbers and dates."""

import numpy as np
import pandas as pd
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from tests.io.sample_files import get_types_and_roles, make_labelled_csv, write_file


def read_column(directory, texts, **options):
    return read_table(write_file(directory, make_labelled_csv(x=texts)), "y", **options).features[
        "x"
    ]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "?", "NA", "", "n/a", "2"], [1, np.nan, np.nan, np.nan, np.nan, 2]),
        (["$1,234.50", "(3)", "4-", "\u22125", "-$2", "1e3"], [1234.5, -3, -4, -5, -2, 1000]),
        (["1.234,5 €", "1 234", "2.000"], [1234.5, 1234, 2000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.306.419", "65.924", "12"], [1306419, 65924, 12]),
        (["7%", "50 %", "0"], [0.07, 0.5, 0]),
        (["142 min", "1 min", "90mins"], [142, 1, 90]),
        (["₹142", "₹1,00,000"], [142, 100_000]),
        (["<4", *map(str, range(5, 17)), ">= 100"], [4, *range(5, 17), 100]),
    ],
)
def test_numbers(tmp_path, texts, values):
    np.testing.assert_array_equal(
        read_column(tmp_path, texts), np.array(values, float), strict=True
    )


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1970-01-02", "1970-01-01T13:00:00", ""], ["1970-01-02", "1970-01-01T13", "NaT"]),
        (
            ["2020-09-11 09:18:26 UTC", "2020-09-11 09:00-06:30"],
            ["2020-09-11T09:18:26", "2020-09-11T15:30"],
        ),
        (["13/01/1970", "01/02/1970"], ["1970-01-13", "1970-02-01"]),
        (["1/13/1970 6:00 AM", "1/2/1970 12:00 PM"], ["1970-01-13T06", "1970-01-02T12"]),
        (["01.02.1970", "02.01.1970 18:30"], ["1970-02-01", "1970-01-02T18:30"]),
        (["25/03/40", "25/03/70", "25/03/99"], ["1940-03-25", "1970-03-25", "1999-03-25"]),
        (["25/03/99", "25/03/01"], ["1999-03-25", "2001-03-25"]),
        (["Feb 1, 1970", "Monday, March 2nd, 1970"], ["1970-02-01", "1970-03-02"]),
        (["Dec-2011", "31Jan2020", "2020/1/5"], ["2011-12-01", "2020-01-31", "2020-01-05"]),
        (["Fri Jan 31 10:00:00 2020", "2020-02"], ["2020-01-31T10", "2020-02-01"]),
        (["1970-01-02", "9999-12-31"], ["1970-01-02", "9999-12-31"]),
    ],
)
def test_dates(tmp_path, texts, values):
    column = read_column(tmp_path, texts)
    assert column.dtype.kind == "M"
    np.testing.assert_array_equal(np.asarray(column, "M8[us]"), np.array(values, "M8[us]"))


@pytest.mark.parametrize(
    ("texts", "types", "seconds"),
    [
        (["06:00", "18:00:00", "12:00 AM", "12:00 pm"], {}, [21_600, 64_800, 0, 43_200]),
        (["59:30", "1:02:10"], {}, [3570, 3730]),
        (["1:02.5", "0:59.25"], {}, [62.5, 59.25]),
        (["2 days 00:00:01", "-1 days +23:00:00"], {}, [172_801, -3600]),
        (["3:45", "1:02:10"], {"x": "duration"}, [225, 3730]),
        (["3:45", "1:02:10"], {"x": "time"}, [13_500, 3730]),
    ],
)
def test_times_and_durations(tmp_path, texts, types, seconds):
    assert read_column(tmp_path, texts, types=types).dt.total_seconds().tolist() == seconds


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["3:45", "1:02:10"], "'3:45' in the column 'x' is ambiguous.*--type"),
        ([*(f"{n} kg" for n in range(20)), "300 g"], "'300 g' in the column 'x'.*unit 'kg'"),
        (["7%", "12"], "'12' in the column 'x' is ambiguous"),
        (["2024-01-01 10:00", "2024-01-01 10:00+01:00"], "'x' has times both.*--timezone"),
    ],
)
def test_ambiguous_column_rejected(tmp_path, texts, message):
    with pytest.raises(UserError, match=message):
        read_column(tmp_path, texts)


def test_timezone_gives_local_times(tmp_path):
    texts = ["2024-07-01 10:00", "2024-07-01 10:00Z", "2024-01-01 10:00Z"]
    assert read_column(tmp_path, texts, timezone="Europe/Oslo").dt.hour.tolist() == [10, 12, 11]


@pytest.mark.parametrize(("other", "value"), [("0.5", 1234), ("0,5", 1.234)])
def test_separator_inferred_from_other_columns(tmp_path, other, value):
    table = read_table(
        write_file(tmp_path, make_labelled_csv(x=["1,234"] * 2, other=[other] * 2)), "y"
    )
    assert list(table.features["x"]) == [value] * 2


@pytest.mark.parametrize(
    ("texts", "option", "value"),
    [
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {"decimal": ","}, 1.234),
        ("1.234", {"decimal": ","}, 1234),
        ("01/02/1970", {"dates": "day-first"}, pd.Timestamp("1970-02-01")),
        ("01/02/1970", {"dates": "month-first"}, pd.Timestamp("1970-01-02")),
        ("1 Feb 1970", {"dates": "month-first"}, pd.Timestamp("1970-02-01")),
    ],
)
def test_locale_options_resolve_ambiguity(tmp_path, texts, option, value):
    table = read_table(write_file(tmp_path, make_labelled_csv(x=[texts] * 2)), "y", **option)
    assert list(table.features["x"]) == [value] * 2


def test_keep_overrides_identifier_detection(tmp_path):
    content = make_labelled_csv(year=range(1980, 2020), code=[f"X{row:02}" for row in range(40)])
    table = read_table(write_file(tmp_path, content), "y", keep=["year", "code"])
    assert list(table.features["year"]) == list(range(1980, 2020))
    assert list(table.features["code"].cat.codes) == list(range(40))


def test_reported_types_and_roles(tmp_path):
    rows = np.arange(40)
    content = make_labelled_csv(
        number=rows[::-1] + 100,
        customerId=rows**2,
        code=[f"X{row}" for row in rows],
        remark=[f"seen on visit {row}" for row in rows],
        blank=[""] * 40,
        income=rows**2,
        store_id=rows % 3,
        dirty=["about 3", "inf", *rows[2:] / 2],
        doors=["5 or more", *rows[1:] % 3],
        secret=rows % 2,
    )
    table = read_table(write_file(tmp_path, content), "y", ignore=["secret"])
    assert get_types_and_roles(table) == {
        "number": ("identifier", "not learnt from"),
        "customerId": ("identifier", "not learnt from"),
        "code": ("identifier", "not learnt from"),
        "remark": ("free text", "feature"),
        "blank": ("empty", "not learnt from"),
        "income": ("number", "feature"),
        "store_id": ("number", "feature"),
        "dirty": ("number (2 taken as missing)", "feature"),
        "doors": ("category", "feature"),
        "secret": ("not read", "ignored"),
        "y": ("category", "target"),
    }
    assert list(table.features) == ["remark", "income", "store_id", "dirty", "doors"]


@pytest.mark.parametrize("placeholder", ["unknown", "#DIV/0!", "inf", "\\N"])
@pytest.mark.parametrize("row_count", [60, 3000])
@pytest.mark.parametrize("period", [2, 7])
def test_placeholders_become_missing(tmp_path, placeholder, row_count, period):
    numbers = np.where(np.arange(row_count) % period, np.arange(row_count) / 4, np.nan)
    table = read_table(
        write_file(
            tmp_path, make_labelled_csv(x=pd.Series(numbers, dtype=object).fillna(placeholder))
        ),
        "y",
    )
    np.testing.assert_array_equal(table.features["x"], numbers)


def test_numeric_categories_sorted_by_value(tmp_path):
    table = read_table(write_file(tmp_path, make_labelled_csv(x=["10", "9", "many", "2"])), "y")
    assert list(table.features["x"].cat.categories) == ["2", "9", "10", "many"]


def test_types_option(tmp_path):
    content = make_labelled_csv(
        zip=["01234", "99501"] * 2,
        padded=["007", "010"] * 2,
        plan=[3, 1] * 2,
        day=[19700102, 19700201] * 2,
        sparse=["a", "b", "c", "4"],
    )
    types = {"padded": "number", "PLAN": "category", "day": "date", "sparse": "number"}
    features = read_table(write_file(tmp_path, content), "y", types=types).features
    assert features[:2].drop(columns="sparse").to_dict("list") == {
        "zip": ["01234", "99501"],
        "padded": [7, 10],
        "plan": ["3", "1"],
        "day": list(pd.to_datetime(["1970-01-02", "1970-02-01"])),
    }
    np.testing.assert_array_equal(features["sparse"], [np.nan] * 3 + [4])


def test_boolean_words_are_not_numbers(tmp_path):
    assert read_column(tmp_path, ["yes", "no", "1"]).tolist() == ["yes", "no", "1"]


def test_few_bounds_stay_categories(tmp_path):
    column = read_column(tmp_path, ["10+ years", "< 1 year", "1 year", "2 years"])
    assert list(column.cat.categories) == ["< 1 year", "1 year", "2 years", "10+ years"]
