"""`ForestRegressor`'s trees, compared with an exhaustive search and with scikit-learn."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_problems import AFFINE_MAPS, TARGET_TRANSFORMS, compute_rmse, make_regression
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from apm import ForestRegressor
from apm.forest.averaging import predict_out_of_bag
from apm.forest.node_paths import NodePaths
from apm.forest.trees import FEATURE, THRESHOLD


class Node(NamedTuple):
    rows: np.ndarray  # the bootstrap rows that reach the node, with repeats
    feature: int | None = None  # None at a leaf
    threshold: float | None = None


@pytest.fixture(params=["best", "random"])
def splitter(request):
    return request.param


def fit_tree(X, y, **params):
    """Fit one tree on all features. Return it and its nodes, which start with its leaves."""
    model = ForestRegressor(1, max_features=None, random_state=0, **params).fit(X, y)
    forest = model.forest_
    sample = model.estimators_samples_[0]
    paths = NodePaths(forest).append_ancestors(model.apply(X[sample]).T)
    conditions = [()] * forest.n_leaves
    conditions += [(split[FEATURE], split[THRESHOLD].view(np.float32)) for split in forest.splits]
    return forest, [
        Node(sample[(paths == index).any(axis=0)], *condition)
        for index, condition in enumerate(conditions)
    ]


def compute_split_error(y, goes_right):
    return sum(len(part) * np.var(part) for part in (y[goes_right], y[~goes_right]))


def assert_optimal_splits(X, y, nodes):
    splits = [node for node in nodes if node.feature is not None]
    assert len(splits) > 5
    for rows, feature, threshold in splits:
        min_error = min(
            compute_split_error(y[rows], column > value)
            for column in X[rows].T
            for value in np.unique(column)[:-1]
        )
        error = compute_split_error(y[rows], X[rows, feature] > threshold)
        assert error - min_error <= 1e-6 * len(rows) * np.var(y[rows])


@pytest.mark.parametrize("target", TARGET_TRANSFORMS)
def test_splits_minimize_squared_error(target):
    X, y = make_regression(120, target)
    X[:, 1] = (3 * X[:, 1]).round()
    assert_optimal_splits(X, y, fit_tree(X, y)[1])


def test_outlier_keeps_other_splits_optimal():
    X, y = make_regression(120)
    y[fit_tree(X, y)[1][0].rows[0]] = 1e9
    assert_optimal_splits(X, y, fit_tree(X, y)[1])


def test_thresholds_are_midpoints():
    X, y = make_regression(300)
    forest, nodes = fit_tree(X, y)
    for rows, feature, threshold in nodes[forest.n_leaves :]:
        values = X[rows, feature]
        midpoint = (values[values <= threshold].max() + values[values > threshold].min()) / 2
        assert threshold == pytest.approx(midpoint, abs=1e-6)


def test_leaves_hold_moments(splitter):
    X, y = make_regression(300)
    X[::7, 0] = np.nan
    forest, nodes = fit_tree(X, y, splitter=splitter)
    targets = [y[node.rows] for node in nodes[: forest.n_leaves]]
    assert_array_equal(forest.leaf_weight, list(map(len, targets)))
    assert_allclose(forest.leaves.mean, list(map(np.mean, targets)), atol=1e-12)
    assert_allclose(forest.leaves.std, list(map(np.std, targets)), atol=1e-12)


def test_leaves_match_stopping_criteria(splitter):
    X, y = make_regression(300, "integer")
    for rows, feature, _ in fit_tree(X, y, splitter=splitter)[1]:
        assert (len(set(rows)) < 5 or len(set(y[rows])) == 1) == (feature is None)


def test_random_thresholds_are_uniform():
    """The informative feature is the second lane of the second block."""
    X = np.zeros((1000, 10), np.float32)
    X[:, 9] = np.arange(1000)
    model = ForestRegressor(400, splitter="random", min_samples_split=590, random_state=0)
    forest = model.fit(X, X[:, 9]).forest_
    thresholds = forest.splits[forest.first_split[:-1], THRESHOLD].view(np.float32)
    assert np.histogram(thresholds, 4, (0, 1000))[0].min() > 75


def test_rmse_matches_sklearn(splitter):
    X, y = make_regression(3000)
    peer_type = RandomForestRegressor if splitter == "best" else ExtraTreesRegressor
    params = {"max_features": 0.5, "min_samples_split": 5, "random_state": 0}
    models = (
        ForestRegressor(400, splitter=splitter, **params),
        peer_type(400, bootstrap=True, **params),
    )
    actual, expected = (
        compute_rmse(model.fit(X[:500], y[:500]).predict(X[500:]), y[500:]) for model in models
    )
    assert actual == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("name", AFFINE_MAPS)
def test_affine_target_maps_predictions(name, splitter):
    scale, offset = AFFINE_MAPS[name]
    X, y = make_regression(300)
    model = ForestRegressor(10, splitter=splitter, random_state=0)
    expected = model.fit(X, y).predict(X)
    actual = (model.fit(X, scale * y + offset).predict(X) - offset) / scale
    assert np.quantile(np.abs(actual - expected), 0.9) < 5e-4  # Rounding can decide a tie.


@pytest.mark.parametrize("value", [0.0, 0.1, -1e300, 5e-324])
def test_constant_target_is_exact(value):
    X, _ = make_regression(300)
    model = ForestRegressor(7).fit(X, np.full(300, value))
    assert model.forest_.n_leaves == 7
    assert_array_equal(model.predict(X), value)


@pytest.mark.parametrize("missing_value", [-1.0, 1.0])
def test_missing_values_follow_similar_targets(missing_value):
    X, _ = make_regression(400)
    y = np.sign(X[:, 0]).astype(float)
    X[:100, 0] = np.nan
    y[:100] = missing_value
    model = ForestRegressor(10, max_features=None, min_samples_split=230, random_state=0).fit(X, y)
    assert_allclose(model.predict(X[:100]), missing_value, atol=0.05)


def test_zero_weight_rows_are_ignored():
    X, y = make_regression(300)
    weights = np.arange(300) % 2
    model = ForestRegressor(5, random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    assert_array_equal(model.fit(X, np.where(weights, y, 1e9), weights).predict(X), expected)


def test_bootstrap_samples_whole_groups():
    X, y = make_regression(300)
    in_bag = ForestRegressor(5).fit(X, y, groups=np.arange(300) // 3).in_bag().reshape(5, -1, 3)
    assert_array_equal(in_bag.all(axis=2), in_bag.any(axis=2))


def test_results_are_independent_of_n_jobs(splitter):
    X, y = make_regression(3000)
    serial, parallel = (
        ForestRegressor(9, splitter=splitter, n_jobs=n_jobs, random_state=0).fit(X, y).predict(X)
        for n_jobs in (1, 3)
    )
    assert_array_equal(serial, parallel)


def test_unseen_category_gets_typical_prediction():
    X = pd.DataFrame({"shop": ["a", "b", None] * 100})
    model = ForestRegressor(32, random_state=0).fit(X, [0.0, 2.0, 50.0] * 100)
    assert model.predict(pd.DataFrame({"shop": ["new"]})) == pytest.approx(1, abs=0.5)


def test_out_of_bag_predictions():
    X, y = make_regression(300)
    model = ForestRegressor(4, random_state=0).fit(X, y)
    tree_predictions = np.ma.array(model.forest_.leaves.mean[model.apply(X).T], mask=model.in_bag())
    expected = tree_predictions.mean(axis=0).filled(np.nan)
    assert np.isnan(expected).any()
    assert_allclose(predict_out_of_bag(model.forest_, X, model.in_bag()), expected, atol=1e-12)
