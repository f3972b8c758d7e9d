"""Dialects, encodings and quoting of delimited text."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.datasets.user_file import read_table
from apm.errors import UserError
from tests.io.sample_files import CLEAN_CSV, assert_is_clean, count_all_rows, write_file

DETERMINISTIC = settings(derandomize=True, deadline=None, max_examples=150, database=None)
DIALECTS = {
    "clean": CLEAN_CSV,
    "semicolons and decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "BOM": CLEAN_CSV.encode("utf-8-sig"),
    "Windows-1252": CLEAN_CSV.encode("cp1252"),
    "UTF-16": CLEAN_CSV.encode("utf-16"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "title": "Survey, May\n\n" + CLEAN_CSV,
    "padded title": "Survey,,\n,,\n" + CLEAN_CSV,
    "empty rows": CLEAN_CSV.replace("é\n", "é\n\n,,\n  \n"),
    "padded cells": CLEAN_CSV.replace(",", " , "),
    "trailing delimiter": CLEAN_CSV.replace("\n", ",\n"),
    "delimiter after the header alone": CLEAN_CSV.replace("y\n", "y,\n"),
    "delimiter after the rows alone": CLEAN_CSV.replace("é\n", "é,\n"),
    "quotes after a space": "".join(
        ", ".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN_CSV.splitlines()
    ),
    "aligned by whitespace": " " + CLEAN_CSV.replace("\n,", "\nNA,").replace(",", "  \t"),
    "target in capitals": CLEAN_CSV.replace("y", "Y"),
    "labels in two cases": CLEAN_CSV.replace(",Zürich,thé", ",Zürich,THÉ"),
    "combining accents": CLEAN_CSV.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_dialects_give_same_table(tmp_path, content):
    table = read_table(write_file(tmp_path, content), "y")
    assert_is_clean(table)
    assert table.about["left_out"] == []


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3),
    label=st.text("ab,;|\t\n\"' =\\", min_size=1).map(lambda text: f"<{text}>"),
    delimiter=st.sampled_from(",;\t"),
)
def test_pandas_csv_round_trip(tmp_path_factory, numbers, label, delimiter):
    path = tmp_path_factory.mktemp("written") / "a.csv"
    frame = pd.DataFrame({"x": numbers, "y": [label, "=1+1", label]})
    frame.to_csv(path, sep=delimiter, index=False)
    table = read_table(path, "y")
    assert list(table.features["x"]) == numbers
    assert list(table.labels) == list(frame["y"])


@pytest.mark.parametrize("encoding", ["cp866", "cp1251", "koi8_r"])
class TestCodePages:
    LABELS = ("да", "дом", "дома", "нет")

    @pytest.fixture
    def path(self, tmp_path, encoding):
        text = "x,y\n" + "".join(f"1.5,{label}\n" for label in self.LABELS)
        return write_file(tmp_path, text.encode(encoding))

    def test_encoding_option(self, path, encoding):
        assert tuple(read_table(path, "y", encoding=encoding).labels) == self.LABELS

    def test_wrong_encoding_merges_no_classes(self, path):
        assert read_table(path, "y").about["classes"] == 4

    def test_note_names_encoding_option(self, path):
        assert "--encoding" in read_table(path, "y").about["notes"][0]


@DETERMINISTIC
@given(
    notes=st.lists(
        st.sampled_from(["ok"] * 6 + ['"big', '12"', '"a" b', ""]), min_size=8, max_size=30
    ),
    unlabelled=st.sets(st.integers(4, 29), max_size=3),
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    repeated_header=st.booleans(),
)
def test_no_row_silently_lost(
    tmp_path_factory, notes, unlabelled, order, delimiter, ending, repeated_header
):
    rows = [
        (note, f"{row}.5", "" if row in unlabelled else "ab"[row % 2])
        for row, note in enumerate(["ok"] * 4 + notes)
    ]
    header = [("note", "x", "y")]
    rows = header + rows[:6] + (header if repeated_header else []) + rows[6:]
    text = "".join(delimiter.join(row[index] for index in order) + ending for row in rows)
    try:
        table = read_table(write_file(tmp_path_factory.mktemp("rows"), text, "a.csv"), "y")
    except UserError as error:
        message = str(error)
    else:
        assert count_all_rows(table) == len(rows) - 1
        return
    assert '"big' in text.splitlines()[int(re.search(r"on line (\d+)", message)[1]) - 1]


@DETERMINISTIC
@given(
    texts=st.lists(st.text('xyz ,;\t\n"', max_size=12), min_size=4, max_size=20),
    order=st.permutations(["text", "x", "y"]),
    delimiter=st.sampled_from(",;\t"),
)
def test_quoted_text_round_trip(tmp_path_factory, texts, order, delimiter):
    path, rows = tmp_path_factory.mktemp("quoted") / "a.csv", np.arange(len(texts))
    frame = pd.DataFrame({"text": [f"<{t}>" for t in texts], "x": rows + 0.5, "y": rows % 2})
    frame[order].to_csv(path, sep=delimiter, index=False)
    assert list(read_table(path, "y", keep=["text"]).features["text"]) == list(frame["text"])


def test_unclosed_quote_in_large_file(tmp_path):
    text = 'x,y\n1,a\n2,"b\n' + "3.14159,a\n" * 1_000_000
    with pytest.raises(UserError, match="on line 3 is never closed"):
        read_table(write_file(tmp_path, text, "a.csv"), "y")


def test_quotes_around_unlabelled_row(tmp_path):
    text = 'note,x,y\nok,0.5,a\nok,1.5,b\n"big,2.5,\n"big,3.5,a\nok,4.5,b\n'
    with pytest.raises(UserError, match="on line 4"):
        read_table(write_file(tmp_path, text), "y")


def test_charset_in_cell_ignored(tmp_path):
    text = "kind,y\ntext/html; charset=windows-1252,ja\ntext/plain,nö\n"
    assert list(read_table(write_file(tmp_path, text), "y").labels) == ["ja", "nö"]


def test_multiline_prose_accepted(tmp_path):
    frame = pd.DataFrame({"letter": ["Dear Bob,\nthanks", "Hi,\nyes"] * 3, "y": ["a", "b"] * 3})
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert list(read_table(tmp_path / "a.csv", "y").features["letter"]) == list(frame["letter"])


def test_repeated_column_names_numbered(tmp_path):
    path = write_file(tmp_path, "x,z,x,y\n1.5,2.5,3.5,a\n4.5,5.5,6.5,b\n")
    assert read_table(path, "y").features.iloc[0].to_dict() == {"x": 1.5, "z": 2.5, "x.1": 3.5}
    assert list(read_table(path, "y", ignore=["x"]).features) == ["z"]
