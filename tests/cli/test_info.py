"""`apm info`, and the model that `apm.load` returns for a file of `apm fit`."""

import pickle
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import apm
from tests.cli.helpers import TRAINING_TABLE, run_apm

TABLE = TRAINING_TABLE.assign(churned=TRAINING_TABLE["churned"].map({"yes": 10, "no": 2}))
RELEASED_DIRECTORY = Path(__file__).parents[1] / "released_0_2" / "command"


@pytest.fixture(scope="module", autouse=True)
def model(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("user")):
        TABLE.to_csv("train.csv", index=False)
        run_apm("fit train.csv --target churned --out model.apm")
        yield apm.load("model.apm")


def test_info_describes_model(capsys, model):
    run_apm("info model.apm")
    output = re.sub(" +", " ", capsys.readouterr().out)
    for line in (
        "Training rows 300",
        f"Validation log loss {model.out_of_fold_scores_['log_loss']:.4f}",
        "no pickle",
        "id identifier not a feature",
        f"price number {TABLE['price'].min()} to {TABLE['price'].max()}",
        "town category 3 values",
        "calendar features",
    ):
        assert line in output


def test_info_opens_no_pickle(capsys, monkeypatch):
    run_apm("fit train.csv --target churned --method forest --out forest.apm")
    monkeypatch.setattr("apm.persistence.codec.Decoder.unpickler_class", None)
    run_apm("info forest.apm")
    output = capsys.readouterr().out
    assert "forest (Pipeline)" in output
    assert "predict with --trusted" in output


@pytest.mark.parametrize("name", ["auto-market", "market", "boosting", "linear"])
def test_info_on_0_2_model(capsys, name):
    run_apm(f"info {RELEASED_DIRECTORY / name}.apm")
    assert "left, stayed" in capsys.readouterr().out


def test_info_on_library_model(capsys):
    apm.save(apm.ForestClassifier(2).fit(TABLE[["price"]], TABLE["churned"]), "library.apm")
    run_apm("info library.apm")
    assert capsys.readouterr().out.endswith("Column\nprice\n")


def test_labels_keep_type_and_order(model):
    assert model.classes_.tolist() == [2, 10]
    assert model.score(TABLE, TABLE["churned"]) > 0.95
    assert log_loss(TABLE["churned"], model.predict_proba(TABLE)) < 0.2


def test_loaded_model_can_be_stored(model):
    apm.save(model, "copy.apm")
    for copy in (apm.load("copy.apm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(TABLE), model.predict_proba(TABLE))


def test_loaded_model_checks_range():
    model = apm.load("model.apm")
    rows = TABLE.assign(price=TABLE["price"] * 1000)
    with pytest.raises(ValueError, match=r"'price'.*allow_out_of_range"):
        model.predict(rows)
    with pytest.warns(UserWarning, match="outside the training range"):
        model.set_params(allow_out_of_range=True).predict(rows)


@pytest.mark.parametrize("method", ["auto-market", "market", "boosting", "linear", "CB"])
def test_weights_shift_probabilities(method):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    table = pd.DataFrame({"x": rng.integers(3, size=400), "w": 1 + 8 * y, "y": y})
    table.to_csv("weighted.csv", index=False)
    run_apm(f"fit weighted.csv --target y --weight w --method {method} --out weighted.apm")
    probabilities = apm.load("weighted.apm", trusted=True).predict_proba(table[["x"]])
    assert probabilities[:, 1].mean() == pytest.approx(0.9, abs=0.04)
