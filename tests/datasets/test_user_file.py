"""Excluded rows, test files, split columns and errors in a user's file."""

import json

import numpy as np
import pandas as pd
import pytest

from apm.datasets.sources import DownloadOptions, FileSource
from apm.datasets.user_file import read_table
from apm.errors import UserError
from tests.io.sample_files import (
    BODY,
    CLEAN_CSV,
    CLEAN_FRAME,
    HEADER,
    assert_is_clean,
    get_types_and_roles,
    make_labelled_csv,
    write_file,
)


def test_excluded_rows_counted(tmp_path):
    table = read_table(
        write_file(tmp_path, f"{HEADER}\n3,Bern,\n4,Bern,?\n{CLEAN_CSV}999,,Total\n"), "y"
    )
    assert_is_clean(table)
    assert {row["reason"]: row["rows"] for row in table.about["left_out"]} == {
        "no label": 2,
        "repeats the header": 1,
        "a total": 1,
    }


SURVEY_ROWS = [f"{20 + row},{['car', 'bus'][row % 2]},{int(row % 3 == 0)}" for row in range(40)]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["How old?,Response,Response", *SURVEY_ROWS], "a further header"),
        ([*SURVEY_ROWS, "Total,,1"], "a total"),
        ([*SURVEY_ROWS, "1580,Summe,14"], "a total"),
        ([*SURVEY_ROWS[:9], "\ufeffAGE,Mode,Y", *SURVEY_ROWS[9:]], "repeats the header"),
    ],
)
def test_non_data_row_excluded(tmp_path, lines, reason):
    table = read_table(write_file(tmp_path, "\n".join(["age,mode,y", *lines])), "y", keep=["age"])
    assert table.about["left_out"] == [{"reason": reason, "rows": 1}]
    assert table.features["age"].tolist() == list(range(20, 60))


def test_single_row_class_reported(tmp_path):
    table = read_table(
        write_file(tmp_path, "\n".join(["age,mode,y", *SURVEY_ROWS, "7,car,l"])), "y"
    )
    assert table.about["left_out"] == []
    assert "only one row: 1, such as 'l'" in table.about["notes"][0]


def test_boolean_spellings_merged(tmp_path):
    path = write_file(tmp_path, "x,y\n1.5,True\n2,True\n3,False\n4,False\n5,1\n6,no\n")
    assert list(read_table(path, "y").labels) == ["True", "True", "False", "False", "True", "False"]


@pytest.mark.parametrize(("keep", "features"), [([], ["x"]), (["w"], ["x", "w"])])
def test_weight_column(tmp_path, keep, features):
    path = write_file(tmp_path, make_labelled_csv(x=[1.5] * 4, w=["2", "0", "", "0.5"]))
    table = read_table(path, "y", weight="w", keep=keep)
    assert (list(table.features), list(table.weights)) == (features, [2, 0.5])
    assert [row["reason"] for row in table.about["left_out"]] == ["no weight", "zero weight"]


def test_test_file_matches_variants(tmp_path):
    train = write_file(tmp_path, make_labelled_csv(member=[True, False]))
    test = write_file(tmp_path, make_labelled_csv(MEMBER=[0, 1]), "test.csv")
    assert read_table(train, "y", test_file=test).features["member"].tolist()[2:] == [
        "False",
        "True",
    ]


