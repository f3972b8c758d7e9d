"""`apm.load` checks sizes, types and values before it uses them."""

import tracemalloc
import warnings
from contextlib import suppress
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZIP_ZSTANDARD

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import apm
from apm.persistence import validation
from apm.persistence.model_file import ModelFileError
from apm.persistence.registry import REGISTRY
from tests.cli.helpers import run_apm

MODELS = {
    "market": apm.MarketClassifier(apm.ForestClassifier(2), nodes="all", epochs=1),
    "auto": apm.AutoMarketClassifier(),
    "regression market": apm.MarketRegressor(apm.ForestRegressor(2), epochs=1),
}


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))
    y = (rng.logistic(size=60) < X[:, 0] + X[:, 1]).astype(int)
    directory = tmp_path_factory.mktemp("models")
    for name, model in MODELS.items():
        apm.save(model.set_params(random_state=0).fit(X, y), directory / name)
    return {name: directory / name for name in MODELS}


@pytest.fixture
def archive(model_paths, open_archive):
    return open_archive(model_paths["market"])


def assert_rejected_in_small_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            apm.load(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10_000_000


@pytest.mark.parametrize(
    ("compression", "message"), [(ZIP_DEFLATED, "250 times"), (ZIP_ZSTANDARD, "compression method")]
)
def test_expanding_archive(archive, compression, message):
    archive.members["1.npy"] += bytes(50_000_000)
    assert_rejected_in_small_memory(archive.write(compression), message)


def test_constant_arrays_load(model_path):
    """The most compressible file that `save` can write is within the limit."""
    model = apm.MarketClassifier()
    model.budgets_ = np.zeros(10_000_000)
    apm.save(model, model_path)
    assert apm.load(model_path).budgets_.size == 10_000_000


def test_padded_array(archive):
    archive.members["1.npy"] += bytes(100)
    assert_rejected_in_small_memory(archive.write(), "does not match its shape")


def test_member_read_twice(archive):
    archive.index["entries"].append({"array": "1.npy"})
    assert_rejected_in_small_memory(archive.write(), "used twice")


def test_exponential_references(archive):
    entries = archive.index["entries"]
    for _ in range(30):
        previous = {"entry": len(entries) - 1}
        entries.append({"tag": "bunch", "fields": {"left": previous, "right": previous}})
    assert_rejected_in_small_memory(archive.write(), "more objects than the limit")


@pytest.mark.parametrize(
    ("tag", "field", "value", "message"),
    [
        ("market_classifier", "n_features_in_", 200_000_000, "the limit is 10,000,000"),
        ("market_classifier", "n_features_in_", 6, "has 6 features"),
        ("market_classifier", "eta", float("nan"), "eta must be finite"),
        ("market_classifier", "predict", 1, "unknown field 'predict'"),
        ("forest", "class_count", 2_000_000_000, "from 1 to 10000000"),
        ("forest", "class_count", 3, "class_count is 3; expected 2"),
        ("forest", "depth", 3, "unknown field 'depth'"),
        ("node_participants", "beliefs", 3, "unknown field 'beliefs'"),
    ],
)
def test_invalid_field(archive, tag, field, value, message):
    archive.find_entry(tag)["fields"][field] = value
    assert_rejected_in_small_memory(archive.write(), message)


def test_missing_field(archive):
    del archive.find_entry("forest")["fields"]["splits"]
    assert_rejected_in_small_memory(archive.write(), "no value for the field 'splits'")


def test_forest_of_another_class(archive):
    archive.find_entry("forest")["tag"] = "bunch"
    assert_rejected_in_small_memory(archive.write(), "unexpected type bunch")


@pytest.mark.parametrize("tag", ["os.system", "TableEncoder", "custom_betting"])
def test_unknown_tag(archive, tag):
    archive.find_entry("table_encoder")["tag"] = tag
    assert_rejected_in_small_memory(archive.write(), f"damaged.*unknown tag '{tag}'")


def test_newer_format(archive):
    archive.index["format"] = 3
    assert_rejected_in_small_memory(archive.write(), "newer format")


@pytest.mark.parametrize(
    ("tag", "field", "value", "message"),
    [
        ("table_model", "table_schema", {"list": []}, "schema must be a mapping"),
        ("table_model", "training_summary", {"dict": []}, "lacks the key 'method'"),
        ("table_model", "feature_extractor", 1, "unexpected type int"),
        ("text_encoding", "component_count", 10**9, "component_count must be from 0"),
    ],
)
def test_invalid_table_model(tmp_path, open_archive, tag, field, value, message):
    path = tmp_path / "notes.csv"
    path.write_text("note,y\n" + "".join(f"note {row},{row % 2}\n" for row in range(30)))
    run_apm(f"fit {path} --target y --method market --out {tmp_path / 'notes.apm'}")
    archive = open_archive(tmp_path / "notes.apm")
    archive.find_entry(tag)["fields"][field] = value
    assert_rejected_in_small_memory(archive.write(), message)


@pytest.mark.parametrize("name", MODELS)
def test_nan_arrays(name, model_paths, open_archive):
    archive = open_archive(model_paths[name])
    rejected_count = 0
    for member_name, array in archive.read_arrays().items():
        if array.dtype.kind == "f" and array.size:
            array.flat[-1] = np.nan
            with pytest.raises(ValueError, match=r"finite|NaN"):
                apm.load(archive.write(arrays={member_name: array}))
            rejected_count += 1
    assert rejected_count >= 4


def test_truncated_or_corrupt_file(saved_model, training_data, model_path):
    model, path = saved_model
    X, _ = training_data
    content = path.read_bytes()
    rejected_count = 0
    for offset in [0, *np.random.default_rng(0).integers(len(content), size=15)]:
        for damaged in content[:offset], content[:offset] + b"\x7f" + content[offset + 1 :]:
            model_path.write_bytes(damaged)
            try:
                assert_array_equal(apm.load(model_path).predict(X), model.predict(X))
            except ModelFileError:
                rejected_count += 1
    assert rejected_count > 20


def test_kernels_stay_in_bounds(saved_model, training_data, open_archive):
    assert_kernels_stay_in_bounds(open_archive(saved_model[1]), training_data[0], "predict_proba")


def test_regression_kernels_stay_in_bounds(model_paths, open_archive):
    archive = open_archive(model_paths["regression market"])
    assert_kernels_stay_in_bounds(archive, np.eye(5), "predict")


def assert_kernels_stay_in_bounds(archive, X, method):
    """Each array in turn is truncated or filled with invalid indices. A crash would end the run."""
    arrays = archive.read_arrays()
    rejected_count = 0
    for name, array in arrays.items():
        replacements = [np.atleast_1d(array)[:1]]
        if array.dtype.kind == "i":
            replacements += [np.full_like(array, index) for index in (2**30, -(2**30))]
        for replacement in replacements:
            path = archive.write(ZIP_STORED, {name: replacement})
            try:
                with suppress(IndexError), warnings.catch_warnings(action="ignore"):
                    getattr(apm.load(path), method)(X)
            except ValueError:
                rejected_count += 1
    assert rejected_count > len(arrays) / 2


def test_checks_name_declared_fields():
    """A check under any other key would never run."""
    declared = {f"{tag}.{name}" for tag, stored in REGISTRY.items() for name in stored.attributes}
    assert validation._FIELD_TYPES.keys() <= declared
    assert declared >= validation._NON_FINITE_FIELDS | validation._INFINITE_FIELDS
    assert validation._INVARIANT_CHECKS.keys() <= REGISTRY.keys()
