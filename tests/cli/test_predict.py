"""`apm predict`, with a model whose training file has decimal commas and day-first dates."""

import gzip
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import apm
from apm.datasets.user_file import read_table
from apm.io import input_file, parquet
from tests.cli.helpers import (
    NEW_ROWS,
    TRAINING_TABLE,
    format_csv,
    predict_file,
    predict_text,
    run_apm,
)

NEW_CSV = format_csv(NEW_ROWS)


@pytest.fixture(scope="module", autouse=True)
def expected(tmp_path_factory):
    """The predictions for `NEW_ROWS`. The tests run in the directory of the model."""
    with chdir(tmp_path_factory.mktemp("user")):
        Path("train.csv").write_text(format_csv(TRAINING_TABLE), encoding="utf-8")
        run_apm("fit train.csv --target churned --out model.apm")
        yield predict_text(NEW_CSV)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(input_file, "_BLOCK_CHARACTERS", 211)
    monkeypatch.setattr(parquet, "_CHUNK_CELLS", 200)


def test_output_includes_identifiers(expected):
    assert list(expected) == ["id", "prediction", "p_no", "p_yes"]
    assert list(expected["id"]) == list(TRAINING_TABLE["id"])


def test_output_matches_loaded_model(expected):
    features = read_table("train.csv", "churned").features
    probabilities = apm.load("model.apm").predict_proba(features)
    assert_allclose(expected[["p_no", "p_yes"]], probabilities, atol=1e-12)


def test_predictions_are_accurate(expected):
    assert (expected["prediction"] == TRAINING_TABLE["churned"]).mean() > 0.95


@pytest.mark.parametrize(
    "rows",
    [(NEW_ROWS["day"].dt.day <= 12) & (NEW_ROWS["price"] > 1), slice(1)],
    ids=["ambiguous", "first"],
)
def test_subset_uses_training_formats(expected, rows):
    assert_allclose(predict_text(format_csv(NEW_ROWS[rows]))["p_yes"], expected["p_yes"][rows])


EQUIVALENT_FILES = {
    "reordered": (format_csv(NEW_ROWS.iloc[:, ::-1], sep="\t"), ""),
    "upper case": (
        format_csv(NEW_ROWS.rename(columns=str.upper).assign(TOWN=NEW_ROWS["town"].str.upper())),
        "",
    ),
    "no-break space": (NEW_CSV.replace("Old ", "Old\N{NO-BREAK SPACE}"), ""),
    "title": (f"New customers\n\n{NEW_CSV};;;\n", ""),
    "concatenated": (format_csv(NEW_ROWS[:100]) + format_csv(NEW_ROWS[100:]), ""),
    "ISO dates": (format_csv(NEW_ROWS, date_format="%Y-%m-%d"), ""),
    "dotted dates": (format_csv(NEW_ROWS, date_format="%d.%m.%y"), ""),
    "decimal points": (format_csv(NEW_ROWS, decimal="."), ""),
    "explicit formats": (
        format_csv(NEW_ROWS, decimal=".", date_format="%m/%d/%Y"),
        "--decimal . --dates month-first",
    ),
}


