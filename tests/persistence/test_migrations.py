"""Files that earlier releases wrote, beside what they predicted.

`released_0_1` holds release 0.1's pickles and `model_format_1` holds model files of format 1.
`released_0_2` holds release 0.2's baselines and its models with a user's code or attributes.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

import apm
from apm.persistence import migrations
from apm.persistence.model_file import is_model_file
from apm.persistence.registry import REGISTRY
from apm.utils.estimator import FORMAT_KEY, Estimator

RELEASED_0_1 = Path(__file__).with_name("released_0_1")
RELEASED_0_2 = Path(__file__).with_name("released_0_2")
FORMAT_1 = Path(__file__).with_name("model_format_1")
NAMES_0_1 = ["forest", "market", "auto", "vote", "mixture"]
FILE_NAMES_0_2 = [
    "lightgbm.apm",
    *(
        f"{name}.{suffix}"
        for name in ("annotated", "leaf-linear", "specialist", "stacking", "subclass")
        for suffix in ("apm", "pickle")
    ),
]


def load_0_1_model(name):
    return apm.load(RELEASED_0_1 / f"{name}.pickle", trusted=True)


def read_probabilities(directory, name, classes):
    probabilities = pd.read_csv(directory / "probabilities.csv")
    return probabilities.loc[probabilities["model"] == name, classes]


@pytest.mark.parametrize("name", NAMES_0_1)
def test_0_1_predictions(name, training_data):
    model = load_0_1_model(name)
    expected = read_probabilities(RELEASED_0_1, name, model.classes_)
    assert type(model) is getattr(apm, type(model).__name__)
    assert_allclose(model.predict_proba(training_data[0]), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", NAMES_0_1)
@pytest.mark.parametrize("use_pickle", [True, False])
def test_0_1_round_trip(name, use_pickle, training_data, model_path):
    X, _ = training_data
    model = load_0_1_model(name)
    if use_pickle:
        model_path.write_bytes(pickle.dumps(model))
    else:
        apm.save(model, model_path)
    assert_array_equal(apm.load(model_path, trusted=True).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("name", NAMES_0_1)
def test_0_1_refit(name, training_data):
    assert clone(load_0_1_model(name)).fit(*training_data).score(*training_data) > 0.5


@pytest.mark.parametrize("name", ["market", "mixture"])
def test_0_1_partial_fit(name, training_data):
    model = load_0_1_model(name)
    initial_budgets = model.budgets_.copy()
    assert (model.partial_fit(*training_data).budgets_ != initial_budgets).any()
    assert model.richest(1)[0].budget == model.budgets_.max()


def test_0_1_baseline_predictions(training_data, model_path):
    pytest.importorskip("lightgbm")
    model = load_0_1_model("rival")
    apm.save(model, model_path)
    expected = read_probabilities(RELEASED_0_1, "rival", model.classes_)
    X = training_data[0][["size", "count"]].to_numpy()
    for loaded in (model, apm.load(model_path, trusted=True)):
        assert_allclose(loaded.predict_proba(X), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["forest", "market", "auto", "vote"])
def test_format_1_predictions(name, training_data):
    model = apm.load(FORMAT_1 / f"{name}.apm")
    expected = read_probabilities(FORMAT_1, name, model.classes_)
    assert_allclose(model.predict_proba(training_data[0][:20]), expected, rtol=0, atol=1e-5)


def test_format_1_is_recognized():
    assert is_model_file(FORMAT_1 / "forest.apm")


@pytest.mark.parametrize(
    ("class_name", "field", "value", "message"),
    [
        ("ForestClassifier", "predict", 1, "unknown field 'predict'"),
        ("ForestClassifier", "_leaves", 1, "unexpected type int"),
        ("ForestClassifier", "n_duplicates_", 1, "unknown field 'n_duplicates_'"),
        ("Forest", "depth", 1, "unknown field 'depth'"),
        ("Forest", "n_classes", 0, "from 1 to 10000000"),
    ],
)
def test_format_1_invalid_field(open_archive, class_name, field, value, message):
    archive = open_archive(FORMAT_1 / "forest.apm")
    archive.find_entry(class_name, "class")["fields"][field] = value
    with pytest.raises(ValueError, match=message):
        apm.load(archive.write())


def test_format_1_unknown_class(open_archive):
    archive = open_archive(FORMAT_1 / "forest.apm")
    archive.find_entry("TableEncoder", "class")["class"] = "os.system"
    with pytest.raises(ValueError, match=r"unknown class 'os\.system'"):
        apm.load(archive.write())


def test_format_1_pickle_needs_trust():
    with pytest.raises(ValueError, match=r"pickled LeafLinear.*trusted=True"):
        apm.load(RELEASED_0_2 / "leaf-linear.apm")


@pytest.mark.usefixtures("user_models")
@pytest.mark.parametrize("file_name", FILE_NAMES_0_2)
def test_0_2_predictions(file_name):
    path = RELEASED_0_2 / file_name
    if path.stem == "lightgbm":
        pytest.importorskip("lightgbm")
    probabilities = apm.load(path, trusted=True).predict_proba(
        np.load(RELEASED_0_2 / "features.npy")
    )
    expected = pd.read_csv(RELEASED_0_2 / "probabilities.csv")[path.stem]
    assert_allclose(probabilities[:, 1], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("suffix", ["apm", "pickle"])
def test_0_2_user_attribute(suffix):
    assert apm.load(RELEASED_0_2 / f"annotated.{suffix}", trusted=True).note == "kept"


def test_0_2_inspection_results():
    participants, _, display, importances = apm.load(
        RELEASED_0_2 / "inspection.pickle", trusted=True
    )
    assert participants[0].budget >= participants[1].budget
    assert isinstance(display, apm.ReliabilityDisplay)
    assert sorted(importance.column for importance in importances) == [0, 1, 2]


def test_0_2_schema_keeps_scales():
    layout = {
        "columns": ["price", "day", "at", "town", "y"],
        "target": "y",
        "has_header": True,
        "delimiter": ";",
        "dates": "day-first",
        "features": {
            "price": {"type": "number", "how": {"mark": ","}, "placeholders": ["unknown"]},
            "day": {
                "type": "date",
                "how": {"date_format": "%d/%m/%y", "last_year": 2030},
                "placeholders": [],
            },
            "at": {"type": "time of day", "how": {}, "placeholders": []},
            "town": {"type": "category", "how": {"categories": ["Bern"]}, "placeholders": []},
        },
    }
    parts = {"model": DummyClassifier(), "layout": layout, "classes": ["a", "b"]}
    model = migrations.upgrade_0_2_model_parts(parts)
    rows = pd.DataFrame(
        {
            "price": ["7,5%", "unknown"],
            "day": ["02/01/70", "01/01/31"],
            "at": ["6:00", "36:00"],
            "town": ["BERN", None],
        }
    )
    expected = {
        "price": [7.5, np.nan],
        "day": [1.0, (pd.Timestamp("1931") - pd.Timestamp(0)).days],
        "at": [0.25, 1.5],
        "town": pd.Categorical(["Bern", None]),
    }
    pd.testing.assert_frame_equal(model.extract_features(rows), pd.DataFrame(expected))


@pytest.mark.parametrize("name", ["auto-market", "market", "boosting", "linear"])
def test_0_2_command_model_takes_frame(name):
    directory = Path(__file__).parents[1] / "released_0_2"
    model = apm.load(directory / "command" / f"{name}.apm", trusted=True)
    expected = pd.read_csv(directory / "command" / f"{name}.csv")
    probabilities = model.predict_proba(pd.read_csv(directory / "new.csv"))
    assert_allclose(probabilities, expected[["p_left", "p_stayed"]], atol=1e-6)


def test_0_2_names_are_declared():
    for name, released in migrations._FORMAT_1_CLASSES.items():
        undeclared = set(released.stored_names.values()) - {"", *REGISTRY[released.tag].attributes}
        assert not undeclared, f"{name} migrates to undeclared fields of {released.tag}"


def test_pickle_needs_trust():
    with pytest.raises(ValueError, match="trusted=True"):
        apm.load(RELEASED_0_1 / "forest.pickle")


def test_newer_pickle_is_rejected(model_path, monkeypatch):
    monkeypatch.setattr(Estimator, "__getstate__", lambda _: {FORMAT_KEY: 99})
    model_path.write_bytes(pickle.dumps(apm.ForestClassifier()))
    with pytest.raises(ValueError, match="pickle format 99"):
        apm.load(model_path, trusted=True)


def test_pickle_rejects_other_release():
    content = pickle.dumps(apm.ForestClassifier()).replace(b"_apm_pickle", b"_any_pickle")
    with pytest.raises(ValueError, match=r"apm\.load"):
        pickle.loads(content)
