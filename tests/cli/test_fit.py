"""`apm fit`, and the models that it stores."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import apm
from tests.cli.helpers import NEW_ROWS, TRAINING_TABLE, format_csv, predict_text, run_apm


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text(format_csv(TRAINING_TABLE), encoding="utf-8")


def fit_table(table, options):
    table.to_csv("table.csv", index=False)
    run_apm(f"fit table.csv --target churned --out model.apm {options}")


def test_training_file_is_preserved():
    with pytest.raises(SystemExit, match="another --out"):
        run_apm("fit train.csv --target churned --out train.csv")
    assert Path("train.csv").read_text(encoding="utf-8") == format_csv(TRAINING_TABLE)


def test_unrelated_archive_is_preserved():
    with ZipFile("other.zip", "w") as archive:
        archive.writestr("model.json", '{"format": "layers-model"}')
    with pytest.raises(SystemExit, match="not a model"):
        run_apm("fit train.csv --target churned --out other.zip")


@pytest.mark.parametrize("method", ["forest", "boosting", "linear", "sklearn.svm.LinearSVC"])
def test_third_party_model_needs_trust(method):
    run_apm(f"fit train.csv --target churned --out model.apm --method {method}")
    with pytest.raises(SystemExit, match="--trusted"):
        predict_text(format_csv(NEW_ROWS))
    predictions = predict_text(format_csv(NEW_ROWS), "--trusted")
    assert (predictions["prediction"] == TRAINING_TABLE["churned"]).mean() > 0.7


def test_headerless_target_is_optional():
    table = TRAINING_TABLE[["churned", "price", "town"]]
    Path("headerless.csv").write_text(format_csv(table, header=False), encoding="utf-8")
    run_apm("fit headerless.csv --target 1 --header none --out model.apm --method CB")
    with_target = predict_text(format_csv(table, header=False))
    without_target = predict_text(format_csv(table.drop(columns="churned"), header=False))
    assert_allclose(with_target["p_yes"], without_target["p_yes"])
    assert len(with_target) == len(table)


def test_model_omits_invalid_cells():
    prices = TRAINING_TABLE["price"].astype(str).mask(TRAINING_TABLE.index == 3, "call Ann")
    fit_table(TRAINING_TABLE.assign(price=prices), "--method market")
    with ZipFile("model.apm") as archive:
        assert not any(b"call Ann" in archive.read(name) for name in archive.namelist())
    # It is still recognized as this column's placeholder, so a file full of it is accepted.
    predictions = predict_text(NEW_ROWS.assign(price="call Ann").to_csv(index=False))
    assert len(predictions) == len(NEW_ROWS)


def test_target_leak_warning(capsys):
    refunds = TRAINING_TABLE["price"].where(TRAINING_TABLE["churned"] == "yes", 0)
    fit_table(TRAINING_TABLE.assign(refund=refunds), "--method market")
    assert "'refund' gives the answer away" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["auto-market", "boosting"])
@pytest.mark.parametrize(("option", "duplicate_count"), [("", 300), ("--copies ordinary", 0)])
def test_copies_option(method, option, duplicate_count, capsys):
    table = pd.concat([TRAINING_TABLE, TRAINING_TABLE]).drop(columns="id")
    fit_table(table, f"--method {method} {option}")
    assert apm.load("model.apm", trusted=True).n_duplicates_ == duplicate_count
    assert ("300 duplicate rows" in capsys.readouterr().err) == bool(duplicate_count)


@pytest.mark.parametrize("method", ["auto-market", "forest", "linear"])
def test_unseen_category_is_not_missing(method):
    towns = TRAINING_TABLE["town"].mask(TRAINING_TABLE.index % 4 == 0)
    table = TRAINING_TABLE.assign(town=towns, churned=np.where(towns.isna(), "yes", "no"))
    fit_table(table, f"--method {method}")
    text = NEW_ROWS[:3].assign(town=["Oslo", None, "Bern"]).to_csv(index=False)
    assert predict_text(text, "--trusted")["prediction"].tolist() == ["no", "yes", "no"]
