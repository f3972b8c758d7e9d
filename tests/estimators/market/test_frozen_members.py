"""Members in a `FrozenEstimator`, which the market uses without refitting."""

import pickle

import naive
import numpy as np
import pytest
from market_problems import (
    make_frame,
    make_split,
)
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from apm import ForestClassifier, MarketClassifier

CLASS_NAMES = np.array(list("abcd"))


@pytest.fixture(scope="module")
def pipeline_market():
    """A frame with text and missing values, a pipeline fitted on it, and its untrained market."""
    frame, y = make_frame()
    frame = frame[["city", "size"]].astype(object).mask(np.eye(300, 2, dtype=bool))
    y[::4] = "maybe"
    encoder = OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(encoder, RandomForestClassifier(5, random_state=0)).fit(frame, y)
    return frame, pipeline, MarketClassifier(FrozenEstimator(pipeline), epochs=0).fit(frame, y)


def test_frozen_pipeline_keeps_probabilities(pipeline_market):
    frame, pipeline, market = pipeline_market
    assert_allclose(market.predict_proba(frame), pipeline.predict_proba(frame), atol=1e-12)


def test_rules_use_transformed_feature_names(pipeline_market):
    *_, market = pipeline_market
    assert "city_" in market.richest(1)[0].rule


@pytest.fixture(scope="module")
def forest():
    X, y, *_ = make_split()
    return RandomForestClassifier(20, random_state=0).fit(X, CLASS_NAMES[y])


@pytest.fixture
def two_class_market(forest):
    """A market that is fitted on only two of the frozen forest's three classes."""
    *_, X_new, y_new = make_split()
    market = MarketClassifier(FrozenEstimator(forest), eta=1e-9, epochs=1)
    return market.fit(X_new[y_new != 1], CLASS_NAMES[y_new[y_new != 1]])


def test_frozen_forest_keeps_classes(forest, two_class_market):
    X, *_ = make_split()
    assert two_class_market.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(two_class_market.predict_proba(X), forest.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("method_name", ["fit", "partial_fit"])
def test_unknown_class_raises(two_class_market, method_name):
    *_, X_new, y_new = make_split()
    with pytest.raises(ValueError, match="never seen the class 'd'"):
        getattr(two_class_market, method_name)(X_new, CLASS_NAMES[y_new + 1])


def test_member_classes_are_aligned():
    X, y, *_ = make_split()
    forest = ForestClassifier(5, random_state=0).fit(X[y > 0], y[y > 0])
    constant = DummyClassifier().fit(X[:1], [0])
    members = [("trees", FrozenEstimator(forest)), ("constant", FrozenEstimator(constant))]
    expected = np.c_[np.ones(300), 5 * forest.predict_proba(X)] / 6
    assert_allclose(MarketClassifier(members, epochs=0).fit(X, y).predict_proba(X), expected)


def test_search_never_refits_frozen_forest(monkeypatch):
    X, y, X_new, y_new = make_split()
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    pickled_trees = [pickle.dumps(tree.tree_) for tree in forest.estimators_]
    params = forest.get_params()
    monkeypatch.setattr(RandomForestClassifier, "fit", lambda *_: pytest.fail("refitted"))
    market = MarketClassifier(FrozenEstimator(forest), random_state=0)
    search = GridSearchCV(market, {"betting": list(naive.BETS)}, cv=2, error_score="raise")
    assert search.fit(X_new, y_new).best_estimator_.estimators_[0].estimator is forest
    assert [pickle.dumps(tree.tree_) for tree in forest.estimators_] == pickled_trees
    assert forest.get_params() == params


def test_frozen_apm_forest_is_unmodified():
    X, y, *_ = make_split()
    forest = ForestClassifier(20, min_samples_split=30, random_state=0).fit(X, y)
    pickled_forest = pickle.dumps(forest)
    MarketClassifier(FrozenEstimator(forest), nodes="all", random_state=0).fit(X, y).richest()
    assert pickle.dumps(forest) == pickled_forest


def test_refitted_frozen_forest_raises():
    X, y, *_ = make_split()
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), RandomForestClassifier(2))
    market = MarketClassifier(FrozenEstimator(pipeline.fit(X.round(), y)), epochs=0).fit(X, y)
    pipeline.fit(X > 0, y)
    with pytest.raises(ValueError, match="'forest' was refitted"):
        market.predict(X)
