"""Supported types and sizes of `X` and `y`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from market_problems import (
    FullDomain,
    each_betting,
    make_frame,
    make_market,
    make_split,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from apm import ForestClassifier, MarketClassifier, Specialist, WeightedVoteClassifier
from apm.utils import dataframe


@pytest.mark.parametrize("class_names", [[2, 4], [-1, 1], ["no", "yes"], [False, True]])
@pytest.mark.parametrize("model", [ForestClassifier(2, random_state=0), make_market()])
def test_label_type_invariance(model, class_names):
    X, y, X_test, _ = make_split(2)
    expected = clone(model).fit(X, y).predict_proba(X_test)
    model = clone(model).fit(X, np.array(class_names)[y])
    assert_array_equal(model.predict_proba(X_test), expected)
    assert_array_equal(model.predict(X_test), np.array(class_names)[expected.argmax(axis=1)])


@pytest.fixture(
    scope="module",
    params=[
        ForestClassifier(20),
        MarketClassifier(ForestClassifier(20)),
        MarketClassifier(RandomForestClassifier(20)),
        MarketClassifier([("linear", LogisticRegression())]),
        MarketClassifier([("linear", Specialist(LogisticRegression(), FullDomain()))]),
        WeightedVoteClassifier([("linear", LogisticRegression())]),
    ],
    ids=repr,
)
def frame_model(request):
    """A model that was fitted on a frame of mixed types with weights, then pickled and loaded."""
    frame, y = make_frame()
    model = clone(request.param).set_params(random_state=0).fit(frame, y, 1 + np.arange(300) % 2)
    return pickle.loads(pickle.dumps(model))


def test_frame_sets_feature_names(frame_model):
    assert frame_model.feature_names_in_.tolist() == ["city", "age", "size"]


def test_text_column_is_learned(frame_model):
    frame, y = make_frame()
    assert_array_equal(frame_model.predict(frame), y)


def test_unseen_category_gives_probabilities(frame_model):
    frame, _ = make_frame()
    assert_allclose(frame_model.predict_proba(frame.assign(city="unseen")).sum(axis=1), 1)


def test_reordered_columns_raise(frame_model):
    frame, _ = make_frame()
    with pytest.raises(ValueError, match="same order"):
        frame_model.predict(frame[["age", "city", "size"]])


@pytest.mark.filterwarnings("ignore:The frozen members")
@pytest.mark.parametrize("nodes", ["leaves", "all"])
@pytest.mark.parametrize("forest_class", [ForestClassifier, RandomForestClassifier])
def test_chunked_sparse_input_matches_dense(forest_class, nodes, monkeypatch):
    X, y, *_ = make_split()
    X = np.maximum(X, 0)
    forest = FrozenEstimator(forest_class(10, random_state=0).fit(X, y))
    dense_market = MarketClassifier(forest, nodes=nodes, random_state=0).fit(X, y)
    monkeypatch.setattr("apm.estimators.market.members.CHUNK_ELEMENT_COUNT", 100)
    market = clone(dense_market).fit(sparse.coo_array(X), y)
    assert_allclose(market.validation_scores_, dense_market.validation_scores_)
    assert_allclose(market.predict_proba(sparse.csc_matrix(X)), dense_market.predict_proba(X))


@each_betting
def test_parallel_prediction_matches_serial(betting, monkeypatch):
    """The inputs are read-only, and are split into chunks for concurrent callers."""
    X, y, X_test, _ = make_split()
    serial = MarketClassifier(betting=betting, epochs=1, random_state=0).fit(X, y)
    expected = serial.predict_proba(X_test)
    X = X.astype(np.float32)
    X_test = X_test.astype(np.float32)
    for array in (X, y, X_test):
        array.flags.writeable = False
    monkeypatch.setattr(dataframe, "CHUNK_ELEMENT_COUNT", 200)
    market = clone(serial).set_params(n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(2) as executor:
        for result in executor.map(market.predict_proba, [X_test] * 4):
            assert_array_equal(result, expected)
    assert_array_equal(market.predict(X_test), expected.argmax(axis=1))


@pytest.mark.parametrize("row_count", [1, 2, 25])
def test_tiny_data_sets(row_count):
    """The labels include a single class, and classes with only one row."""
    X = np.arange(float(row_count))[:, None]
    for y in (np.zeros(row_count, int), np.arange(row_count), np.minimum(np.arange(row_count), 2)):
        for members in (ForestClassifier(3), [("tree", DecisionTreeClassifier())]):
            probabilities = MarketClassifier(members, random_state=0).fit(X, y).predict_proba(X)
            assert probabilities.shape == (row_count, len(set(y)))
            assert_allclose(probabilities.sum(axis=1), 1)