@pytest.mark.parametrize(("text", "options"), EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_formatting(expected, text, options):
    assert_allclose(predict_text(text, options)["p_yes"], expected["p_yes"])


WRITERS = {
    "new.parquet": NEW_ROWS.to_parquet,
    "new.xlsx": lambda path: NEW_ROWS.to_excel(path, index=False),
    "new.csv.gz": lambda path: path.write_bytes(gzip.compress(NEW_CSV.encode())),
    "utf16.txt": lambda path: path.write_text(NEW_CSV, encoding="utf-16", newline="\r\n"),
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("file_name", WRITERS)
def test_chunked_input(expected, file_name):
    WRITERS[file_name](Path(file_name))
    pd.testing.assert_frame_equal(predict_file(file_name), expected)


@pytest.mark.usefixtures("small_chunks")
def test_chunked_parquet_output(expected):
    NEW_ROWS.to_parquet("new.parquet")
    run_apm("predict model.apm new.parquet --out out.parquet")
    assert pd.read_parquet("out.parquet")["id"].tolist() == expected["id"].tolist()


@pytest.mark.usefixtures("small_chunks")
def test_chunked_error_line_number():
    line_count = NEW_CSV.count("\n")
    with pytest.raises(SystemExit, match=f"on line {line_count + 1} has 2"):
        predict_text(NEW_CSV + "a;b\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_csv(NEW_ROWS.drop(columns="price")), "lacks the feature column 'price'"),
        (format_csv(NEW_ROWS.drop(columns="town")), "lacks the feature column 'town'"),
        (format_csv(NEW_ROWS.assign(price="cheap")), "'price'.*expects a number"),
        (format_csv(NEW_ROWS.assign(day=7)), "'day'.*expects a date"),
        (format_csv(NEW_ROWS.assign(town=np.arange(300) % 3)), "'town'.*none of the categories"),
        (NEW_CSV + "1;1.5;01/02/2024;Bern\n", "'price'.*decimal separator"),
        (format_csv(NEW_ROWS.assign(price=NEW_ROWS["price"] * 100)), "'price'.*training range"),
        (format_csv(NEW_ROWS, date_format="%m/%d/%Y"), "'day'.*order of day and month"),
        (format_csv(NEW_ROWS[:0]), "has no rows"),
        ('id;price;day;town\n"1;1,5;01/02/2024;Bern\n2;2,5;01/02/2024;Bern\n3";1,5;;\n', "quote"),
    ],
    ids=lambda value: value[-20:],
)
def test_invalid_input_writes_nothing(text, message):
    previous_output = Path("out.csv").read_bytes()
    with pytest.raises(SystemExit, match=message):
        predict_text(text)
    assert Path("out.csv").read_bytes() == previous_output
    assert not list(Path().glob("*.tmp"))


def test_formulas_are_escaped():
    rows = NEW_ROWS[:4].assign(id=["=1+1", "-5", "-1.5e3", "-1+1"])
    assert predict_text(format_csv(rows))["id"].tolist() == ["'=1+1", "-5", "-1.5e3", "'-1+1"]


def test_float_identifier_unchanged():
    NEW_ROWS[:2].assign(id=[12345678901234.0, np.nan]).to_parquet("new.parquet")
    assert predict_file("new.parquet")["id"][0] == "12345678901234"


def test_out_of_range_allowed(capsys):
    rows = NEW_ROWS.assign(price=NEW_ROWS["price"] * 100)
    assert len(predict_text(format_csv(rows), "--allow-out-of-range")) == len(rows)
    assert "300 of 300 values are outside" in capsys.readouterr().err


@pytest.mark.usefixtures("small_chunks")
def test_one_prediction_per_record(expected, capsys):
    header, *rows = format_csv(NEW_ROWS.assign(town="Bern")).splitlines()
    lines = [header, *rows[:50], ";;;", "", f"\ufeff{header.upper()}"]
    predictions = predict_text("\n".join([*lines, *rows[50:], "Total;;;", ";;;"]))
    assert predictions["id"].fillna("").tolist() == [*expected["id"][:50], "", *expected["id"][50:]]
    notices = capsys.readouterr().err
    assert "Skipped 1 blank line" in notices
    assert notices.count("Left out 1 row") == 3


def test_threshold(expected):
    predictions = predict_text(NEW_CSV, "--positive-class YES --threshold 0.001")
    assert ((predictions["prediction"] == "yes") == (expected["p_yes"] >= 0.001)).all()
    assert (predictions["prediction"] != expected["prediction"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--threshold 0.1", "needs --positive-class"),
        ("--interval 0.9", "--interval does not apply to model.apm, a classification model"),
        ("--positive-class yess", "Did you mean 'yes'"),
    ],
)
def test_invalid_decision_rejected(options, message):
    with pytest.raises(SystemExit, match=message):
        predict_text(NEW_CSV, options)


def test_unseen_categories_are_counted(capsys):
    predict_text(format_csv(NEW_ROWS[:3].assign(town=["Bern", "Oslo", "Bern"])))
    assert "In 'town', 1 taken as unseen categories, such as 'Oslo'" in capsys.readouterr().err


def test_model_format_1():
    """Its schema has a decimal comma, a date order and a column of many categories."""
    directory = Path(__file__).with_name("model_format_1")
    shutil.copytree(directory, "stored")
    predictions = predict_file("stored/new.csv", model="stored/model.apm")
    stored_predictions = pd.read_csv(directory / "predictions.csv")
    pd.testing.assert_frame_equal(predictions, stored_predictions, atol=1e-5)


@pytest.mark.parametrize("input_name", ["train.csv", "new.csv"])
def test_user_file_is_preserved(input_name):
    with pytest.raises(SystemExit, match="another --out"):
        run_apm(f"predict model.apm {input_name} --out train.csv")
    assert Path("train.csv").read_text(encoding="utf-8") == format_csv(TRAINING_TABLE)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_only_unchanged_output_is_replaced(suffix):
    Path("new.csv").write_text(NEW_CSV, encoding="utf-8")
    path = Path(f"scored.{suffix}")
    command_line = f"predict model.apm new.csv --out {path}"
    run_apm(command_line)
    run_apm(command_line)
    edited_table = getattr(pd, f"read_{suffix}")(path).assign(outcome="churned")
    getattr(edited_table, f"to_{suffix}")(path)
    content = path.read_bytes()
    with pytest.raises(SystemExit, match="has been edited"):
        run_apm(command_line)
    assert path.read_bytes() == content


def test_unrelated_predictions_are_preserved():
    Path("study.csv").write_text('"id","prediction","p_no","p_yes"\n"1","no",1,0\n')
    with pytest.raises(SystemExit, match="did not write"):
        run_apm("predict model.apm train.csv --out study.csv")


def test_single_text_column():
    texts = [
        f"a{' very' * (row % 9)} {['dull', 'fine'][row % 2]} book; {row}, yes" for row in range(40)
    ]
    table = pd.DataFrame({"review": texts, "y": ["bad", "good"] * 20})
    table.to_csv("reviews.csv", index=False)
    run_apm("fit reviews.csv --target y --method market --out reviews.apm")
    predictions = predict_text(table[["review"]].to_csv(index=False), model="reviews.apm")
    assert predictions[["review", "prediction"]].to_numpy().tolist() == table.to_numpy().tolist()


@pytest.mark.parametrize("category", ["average", "total"])
def test_last_category_is_no_caption(category):
    table = pd.DataFrame(
        {"x": [1.5, 2.5] * 20, "loss": ["none", category] * 20, "y": ["a", "b"] * 20}
    )
    table.to_csv("losses.csv", index=False)
    run_apm("fit losses.csv --target y --method market --out losses.apm")
    predictions = predict_text(table[:2].to_csv(index=False), model="losses.apm")
    assert predictions["prediction"].tolist() == ["a", "b"]
