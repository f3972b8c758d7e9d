"""Files that release 0.2 wrote, in `released_0_2`, load and give the same results."""

import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import apm
from apm.cli.main import main
from apm.config.merging import read_config_file
from apm.datasets.user_file import read_table
from apm.studies.config import load_config
from apm.studies.registry import define_study

SAMPLE_DIRECTORY = Path(__file__).with_name("released_0_2")
LIBRARY_FILES = [
    f"{name}.{suffix}"
    for name in ("auto", "forest", "market", "vote")
    for suffix in ("apm", "pickle")
]
COMMAND_MODELS = {"auto-market": False, "market": False, "boosting": True, "linear": True}
NEW_ROWS = pd.read_parquet(SAMPLE_DIRECTORY / "library" / "new.parquet")


def load_library_model(file_name):
    # The market's forest is scikit-learn's, and so is pickled.
    needs_trust = file_name.endswith(".pickle") or file_name.startswith("market")
    return apm.load(SAMPLE_DIRECTORY / "library" / file_name, trusted=needs_trust)


@pytest.mark.parametrize("file_name", LIBRARY_FILES)
def test_library_predictions(file_name):
    model = load_library_model(file_name)
    probabilities = pd.read_csv(SAMPLE_DIRECTORY / "library" / "probabilities.csv")
    expected = probabilities.loc[probabilities["file"] == file_name, model.classes_]
    assert_allclose(model.predict_proba(NEW_ROWS), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("file_name", LIBRARY_FILES)
def test_library_round_trip(file_name, tmp_path):
    model = load_library_model(file_name)
    apm.save(model, tmp_path / "model.apm")
    for copy in (apm.load(tmp_path / "model.apm", trusted=True), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(NEW_ROWS), model.predict_proba(NEW_ROWS))


@pytest.mark.parametrize("file_name", LIBRARY_FILES)
def test_library_refit(file_name):
    model = clone(load_library_model(file_name))
    labels = np.arange(len(NEW_ROWS)) % 2
    assert model.fit(NEW_ROWS, labels).classes_.tolist() == [0, 1]


@pytest.mark.parametrize(("name", "needs_trust"), COMMAND_MODELS.items())
def test_command_predictions(name, needs_trust, tmp_path, monkeypatch):
    output_path = tmp_path / "predictions.csv"
    model_path = SAMPLE_DIRECTORY / "command" / f"{name}.apm"
    arguments = ["apm", "predict", model_path, SAMPLE_DIRECTORY / "new.csv", "--out", output_path]
    if needs_trust:
        arguments.append("--trusted")
    monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
    main()
    expected = pd.read_csv(model_path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(pd.read_csv(output_path), expected, atol=1e-6)


@pytest.mark.parametrize("name", COMMAND_MODELS)
def test_command_refit(name):
    model = clone(apm.load(SAMPLE_DIRECTORY / "command" / f"{name}.apm", trusted=True))
    table = read_table(SAMPLE_DIRECTORY / "train.csv", "label")
    assert model.fit(table.features, table.labels).classes_.tolist() == ["left", "stayed"]


def test_study_predictions():
    study = apm.read_study(SAMPLE_DIRECTORY / "study" / "results" / "mine")
    assert len(study.scores) == 6
    for run in study.scores.itertuples():
        predictions = study.predictions(run.dataset, run.method)
        predictions = predictions[predictions["repetition"] == run.repetition]
        errors = predictions.filter(like="p_").to_numpy() - pd.get_dummies(predictions["label"])
        assert np.square(errors).sum(axis=1).mean() == pytest.approx(run.brier)


def test_config():
    config = load_config(read_config_file(SAMPLE_DIRECTORY / "config.yaml"))
    expected = define_study(load_config({}), "compare").spec.methods
    assert define_study(config, "compare").spec.methods == expected


def test_report_snippets(monkeypatch):
    monkeypatch.chdir(SAMPLE_DIRECTORY)
    namespace = runpy.run_path("snippets.py")
    assert namespace["model"].classes_.tolist() == ["left", "stayed"]
