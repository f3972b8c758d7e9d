"""Rows that are not independent of each other: duplicates, groups and weights."""

from itertools import product

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    ESTIMATORS,
    LINEAR_MEMBER,
    compute_test_brier,
    each_estimator,
    fit_clone,
    make_noisy_data,
    sample_labels,
)
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from apm import AutoMarketClassifier, ForestClassifier, MarketClassifier, WeightedVoteClassifier
from apm.estimators.inner_cv import iter_inner_folds, split_holdout
from apm.estimators.training_data import TrainingData

each_ensemble = pytest.mark.parametrize(
    "ensemble_class", [MarketClassifier, WeightedVoteClassifier]
)


def make_binary_data(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(row_count, 10))
    return X, sample_labels(2 * X[:, 0] + X[:, 1] - 1.5, rng)


@each_estimator
@pytest.mark.parametrize("make_data", [make_noisy_data, make_binary_data])
@pytest.mark.parametrize("repetition", ["uniform", "random", "weights"])
def test_repeated_rows_preserve_brier_score(model, make_data, repetition):
    ratios = []
    test = make_data(2000, 99)
    for seed in range(4):
        X, y = make_data(400, seed)
        rng = np.random.default_rng(seed)
        repeat_counts = np.full(400, 2) if repetition == "uniform" else rng.integers(1, 5, 400)
        row_indices = rng.permutation(np.repeat(range(400), repeat_counts))
        if repetition == "weights":
            repeated_brier = compute_test_brier(
                model, (X, y), test, seed, sample_weight=repeat_counts
            )
        else:
            repeated_brier = compute_test_brier(model, (X[row_indices], y[row_indices]), test, seed)
        ratios.append(repeated_brier / compute_test_brier(model, (X, y), test, seed))
    assert np.mean(ratios) < 1.03


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_oversampling_matches_sample_weights(convert):
    X, y = make_noisy_data(300, 0, bias=-2)
    X_test, _ = make_noisy_data(1000, 1)
    repeat_counts = np.where(y, np.random.default_rng(0).integers(3, 9, 300), 1)
    row_indices = np.repeat(range(300), repeat_counts)
    model = AutoMarketClassifier()
    expected = fit_clone(model, X, y, sample_weight=repeat_counts).predict_proba(X_test)
    actual = fit_clone(model, convert(X[row_indices]), y[row_indices]).predict_proba(X_test)
    assert_allclose(actual.mean(axis=0), expected.mean(axis=0), atol=0.02)
    assert np.abs(actual - expected).mean() < 0.05


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).integers(2, size=(300, 3)),
        np.random.default_rng(0).integers(2, size=(600, 8)),
        np.random.default_rng(0).integers(200, size=(800, 1)),
        np.eye(100)[np.random.default_rng(0).integers(100, size=500)],
        np.random.default_rng(0).integers(4, size=(400, 3)) / 7,
        np.tile(list(product([0, 1], repeat=5)), (4, 1)),
        np.random.default_rng(0).normal(size=(30, 4))[
            np.random.default_rng(0).integers(30, size=900)
        ],
    ],
    ids=["3 bits", "8 bits", "codes", "one-hot", "fractions", "factorial design", "few distinct"],
)
@pytest.mark.parametrize("noise_rate", [0, 0.2])
def test_chance_collisions_stay_independent(X, noise_rate):
    unique_row_ids = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=len(X))[unique_row_ids] ^ (rng.random(len(X)) < noise_rate)
    ungrouped_forest = fit_clone(ForestClassifier(5), X, y, groups=np.arange(len(X)))
    assert_array_equal(fit_clone(ForestClassifier(5), X, y).apply(X), ungrouped_forest.apply(X))


@each_estimator
def test_grouped_near_duplicates_preserve_score(model):
    ratios = []
    test = make_noisy_data(2000, 99)
    for seed in range(3):
        X, y = make_noisy_data(300, seed)
        groups = np.repeat(range(300), 4)
        jitter = np.random.default_rng(seed).normal(0, 0.01, (1200, 5))
        train = (X[groups] + jitter, y[groups])
        grouped_brier = compute_test_brier(model, train, test, seed, groups=groups.astype(str))
        ratios.append(grouped_brier / compute_test_brier(model, (X, y), test, seed))
    assert np.mean(ratios) < 1.06


@pytest.fixture(scope="module")
def grouped_forest():
    """A forest and its groups. Each group has three rows, with the weights 0, 1.5 and 3."""
    X, y = make_noisy_data(900, 0)
    groups = np.arange(900) // 3
    weights = np.arange(900) % 3 * 1.5
    return fit_clone(ForestClassifier(30), X, y, groups=groups, sample_weight=weights), groups


def test_bootstrap_samples_whole_groups(grouped_forest):
    forest, groups = grouped_forest
    for row_indices, is_in_bag in zip(forest.estimators_samples_, forest.in_bag(), strict=True):
        assert_array_equal(is_in_bag, np.isin(groups, groups[row_indices]))
        assert is_in_bag.mean() == pytest.approx(0.63, abs=0.08)


