"""The duplicate rule, and the estimators' `duplicates` parameter."""

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from problems import MEMBERS, each_estimator, fit_clone, make_noisy_data
from sklearn.base import clone
from sklearn.datasets import load_iris

from apm import AutoMarketClassifier, ForestClassifier, MarketClassifier, WeightedVoteClassifier
from apm.preprocessing.duplicates import find_duplicate_groups

rng = np.random.default_rng(0)


def make_correlated_ratings(row_count, column_count, level_count):
    latent = 1.5 * rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, column_count))
    return np.digitize(latent, np.quantile(latent, np.arange(1, level_count) / level_count))


def make_one_hot(row_count, block_count):
    return np.hstack([np.eye(10)[rng.integers(10, size=row_count)] for _ in range(block_count)])


def make_snapshots(month_count):
    """Return each customer's row for every month until churn, and the active customers' risks."""
    rng = np.random.default_rng(0)
    customers = np.c_[rng.normal(50, 15, 800).round(2), rng.integers(300, 850, (800, 2))]
    risks = 1 / (1 + np.exp(4.4 - 0.04 * (customers[:, 0] - 50)))
    churn_months = rng.geometric(risks)
    row_counts = np.minimum(churn_months, month_count)
    y = np.zeros(row_counts.sum(), bool)
    y[row_counts.cumsum() - 1] = churn_months <= month_count
    is_active = churn_months > month_count
    return np.repeat(customers, row_counts, axis=0), y, customers[is_active], risks[is_active]


CHANCE_TABLES = {
    "10 bits": rng.integers(2, size=(400, 10)),
    "5 levels": rng.integers(5, size=(1000, 5)),
    "sparse bits": rng.random((2000, 20)) < 0.05,
    "correlated ratings": make_correlated_ratings(2000, 5, 5),
    "correlated bits": make_correlated_ratings(2000, 12, 2),
    "one-hot blocks": make_one_hot(2000, 3),
    "code and flag": np.c_[rng.integers(200, size=1000), rng.random(1000) < 0.05],
    "common default row": rng.normal(size=(600, 6)) * (rng.random((600, 1)) < 0.5),
    "one equal pair": load_iris().data,
}
DUPLICATED_TABLES = {
    "4% repeated": rng.normal(size=(1000, 5))[np.r_[:1000, :40]],
    "bootstrap of 10 bits": rng.integers(2, size=(400, 10))[rng.integers(400, size=400)],
    "oversampled minority": rng.normal(size=(1000, 3))[np.r_[:1000, np.tile(np.arange(10), 98)]],
    "ratings three times": np.repeat(make_correlated_ratings(500, 5, 5), 3, axis=0),
    "one-hot twice": np.repeat(make_one_hot(300, 4), 2, axis=0),
    "36 snapshots": make_snapshots(36)[0],
}


@settings(derandomize=True, deadline=None, database=None)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 40), st.integers(1, 3)),
        elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, np.nan, -np.nan]),
    )
)
def test_equal_rows_match_oracle(X):
    expected = [
        next(index for index, other in enumerate(X) if np.array_equal(row, other, equal_nan=True))
        for row in X
    ]
    groups = find_duplicate_groups(X, group_all=True)
    assert_array_equal(np.arange(len(X)) if groups is None else groups, expected)


@pytest.mark.parametrize("name", CHANCE_TABLES)
def test_chance_collisions(name):
    X = CHANCE_TABLES[name].astype(np.float32)
    assert find_duplicate_groups(X, group_all=True) is not None
    assert find_duplicate_groups(X) is None


@pytest.mark.parametrize("name", DUPLICATED_TABLES)
def test_duplicates_detected(name):
    X = DUPLICATED_TABLES[name].astype(np.float32)
    _, first_indices, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
    assert_array_equal(find_duplicate_groups(X), first_indices[inverse])


def test_groups_ignore_labels():
    X = np.repeat(make_noisy_data(100, 0)[0], 3, axis=0)
    y = np.random.default_rng(0).integers(2, size=300)
    forest = fit_clone(ForestClassifier(20), X, y)
    in_bag = forest.in_bag().reshape(20, 100, 3)
    assert forest.n_duplicates_ == 200
    assert_array_equal(in_bag.all(axis=2), in_bag.any(axis=2))


@each_estimator
@pytest.mark.parametrize(
    ("duplicates", "table", "expected"),
    [
        ("auto", "twice", 50),
        ("independent", "twice", 0),
        ("auto", "bits", 0),
        ("group", "bits", 84),
    ],
)
def test_duplicate_count(model, duplicates, table, expected):
    rows = np.arange(100)
    X = (
        make_noisy_data(50, 0)[0][rows // 2]
        if table == "twice"
        else rows[:, None] // [1, 2, 4, 8] % 2
    )
    model = clone(model).set_params(duplicates=duplicates)
    assert fit_clone(model, X, rows % 3 == 0).n_duplicates_ == expected


@each_estimator
def test_invalid_duplicates(model):
    with pytest.raises(ValueError, match=r"duplicates must be one of .*got 'drop'"):
        clone(model).set_params(duplicates="drop").fit(*make_noisy_data(50, 0))


@pytest.mark.parametrize("ensemble", [MarketClassifier, WeightedVoteClassifier])
def test_members_inherit_duplicates(ensemble):
    X, y = make_noisy_data(50, 0)
    X = np.repeat(X, 2, axis=0)
    y = np.repeat(y, 2)
    model = fit_clone(ensemble(MEMBERS, duplicates="independent"), X, y)
    assert model.estimators_[0].n_duplicates_ == 0


def test_group_merges_user_groups():
    X, y = make_noisy_data(60, 0)
    X[59] = X[0]
    forest = fit_clone(ForestClassifier(30, duplicates="group"), X, y, groups=np.arange(60) // 2)
    in_bag = forest.in_bag()
    assert_array_equal(in_bag[:, 1], in_bag[:, 58])
    assert (in_bag[:, 1] != in_bag[:, 2]).any()


@pytest.mark.parametrize("month_count", [6, 18])
def test_snapshot_risk(month_count):
    X, y, active_customers, risks = make_snapshots(month_count)
    predicted = fit_clone(AutoMarketClassifier(), X, y).predict_proba(active_customers)[:, 1]
    assert 0.5 < predicted.mean() / risks.mean() < 2


def test_no_label_lookup():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 5)))
    y = rng.random(1000) < 0.1
    rows = np.r_[:1000, :40]
    model = fit_clone(AutoMarketClassifier(), X.iloc[rows], y[rows])
    assert model.predict(X[y]).mean() < 0.5
    assert naive.compute_brier_score(model, X, y) > 0.1
