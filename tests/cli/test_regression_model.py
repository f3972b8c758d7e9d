"""`apm fit`, `apm predict`, `apm info` and `apm.load` for a numeric target."""

import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor

import apm
from tests.cli.helpers import NEW_ROWS, RENT_TABLE, format_csv, predict_text, run_apm

RIDGE = "sklearn.linear_model.Ridge"


@pytest.fixture(scope="module", autouse=True)
def model(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("user")):
        Path("train.csv").write_text(format_csv(RENT_TABLE), encoding="utf-8")
        run_apm("fit train.csv --target rent --out model.apm --cores 1")
        yield apm.load("model.apm")


def fit_table(table, options):
    table.to_csv("table.csv", index=False)
    run_apm(f"fit table.csv --target rent --out other.apm --cores 1 {options}")
    return apm.load("other.apm", trusted=True)


def test_predictions_fit_target():
    predictions = predict_text(format_csv(NEW_ROWS))
    assert list(predictions) == ["id", "prediction", "lower", "upper"]
    assert (predictions["prediction"] - RENT_TABLE["rent"]).std() < 0.3 * RENT_TABLE["rent"].std()
    assert RENT_TABLE["rent"].between(predictions["lower"], predictions["upper"]).mean() > 0.8


@pytest.mark.parametrize(
    ("option", "levels"), [("", [0.05, 0.95]), ("--interval .5", [0.25, 0.75])]
)
def test_loaded_model_agrees_with_predict(model, option, levels):
    predictions = predict_text(format_csv(NEW_ROWS), option)
    for rows in (NEW_ROWS, pd.read_csv("new.csv", sep=";", dtype=str)):
        assert_allclose(model.predict(rows), predictions["prediction"])
        assert_allclose(model.predict_quantiles(rows, levels), predictions[["lower", "upper"]])


def test_loaded_model_is_regressor(model):
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")
    assert model.score(NEW_ROWS, RENT_TABLE["rent"]) > 0.9
    assert isinstance(clone(model), apm.AutoMarketRegressor)


def test_fit_reports_task_and_validation(capsys):
    model = fit_table(RENT_TABLE, "")
    notices = capsys.readouterr().err
    assert "The task is regression, inferred" in notices
    assert f"RMSE {model.out_of_fold_scores_['rmse']:,.6g}" in notices


def test_market_has_validation_and_intervals(capsys):
    model = fit_table(RENT_TABLE, "--method market")
    assert f"RMSE {model.validation_scores_[model.epochs_]:,.6g}" in capsys.readouterr().err
    predictions = predict_text(format_csv(NEW_ROWS), model="other.apm")
    assert (predictions["lower"] < predictions["upper"]).all()


def test_info_describes_regressor(capsys, model):
    run_apm("info model.apm")
    output = re.sub(" +", " ", capsys.readouterr().out)
    rmse = model.out_of_fold_scores_["rmse"]
    for line in ("Task regression", "Training rows 300", f"Validation RMSE {rmse:,.6g}"):
        assert line in output
    assert "class" not in output.lower()


@pytest.mark.parametrize("participant", ["gaussian process", "boosting"])
def test_info_discloses_stored_rows(capsys, participant):
    rows = RENT_TABLE[["price"]][:60]
    model = apm.AutoMarketRegressor(participants=[participant])
    apm.save(model.fit(rows, RENT_TABLE["rent"][:60]), "own.apm")
    run_apm("info own.apm")
    assert ("its training rows" in capsys.readouterr().out) == (participant == "gaussian process")


@pytest.mark.parametrize("method", ["forest", "boosting", "linear", RIDGE])
def test_model_without_quantiles(method):
    assert not hasattr(fit_table(RENT_TABLE, f"--method {method}"), "predict_quantiles")
    predictions = predict_text(format_csv(NEW_ROWS), "--trusted", "other.apm")
    assert list(predictions) == ["id", "prediction"]
    assert predictions["prediction"].corr(RENT_TABLE["rent"]) > 0.9
    with pytest.raises(SystemExit, match="needs a model that predicts quantiles"):
        predict_text(format_csv(NEW_ROWS), "--trusted --interval 0.8", "other.apm")


def test_weights_groups_and_time():
    is_heavy = RENT_TABLE.index % 2 == 0
    table = RENT_TABLE.assign(
        rent=RENT_TABLE["rent"] + 1000 * is_heavy,
        weight=np.where(is_heavy, 9, 1),
        owner=RENT_TABLE.index // 4,
    )
    model = fit_table(table, "--weight weight --group owner --time day")
    assert list(model.feature_names_in_) == ["price", "town"]
    assert 750 < np.mean(model.predict(table) - RENT_TABLE["rent"]) < 1000


def test_ambiguous_target_needs_task():
    table = RENT_TABLE.assign(rent=RENT_TABLE["rent"] // 50)
    with pytest.raises(SystemExit, match="--task regression"):
        fit_table(table, "")
    assert is_regressor(fit_table(table, f"--task regression --method {RIDGE}"))


def test_classifier_rejected():
    with pytest.raises(SystemExit, match="regress"):
        fit_table(RENT_TABLE, "--method sklearn.svm.LinearSVC")


@pytest.mark.parametrize("option", ["--threshold 0.5", "--positive-class yes"])
def test_class_options_rejected(option):
    with pytest.raises(SystemExit, match=f"{option.split()[0]} does not apply.*regression model"):
        predict_text(format_csv(NEW_ROWS), option)


@pytest.mark.parametrize("value", ["0", "1", "90", "nan"])
def test_invalid_interval_rejected(value, capsys):
    with pytest.raises(SystemExit):
        predict_text(format_csv(NEW_ROWS), f"--interval {value}")
    assert "--interval: must be above 0 and below 1" in capsys.readouterr().err
