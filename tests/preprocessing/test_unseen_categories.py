"""A category that training did not see is treated as a rare one, not as a missing value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import fit_clone
from sklearn.ensemble import RandomForestClassifier

import apm
from apm import AutoMarketClassifier, ForestClassifier, MarketClassifier, TableEncoder
from apm.evaluation.inputs import MethodInputs
from apm.evaluation.method_spec import EstimatorSpec
from apm.studies.config import load_config

MODELS = {
    "forest": ForestClassifier(min_samples_split=20),
    "market": MarketClassifier(),
    "scikit-learn's forest": MarketClassifier(RandomForestClassifier(32, min_samples_leaf=5)),
    "auto": AutoMarketClassifier(),
}


def make_employers(cardinality):
    """Return 2,000 rows whose rate is 0.8 if the employer is missing, and otherwise 0.1."""
    rng = np.random.default_rng(0)
    numbers = rng.zipf(1.25, 2000) if cardinality == "high" else rng.integers(4, size=2000)
    is_missing = rng.random(2000) < 0.3
    employers = pd.Series([f"employer {number}" for number in numbers]).mask(is_missing)
    X = pd.DataFrame({"employer": employers.astype("category"), "age": rng.normal(40, 9, 2000)})
    return X, (rng.random(2000) < np.where(is_missing, 0.8, 0.1)).astype(int)


def assign_unseen_employer(X):
    return X.assign(employer=pd.Categorical(["new"] * len(X)))


@pytest.mark.parametrize("cardinality", ["low", "high"])
@pytest.mark.parametrize("name", MODELS)
def test_unseen_rate(name, cardinality):
    X, y = make_employers(cardinality)
    model = fit_clone(MODELS[name], X, y)
    assert model.predict_proba(assign_unseen_employer(X))[:, 1].mean() < 0.25
    assert model.predict_proba(X.assign(employer=None))[:, 1].mean() > 0.65


@pytest.mark.parametrize("cardinality", ["low", "high"])
@pytest.mark.parametrize("name", ["auto-market", "boosting", "lightgbm", "linear"])
def test_unseen_rate_in_study(name, cardinality):
    method_config = load_config({}).methods[name]
    pytest.importorskip(method_config.requires or "apm")
    X, y = make_employers(cardinality)
    method = EstimatorSpec(names=(name,), config=method_config).create_method()
    (output,) = method.fit_predict(MethodInputs(X, y, assign_unseen_employer(X), 0, list(X)))
    assert output.predictions[:, 1].mean() < 0.3


def test_rare_categories_preferred():
    employers = [f"rare {index}" for index in range(200)] + ["common"] * 600 + [None] * 200
    X = pd.DataFrame({"employer": employers})
    forest = fit_clone(ForestClassifier(), X, np.arange(1000) < 200)
    assert forest.predict_proba(pd.DataFrame({"employer": ["new"]}))[0, 1] > 0.9


def test_unseen_code():
    encoder = TableEncoder().fit([["a", "a"], ["b", None], ["b", "b"]])
    assert_array_equal(encoder.transform([["c", "c"], [None, None]]), [[np.nan, 2], [np.nan] * 2])


@pytest.mark.parametrize("name", ["forest", "auto"])
def test_batch_and_save_invariance(name, tmp_path):
    X, y = make_employers("low")
    model = fit_clone(MODELS[name], X, y)
    rows = pd.concat([X[:3], assign_unseen_employer(X[:3])])
    apm.save(model, tmp_path / "model.apm")
    loaded = apm.load(tmp_path / "model.apm")
    single_rows = [loaded.predict_proba(rows[index : index + 1])[0] for index in range(6)]
    assert_allclose(single_rows, model.predict_proba(rows), atol=1e-6)