def test_test_file_uses_training_formats(tmp_path):
    test = write_file(tmp_path, "y;town;extra;größe\nthé;Bern;1;7\nnew;Zürich;1;NA\n", "test.csv")
    table = read_table(write_file(tmp_path, CLEAN_CSV), "y", test_file=test)
    pd.testing.assert_frame_equal(
        table.features[:4], CLEAN_FRAME.drop(columns="y"), check_categorical=False
    )
    assert list(table.is_test) == [False] * 4 + [True] * 2
    assert list(table.features["town"].cat.codes) == [*CLEAN_FRAME["town"].cat.codes, 2, 1]
    np.testing.assert_array_equal(table.features["größe"][4:], [7, np.nan])
    assert list(table.labels[4:]) == ["thé", "new"]
    assert "1 taken as unseen" in get_types_and_roles(table)["town"][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("größe,y\n1,thé\n", "lacks the feature column 'town'"),
        (f"{HEADER}\n1,Bern,0\n", "shares no class"),
        (f"{HEADER}\nbig,Bern,thé\nsmall,Bern,thé\n", "'big', but the model expects a number"),
        (f"{HEADER}\n1e6,Bern,thé\n", "'größe'.*outside the training range"),
    ],
)
def test_mismatched_test_file_rejected(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_table(
            write_file(tmp_path, CLEAN_CSV),
            "y",
            test_file=write_file(tmp_path, content, "test.csv"),
        )


@pytest.fixture
def raw_source(tmp_path):
    days = ["1970-01-03", "1970-01-01", "1970-01-02", "", "1970-01-02"]
    content = make_labelled_csv(x=range(5), who=["p", "q", "p", "q", ""], when=days)
    path = write_file(tmp_path, content)
    return {"file": str(path), "target": "y", "group": "who", "time": "when", "split": "time"}


@pytest.fixture
def source_table(raw_source, tmp_path):
    return FileSource(**raw_source).with_name("visits").read(DownloadOptions(tmp_path))


def test_group_and_time_columns(source_table):
    assert list(source_table.features) == ["x"]
    assert list(source_table.groups) == [0, 1, 0]
    assert list(source_table.times) == [2, 0, 1]


def test_about_records_source(source_table, raw_source):
    about = json.loads(json.dumps(source_table.about))
    assert (about["name"], about["source"], about["rows"]) == ("visits", raw_source, 3)
    assert [row["reason"] for row in about["left_out"]] == ["no group", "no time"]


def test_source_without_target_rejected(tmp_path):
    with pytest.raises(UserError, match="needs a `target`"):
        FileSource(file="a.csv").read(DownloadOptions(tmp_path))


@pytest.mark.parametrize("ignore", ["town", ("town",), pd.Index(["town"]), np.array(["town"])])
def test_ignore_accepts_any_sequence(tmp_path, ignore):
    table = read_table(write_file(tmp_path, CLEAN_CSV), "y", ignore=ignore)
    assert list(table.features) == ["größe"]


INVALID_INPUTS = [
    (CLEAN_CSV, {"target": "Twon"}, "no column 'Twon'. The nearest is 'town'"),
    (CLEAN_CSV, {"ignore": ["größ"]}, "The nearest is 'größe'"),
    (CLEAN_CSV, {"keep": ["twon"]}, "no column 'twon'"),
    (CLEAN_CSV, {"keep": ["town"], "ignore": ["town"]}, "cannot be in `keep` and also be ignored"),
    (CLEAN_CSV, {"ignore": ["y"]}, "cannot also be ignored"),
    (CLEAN_CSV, {"ignore": ["größe", "town"]}, "no feature column"),
    (CLEAN_CSV, {"time": "town"}, "time column 'town' .* has 'Zürich'"),
    (CLEAN_CSV, {"test_file": "absent.csv"}, "Cannot read absent.csv"),
    ("x,y\n1,a\n2,a\n", {}, "one class, 'a'"),
    ("x,id\n" + "".join(f"1,{row * 7}\n" for row in range(30)), {"target": "id"}, "named like"),
    (make_labelled_csv(x=["01/02/2024", "03/04/2024"]), {}, "'01/02/2024' .* ambiguous"),
    ("x;y\n1,234;a\n5;b\n", {}, "'1,234' .* ambiguous"),
    (CLEAN_CSV, {"types": {"town": "number"}}, "'town' contains no number"),
    (
        CLEAN_CSV,
        {"types": {"town": "words"}},
        "types.town: should be 'number', 'date', .* or 'text'; got 'words'",
    ),
    (CLEAN_CSV, {"encoding": "latin-0"}, "no encoding 'latin-0'"),
    (CLEAN_CSV, {"encoding": "ascii"}, "can't decode byte"),
    (CLEAN_CSV, {"header": 9}, "Row 9 of .* cannot be its header"),
    ("1,p,a\n2,p,b\n3,q,a\n", {}, "no header, so name the target as one of 'column 1'"),
    (make_labelled_csv(x=[f"25/03/{year:02}" for year in range(100)]), {}, "two-digit years"),
    ("x,y,y\n1,2,a\n", {}, "more than one column named 'y'"),
    (CLEAN_CSV, {"weight": "größe"}, "weight column 'größe' .* has '-2.25'"),
    (CLEAN_CSV, {"timezone": "Mars"}, "`timezone` must be a name"),
    (CLEAN_CSV + "1,2,3,4\n", {}, "the row '1,2,3,4' on line 6 has 4"),
    (f'{HEADER}\n1,Bern,"open\n{BODY}', {}, "never closed"),
    (f'{HEADER}\n1,"open,a\n{BODY}', {}, "the row '1,\"open"),
    (CLEAN_CSV, {"header": "first"}, "`header` must be a row number"),
    (CLEAN_CSV, {"dates": "iso"}, "^read_table: dates: should be 'day-first'"),
    (CLEAN_CSV, {"split": "grouped"}, "^read_table: `split: grouped` needs"),
    (HEADER, {}, "no row with a value for y"),
    ("", {}, "is empty"),
    (bytes(range(256)), {}, "is not text"),
]


@pytest.mark.parametrize(
    ("content", "options", "message"), INVALID_INPUTS, ids=[case[2] for case in INVALID_INPUTS]
)
def test_one_line_errors(tmp_path, content, options, message):
    with pytest.raises(UserError, match=message) as error:
        read_table(write_file(tmp_path, content), **{"target": "y", **options})
    assert "\n" not in str(error.value)