def test_bootstrap_follows_sample_weights(grouped_forest):
    forest, _ = grouped_forest
    draw_counts = np.bincount(np.concatenate(forest.estimators_samples_) % 3)
    assert_allclose(draw_counts / draw_counts[1], [0, 1, 2], atol=0.05)


@settings(derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), group_count=st.integers(2, 40), class_count=st.integers(2, 12))
def test_inner_split_invariants(seed, group_count, class_count):
    """A split partitions the rows, divides no group, and trains on every class."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(group_count, size=60)
    y = (groups + (rng.random(60) < 0.1)) % class_count
    data = TrainingData(None, y, None, groups)
    row_order = rng.permutation(60)
    splits = list(iter_inner_folds(data, row_order))
    if group_count > 3 * class_count:
        splits.append(split_holdout(data, row_order, 0.3))
    for train, validation in splits:
        assert sorted([*train, *validation]) == list(range(60))
        assert not set(groups[train]) & set(groups[validation])
        assert set(y[train]) == set(y)


@pytest.mark.parametrize("groups", [[1, 2], [np.nan] * 50, ["a", None] * 25])
def test_invalid_groups_raise(groups):
    with pytest.raises(ValueError, match="groups"):
        ForestClassifier().fit(*make_noisy_data(50, 0), groups=groups)


@each_estimator
def test_routed_groups_reach_fit(model):
    X, y = make_noisy_data(120, 0)
    groups = np.arange(120) // 4
    model = fit_clone(model, X, y)
    with config_context(enable_metadata_routing=True):
        options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}
        cv_results = cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": groups}, **options
        )
    row_indices = cv_results["indices"]["train"][0]
    expected = fit_clone(
        model, X[row_indices], y[row_indices], groups=groups[row_indices]
    ).predict_proba(X)
    assert_array_equal(cv_results["estimator"][0].predict_proba(X), expected)
    assert (fit_clone(model, X[row_indices], y[row_indices]).predict_proba(X) != expected).any()


@each_ensemble
@pytest.mark.parametrize("is_routing_enabled", [False, True])
def test_members_receive_fit_metadata(ensemble_class, is_routing_enabled):
    X, y = make_noisy_data(200, 0)
    groups = np.arange(200) // 2
    weights = 1.0 + 4 * y
    search = GridSearchCV(LINEAR_MEMBER[1], {"alpha": [1]}, cv=GroupKFold(2))
    members = [
        ("scaled", make_pipeline(StandardScaler(), LINEAR_MEMBER[1])),
        ("search", search),
        LINEAR_MEMBER,
    ]
    with config_context(enable_metadata_routing=is_routing_enabled):
        ensemble = fit_clone(ensemble_class(members), X, y, sample_weight=weights, groups=groups)
    expected = LogisticRegression().fit(X, y, weights).predict_proba(X)
    assert len(ensemble.estimators_) == len(members)
    for member in ensemble.estimators_:
        assert_allclose(member.predict_proba(X), expected, atol=0.01)


@each_ensemble
@pytest.mark.parametrize("is_requested", [False, True])
def test_member_metadata_requests_are_respected(ensemble_class, is_requested):
    X, y = make_noisy_data(200, 0)
    with config_context(enable_metadata_routing=True):
        steps = (
            step.set_fit_request(sample_weight=is_requested)
            for step in (StandardScaler(), LogisticRegression())
        )
        model = fit_clone(
            ensemble_class([("scaled", make_pipeline(*steps))]), X, y, sample_weight=1.0 + 4 * y
        )
    expected_mean = np.average(X, axis=0, weights=1 + 4 * y if is_requested else None)
    assert_allclose(model.estimators_[0][0].mean_, expected_mean)


@each_estimator
def test_balanced_weights_favor_minority_class(model):
    X, y = make_noisy_data(2000, 0, bias=-4)
    X_test, y_test = make_noisy_data(10_000, 1, bias=-4)
    X_minority = X_test[y_test == 1]
    weighted_model = fit_clone(model, X, y, sample_weight=compute_sample_weight("balanced", y))
    weighted_mean = weighted_model.predict_proba(X_minority)[:, 1].mean()
    assert weighted_mean > fit_clone(model, X, y).predict_proba(X_minority)[:, 1].mean()
    if isinstance(model, AutoMarketClassifier):
        test_weights = compute_sample_weight("balanced", y_test)
        probabilities = weighted_model.predict_proba(X_test)
        assert log_loss(y_test, probabilities, sample_weight=test_weights) < 0.62


def test_high_weight_rows_are_validated():
    X, y = make_noisy_data(600, 0)
    test = make_noisy_data(2000, 1)
    weights = np.where(np.arange(600) < 150, 30, 1)
    weighted_model = fit_clone(ESTIMATORS["auto"], X, y, sample_weight=weights)
    subset_brier = compute_test_brier(ESTIMATORS["auto"], (X[:150], y[:150]), test)
    assert naive.compute_brier_score(weighted_model, *test) < 1.03 * subset_brier
