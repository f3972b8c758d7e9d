"""Transformations of a table that must not change a model's results on test rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    LINEAR_MEMBER,
    compute_test_brier,
    each_estimator,
    fit_clone,
    make_noisy_data,
    sample_labels,
)
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier

from apm import ForestClassifier, MarketClassifier, TableEncoder, WeightedVoteClassifier

DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, max_examples=5, database=None)
SEEDS = st.integers(0, 999)
TOWNS = np.array(["Aachen", "Bern", "Cork", "Delft", "Essen", "Faro"])


def make_customer_data(seed, row_count=2400):
    rng = np.random.default_rng(seed)
    town = rng.integers(6, size=row_count)
    visits = rng.integers(50, size=row_count)
    size = rng.normal(size=row_count)
    X = pd.DataFrame({"town": TOWNS[town], "visits": visits, "size": size})
    return X, sample_labels(2 * (town % 2) + 2 * (visits > 24) + size - 2, rng)


def compute_holdout_brier(model, X, y, seed):
    return compute_test_brier(model, (X[:400], y[:400]), (X[400:], y[400:]), seed)


@each_estimator
@DETERMINISTIC_SETTINGS
@given(
    seed=SEEDS,
    float_offset=st.sampled_from([1e8, -3e9, 1e5]),
    integer_offset=st.sampled_from([20240101, 1_700_000_000, 4 * 10**17]),
    scale=st.sampled_from([1, 1e-3, 3600]),
)
def test_invariant_to_offset_and_scale(model, seed, float_offset, integer_offset, scale):
    X, y = make_customer_data(seed)
    transformed_X = X.assign(
        visits=X["visits"] + integer_offset, size=(X["size"] + float_offset) * scale
    )
    expected = compute_holdout_brier(model, X, y, seed)
    assert compute_holdout_brier(model, transformed_X, y, seed) == pytest.approx(expected, rel=0.05)


@each_estimator
@pytest.mark.parametrize(
    "transform",
    [
        lambda X, rng: X.assign(
            town=X["town"].map(dict(zip(TOWNS, rng.permutation(TOWNS), strict=True)))
        ),
        lambda X, rng: X[rng.permutation(X.columns)],
    ],
    ids=["renamed categories", "reordered columns"],
)
def test_invariant_to_names_and_order(model, transform):
    ratios = []
    for seed in range(6):
        X, y = make_customer_data(seed)
        transformed_X = transform(X, np.random.default_rng(seed))
        transformed_score = compute_holdout_brier(model, transformed_X, y, seed)
        ratios.append(transformed_score / compute_holdout_brier(model, X, y, seed))
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


@each_estimator
@DETERMINISTIC_SETTINGS
@given(seed=SEEDS)
def test_invariant_to_table_library(model, seed):
    X, y = make_customer_data(seed, 300)
    columns = {name: column.tolist() for name, column in X.items()}
    timestamps = np.datetime64("2024-01-01T00:00:00", "us") + X["visits"].to_numpy() * 10**6
    columns |= {"timestamp": timestamps.tolist(), "code": (X["visits"] + 4 * 10**17).tolist()}
    columns["size"][3] = None
    columns["town"][5] = None
    tables = pd.DataFrame(columns), pl.DataFrame(columns), np.array([*columns.values()], object).T
    pandas_result, polars_result, numpy_result = (
        fit_clone(model, table[:200], y[:200], seed).predict_proba(table[200:]) for table in tables
    )
    assert_array_equal(polars_result, pandas_result)
    assert_array_equal(numpy_result, pandas_result)


@settings(DETERMINISTIC_SETTINGS, max_examples=60)
@given(
    seed=SEEDS,
    centers=st.lists(st.sampled_from([0, 10**9, -(10**12), 4 * 10**17]), min_size=1, max_size=3),
    value_range=st.sampled_from([3, 1000, 10**9]),
    dtype=st.sampled_from(["int64", "Int64", object, "M8[ns]", "m8[us]"]),
)
def test_encoding_preserves_integer_order(seed, centers, value_range, dtype):
    rng = np.random.default_rng(seed)
    if "8[" in str(dtype):  # Times are converted to float64 seconds, which have 15 digits.
        centers = np.clip(centers, -(10**12), 10**12)
    values = np.unique(rng.choice(centers, 600) + rng.integers(value_range, size=600))
    table = pd.DataFrame({"a": values}).astype(dtype)
    encoder = TableEncoder().fit(table[::2])
    assert (np.diff(encoder.transform(table[::2])[:, 0]) > 0).all()
    assert (np.diff(encoder.transform(table)[:, 0]) >= 0).all()


@pytest.mark.parametrize("centers", [[1e8], [0, 1e8], [52, 1e9, -1e9]], ids=str)
@pytest.mark.parametrize("scale", [1, 1e-60])
def test_offset_floats_stay_distinct(centers, scale):
    X = np.sort(np.add.outer(centers, np.arange(500) / 499), axis=None)[:, None] * scale
    original_X = X.copy()
    assert (np.diff(TableEncoder().fit_transform(X)[:, 0]) > 0).all()
    assert_array_equal(X, original_X)


def test_typical_floats_only_rounded():
    rng = np.random.default_rng(0)
    sums = rng.integers(9, size=50_000) / 10 + rng.integers(9, size=50_000) / 10
    X = np.c_[rng.normal(size=50_000), sums, rng.lognormal(0, 8, 50_000)]
    assert_array_equal(TableEncoder().fit_transform(X), X.astype(np.float32))


@pytest.mark.parametrize("forest", [ForestClassifier(3), RandomForestClassifier(3)], ids=repr)
def test_rules_use_original_values(forest):
    codes = 400_000_000 + np.arange(200) % 10
    market = fit_clone(MarketClassifier(forest), codes[:, None], codes > 400_000_004)
    assert {leaf.rule for leaf in market.richest(6)} == {"x0 <= 400000004.5", "x0 > 400000004.5"}


@each_estimator
@pytest.mark.parametrize("first_town_fraction", [0.1, 0.6])
@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_unseen_category_predicts_near_prior(model, first_town_fraction, missing_fraction):
    if not isinstance(model, WeightedVoteClassifier) and model.get_params().get("estimator"):
        model = MarketClassifier([("trees", ForestClassifier()), LINEAR_MEMBER])
    elif isinstance(model, WeightedVoteClassifier):  # Its members give labels, not probabilities.
        first_town_fraction = 0.1
    rng = np.random.default_rng(0)
    town = np.where(rng.random(2000) < first_town_fraction, "Aachen", rng.choice(TOWNS[1:], 2000))
    y = sample_labels(np.where(town == "Aachen", 3, -3), rng)
    town = np.where(rng.random(2000) < missing_fraction, None, town)
    X = pd.DataFrame({"town": town, "x": rng.random(2000)})
    mean_probability = fit_clone(model, X, y).predict_proba(X.assign(town="Zurich"))[:, 1].mean()
    assert mean_probability == pytest.approx(y.mean(), abs=0.2)


@each_estimator
@pytest.mark.parametrize("missing_count", [0, 5, 100])
def test_missing_not_treated_as_minimum(model, missing_count):
    error_rates = []
    for seed in range(3):
        X, y = make_noisy_data(1000, seed, bias=1)
        X_test, y_test = make_noisy_data(1000, 9, bias=1)
        X[:missing_count, 0] = np.nan
        X_test[:, 0] = np.nan
        error_rates.append(1 - fit_clone(model, X, y, seed).score(X_test, y_test))
    assert np.mean(error_rates) < 0.42  # Treating a missing value as the minimum gives 0.65.


def test_learns_informative_missingness():
    X, y = make_noisy_data(600, 0)
    X[(y == 1) & (X[:, 2] > 0), 0] = np.nan
    is_missing = np.isnan(X[300:, 0])
    forest = fit_clone(ForestClassifier(), X[:300], y[:300])
    assert forest.predict(X[300:][is_missing]).mean() > 0.95


@pytest.mark.parametrize(
    ("training_values", "test_values"),
    [
        (["1", "2"], [1, 2]),
        (["True", "False"], [True, False]),
        (["1", "x"], np.array([1, "x"], object)),
        (pd.Categorical([1, 2]), ["1", "2"]),
    ],
)
def test_rejects_changed_category_type(training_values, test_values):
    encoder = TableEncoder().fit(pd.DataFrame({"plan": training_values}))
    with pytest.raises(ValueError, match="Column 'plan' of X held"):
        encoder.transform(pd.DataFrame({"plan": test_values}))


@pytest.mark.parametrize("nodes", ["leaves", "all"])
def test_categorical_splits_preserve_leaves(nodes):
    X, _ = make_customer_data(0, 500)
    y = X["town"].isin(TOWNS[::2])
    X = X.astype({"town": "category"})
    forest = RandomForestClassifier(10, categorical_features=[0])
    market = fit_clone(MarketClassifier(forest, nodes=nodes, epochs=0), X, y)
    assert market.score(X, y) == 1
    if nodes == "leaves":
        assert_allclose(market.predict_proba(X), market.estimators_[0].predict_proba(X))


def test_unknown_tree_layout_falls_back(monkeypatch):
    X, y = make_noisy_data(300, 0)
    market = MarketClassifier(RandomForestClassifier(10), epochs=2)
    expected = fit_clone(market, X, y).predict_proba(X)
    monkeypatch.setattr("apm.forest.from_sklearn._KNOWN_FIELDS", {"threshold"})
    market = fit_clone(market, X, y)
    assert_array_equal(market.predict_proba(X), expected)
    assert market.richest(1)[0].rule == "where its forest sends the row"


@pytest.mark.parametrize("extra_members", [[], [LINEAR_MEMBER]])
@pytest.mark.parametrize("ensemble_class", [MarketClassifier, WeightedVoteClassifier])
def test_wrapped_forest_accepts_text(ensemble_class, extra_members):
    X, y = make_customer_data(0, 300)
    wrapper = VotingClassifier([("trees", ForestClassifier(10)), *extra_members], voting="soft")
    ensemble = fit_clone(ensemble_class([("wrapper", wrapper)]), X, y)
    assert ensemble.estimators_[0].score(X, y) > 0.75


class ConfigProbeClassifier(DummyClassifier):
    """Predicts class 1 if the calling thread has assume_finite=True, and otherwise class 0."""

    def predict_proba(self, X):
        return np.tile(np.eye(2)[int(get_config()["assume_finite"])], (len(X), 1))


def test_threads_inherit_sklearn_config():
    X, y = make_noisy_data(2000, 0)
    market = MarketClassifier([("probe", ConfigProbeClassifier())], epochs=0, n_jobs=2).fit(X, y)
    with config_context(assume_finite=True):
        assert market.predict(X).all()
