"""Saving and loading in the current format."""

import datetime
import pickle
import uuid
from copy import deepcopy
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from problems import ESTIMATORS
from sklearn.base import clone

import apm
from apm.persistence.model_file import is_model_file


@pytest.fixture(scope="module")
def mixture(training_data, tmp_path_factory):
    """A market with a scikit-learn pipeline that holds an apm encoder, and its model file."""
    model = clone(ESTIMATORS["mixture"]).fit(*training_data)
    path = tmp_path_factory.mktemp("mixture") / "model.apm"
    apm.save(model, path)
    return model, path


def test_round_trip_predictions(saved_model, training_data):
    model, path = saved_model
    X, _ = training_data
    assert_array_equal(apm.load(path).predict_proba(X), model.predict_proba(X))


def test_round_trip_refit(saved_model, training_data):
    model, path = saved_model
    X, y = training_data
    expected = deepcopy(model).fit(X, y).predict_proba(X)
    assert_array_equal(apm.load(path).fit(X, y).predict_proba(X), expected)


def test_model_file_is_recognized(saved_model):
    assert is_model_file(saved_model[1])


def test_column_types_round_trip(model_path):
    rng = np.random.default_rng(0)
    days = pd.Series(pd.date_range("2024-01-01", periods=3, tz="UTC").repeat(100))
    table = pd.DataFrame({"day": days, "day category": days.astype("category")})
    table["interval"] = pd.cut(rng.random(300), 3)
    table["code"] = 2**60 + np.arange(300)
    table["shop"] = rng.integers(40, size=300).astype(str)
    table["duration"] = days - days[0]
    model = apm.AutoMarketClassifier().fit(table, rng.random(300) < np.arange(300) / 300)
    apm.save(model, model_path)
    assert_array_equal(apm.load(model_path).predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize(
    "categories",
    [
        pd.to_timedelta([1, 2], "h"),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.interval_range(pd.Timedelta(0), periods=2),
        pd.IntervalIndex.from_breaks([-np.inf, 0, np.inf]),
        [datetime.time(9), datetime.time(9, 30)],
        [datetime.time(9, tzinfo=datetime.UTC), datetime.time(10, tzinfo=datetime.UTC)],
        pd.Index([datetime.timedelta(1), datetime.timedelta(2)], object),
        pd.Index(
            [datetime.datetime(2024, 1, day, tzinfo=ZoneInfo("UTC")) for day in (1, 2)], object
        ),
        pd.Index([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], object),
        [Decimal("1.5"), Decimal("2.5")],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [b"a", b"b"],
    ],
    ids=lambda categories: type(categories[0]).__name__,
)
def test_category_types_need_no_trust(categories, model_path):
    y = np.arange(60) % 2
    table = pd.DataFrame({"category": pd.Categorical.from_codes(y, categories)})
    apm.save(apm.ForestClassifier(2).fit(table, y), model_path)
    assert_array_equal(apm.load(model_path).predict(table), y)


def test_pickled_part_needs_trust(mixture):
    with pytest.raises(ValueError, match=r"pickled Pipeline.*trusted=True"):
        apm.load(mixture[1])


def test_pickled_part_round_trip(mixture, training_data):
    model, path = mixture
    X, _ = training_data
    assert_array_equal(apm.load(path, trusted=True).predict_proba(X), model.predict_proba(X))


def test_pickles_hold_no_apm_class(mixture, open_archive):
    members = open_archive(mixture[1]).members
    assert not [name for name in members if name.endswith("pickle") and b"apm." in members[name]]


def test_subclass_round_trip(user_models, training_data, model_path):
    X, y = training_data
    model = user_models.UserForest(2).fit(X, y)
    model.tree_seeds = "the user's attribute, with the name of a stored field"
    apm.save(model, model_path)
    loaded = apm.load(model_path, trusted=True)
    assert type(loaded) is user_models.UserForest
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_subclass_uses_stored_names(user_models, training_data, model_path, open_archive):
    apm.save(user_models.UserForest(2).fit(*training_data), model_path)
    members = open_archive(model_path).members
    (content,) = [members[name] for name in members if name.endswith("pickle")]
    assert b"bootstrap_distribution" in content


def test_metadata_request_round_trip(model_path):
    with sklearn.config_context(enable_metadata_routing=True):
        apm.save(apm.ForestClassifier().set_fit_request(sample_weight="amount"), model_path)
        routing = apm.load(model_path, trusted=True).get_metadata_routing()
    assert routing.fit.requests["sample_weight"] == "amount"


def test_save_rejects_undeclared_attribute(model_path):
    model = apm.ForestClassifier()
    model.note = "text"
    with pytest.raises(ValueError, match=r"ForestClassifier\.note: the attribute is not declared"):
        apm.save(model, model_path)


def test_save_rejects_reference_cycle(model_path):
    model = apm.MarketClassifier()
    model.estimator = model
    with pytest.raises(ValueError, match="MarketClassifier that refers to itself"):
        apm.save(model, model_path)


def test_failed_save_keeps_file(model_path):
    model_path.write_text("old")
    with pytest.raises((pickle.PicklingError, AttributeError)):
        apm.save(apm.MarketClassifier(betting=lambda h, c: h), model_path)
    assert [path.read_text() for path in model_path.parent.iterdir()] == ["old"]
