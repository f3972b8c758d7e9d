"""`ForestClassifier`'s trees, compared with an exhaustive search and with scikit-learn."""

from typing import NamedTuple

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from apm import ForestClassifier
from apm.market.nodes import NodeParticipants

FEATURE_TYPES = ["continuous", "tied", "missing"]
INVALID_PARAMETERS = [
    {"n_estimators": 0},
    {"n_estimators": 2.5},
    {"max_features": "log"},
    {"max_features": 0},
    {"max_features": 1.5},
    {"max_features": np.nan},
    {"min_samples_split": 1},
    {"splitter": "good"},
    {"n_jobs": 0},
    {"n_jobs": "two"},
]


class Node(NamedTuple):
    rows: np.ndarray  # the bootstrap rows that reach the node, with repeats
    goes_left: np.ndarray | None  # a mask over `rows`; None at a leaf
    probabilities: np.ndarray


def make_data(n_rows, n_classes, feature_type):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 4))
    y = np.floor((X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n_rows)) * n_classes / 4) % n_classes
    X = X.round(3)  # scikit-learn does not split between values less than 1e-7 apart.
    if feature_type == "tied":
        X = np.c_[X[:, 0].round(1), X[:, 1].round(), X[:, 2] > 0, np.zeros(n_rows)]
    if feature_type == "missing":
        X[rng.random(X.shape) < 0.2] = np.nan
    return X.astype(np.float32), y.astype(int)


def fit_tree_nodes(X, y, **params):
    """Fit one tree, and return its nodes.

    `Node.goes_left` is true for missing values, as it is during the threshold search.
    """
    forest = ForestClassifier(1, random_state=0, **params).fit(X, y)
    sample = forest.estimators_samples_[0]
    participants = NodeParticipants(forest.forest_, inner=True)
    active, beliefs, _, n_nodes, n_classes = participants.compute_participation(X[sample])
    paths = {
        tuple(participants.ancestry.get_path_conditions(index)): index for index in range(n_nodes)
    }
    row_masks = {path: (active == index).any(axis=0) for path, index in paths.items()}
    left_children = {path[:-1]: path for path in paths if path and not path[-1][2]}
    nodes = []
    for path, index in paths.items():
        rows = sample[row_masks[path]]
        goes_left = None
        if path in left_children:
            left_path = left_children[path]
            feature = left_path[-1][0]
            goes_left = row_masks[left_path][row_masks[path]] | np.isnan(X[rows, feature])
        nodes.append(Node(rows, goes_left, beliefs.to_dense(np.array([index]), n_classes)[0]))
    return nodes


def assert_class_frequencies(y, nodes):
    classes = np.unique(y)
    for node in nodes:
        expected = (y[node.rows, None] == classes).mean(axis=0)
        assert_allclose(node.probabilities, expected, atol=1e-6)


@pytest.fixture(scope="module", params=FEATURE_TYPES)
def feature_type(request):
    return request.param


@pytest.fixture(scope="module", params=[2, 9])
def full_tree(request, feature_type):
    """X, y and the nodes of a fully grown tree that evaluates all features."""
    X, y = make_data(120, request.param, feature_type)
    nodes = fit_tree_nodes(X, y, max_features=None)
    assert len(nodes) > 15
    return X, y, nodes


@pytest.fixture(scope="module")
def optimal_costs(full_tree):
    X, y, nodes = full_tree
    return [naive.find_min_split_cost(X[node.rows], y[node.rows]) for node in nodes]


@pytest.fixture(scope="module", params=[(200, 3), (1500, 100), (20_000, 2)], ids=str)
def shallow_tree(request, feature_type):
    """X, y and the nodes of a tree that evaluates all features and splits only large nodes."""
    n_rows, n_classes = request.param
    X, y = make_data(n_rows, n_classes, feature_type)
    return X, y, fit_tree_nodes(X, y, max_features=None, min_samples_split=n_rows // 12)


@pytest.fixture(scope="module", params=["best", "random"])
def digits_forest(request):
    """X, y and a forest fitted on the even rows."""
    X, y = load_digits(return_X_y=True)
    return X, y, ForestClassifier(40, splitter=request.param, random_state=0).fit(X[::2], y[::2])


def test_splits_have_minimum_cost(full_tree, optimal_costs):
    _, y, nodes = full_tree
    for node, expected in zip(nodes, optimal_costs, strict=True):
        if node.goes_left is not None:
            cost = naive.compute_split_cost(y[node.rows], node.goes_left)
            assert cost == pytest.approx(expected, abs=1e-6)


def test_leaves_match_stopping_criteria(full_tree, optimal_costs):
    _, y, nodes = full_tree
    for node, cost in zip(nodes, optimal_costs, strict=True):
        should_stop = len(set(node.rows)) < 5 or len(set(y[node.rows])) == 1 or cost == np.inf
        assert should_stop == (node.goes_left is None)


def test_full_tree_stores_class_frequencies(full_tree):
    _, y, nodes = full_tree
    assert_class_frequencies(y, nodes)


def test_shallow_tree_stores_class_frequencies(shallow_tree):
    _, y, nodes = shallow_tree
    assert_class_frequencies(y, nodes)


def test_split_costs_match_sklearn(shallow_tree):
    X, y, nodes = shallow_tree
    X_imputed = np.nan_to_num(X, nan=-99)
    stump = DecisionTreeClassifier(criterion="entropy", max_depth=1, random_state=0)
    splits = [node for node in nodes if node.goes_left is not None]
    assert len(splits) > 5
    for rows, goes_left, _ in splits:
        sklearn_goes_left = stump.fit(X_imputed[rows], y[rows]).apply(X_imputed[rows]) == 1
        expected = naive.compute_split_cost(y[rows], sklearn_goes_left)
        assert naive.compute_split_cost(y[rows], goes_left) == pytest.approx(
            expected, rel=1e-7, abs=1e-6
        )


def test_single_feature_tree_matches_sklearn():
    X, y = make_data(2000, 5, "continuous")
    X = X[:, :1]
    X_test = np.random.default_rng(0).normal(size=(2000, 1))
    forest = ForestClassifier(1, min_samples_split=100, random_state=0).fit(X, y)
    draw_counts = np.bincount(forest.estimators_samples_[0], minlength=len(y))
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_split=100).fit(X, y, draw_counts)
    assert tree.get_n_leaves() > 15
    assert_allclose(forest.predict_proba(X_test), tree.predict_proba(X_test))


def test_accuracy_matches_sklearn(digits_forest):
    X, y, forest = digits_forest
    baseline = RandomForestClassifier(40, criterion="entropy", min_samples_split=5, random_state=0)
    baseline.fit(X[::2], y[::2])
    assert forest.score(X[1::2], y[1::2]) > baseline.score(X[1::2], y[1::2]) - 0.02


def test_results_are_independent_of_n_jobs(digits_forest):
    X, y, forest = digits_forest
    parallel_forest = clone(forest).set_params(n_jobs=2).fit(X[::2], y[::2])
    assert_array_equal(parallel_forest.predict_proba(X), forest.predict_proba(X))
    assert_array_equal(parallel_forest.apply(X), forest.apply(X))


def test_bootstrap_samples_follow_weights():
    X, y = make_data(900, 2, "tied")
    weights = np.arange(900) % 3
    samples = ForestClassifier(30, random_state=0).fit(X, y, weights).estimators_samples_
    assert {len(sample) for sample in samples} == {900}
    draws_by_weight = np.bincount(weights[np.concatenate(samples)])
    assert draws_by_weight[0] == 0
    assert draws_by_weight[2] / draws_by_weight[1] == pytest.approx(2, rel=0.05)


def test_float32_edge_values_are_separated():
    max_float = np.finfo(np.float32).max
    values = [np.nan, -max_float, -1e-45, 0, 1e-45, 1, 1 + 2**-23, max_float / 2, max_float]
    X = np.repeat(values, 30).astype(np.float32)[:, None]
    y = np.repeat(range(9), 30)
    forest = ForestClassifier(3, min_samples_split=2, random_state=0).fit(X, y)
    assert_array_equal(forest.predict_proba(X), np.eye(9)[y])


def test_constant_features_are_skipped():
    y = np.arange(100) % 2
    X = np.c_[np.zeros((100, 30)), y]
    forest = ForestClassifier(10, max_features=1, random_state=0).fit(X, y)
    assert_array_equal(forest.predict_proba(X), np.eye(2)[y])


def test_constant_data_gives_single_leaves():
    y = np.arange(100) % 2
    X = np.zeros((100, 30))
    forest = ForestClassifier(10, max_features=1, random_state=0).fit(X, y)
    assert_array_equal(forest.apply(X[:1]), [range(10)])


@pytest.mark.parametrize("params", INVALID_PARAMETERS, ids=str)
def test_error_names_invalid_parameter(params):
    X, y = make_data(60, 3, "tied")
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        ForestClassifier(3, random_state=0).set_params(**params).fit(X, y)


@pytest.mark.parametrize("params", INVALID_PARAMETERS, ids=str)
def test_failed_refit_preserves_model(params):
    X, y = make_data(60, 3, "tied")
    forest = ForestClassifier(3, random_state=0).fit(X, y)
    valid_params = forest.get_params()
    expected = forest.predict_proba(X)
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        forest.set_params(**params).fit(X[:, :2], y)
    assert_array_equal(forest.set_params(**valid_params).predict_proba(X), expected)
