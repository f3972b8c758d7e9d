"""The estimator interface of `WeightedVoteClassifier`: inputs, labels and parameters."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from voting.helpers import RULES, ColumnClassifier, fit_frozen_members, make_split_data, make_trees

from apm import WeightedVoteClassifier
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils import dataframe

MEMBERS = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]
LETTERS = np.array(list("abcd"))


def get_expected_failures(vote):
    if vote.weights == "majority":
        return {}
    reason = "A repeated row can fall on both sides of the validation split; a weighted one cannot."
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


@parametrize_with_checks(
    [
        WeightedVoteClassifier(MEMBERS),
        WeightedVoteClassifier(MEMBERS, weights="log-odds", prune=True),
        WeightedVoteClassifier(MEMBERS[1:], weights="majority"),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def dataframe_fit():
    """An unpickled vote and its data, which has text, missing values and a shuffled index."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"city": rng.choice(["a", "b", None], 200), "x": rng.normal(size=200)})
    frame.loc[::9, "x"] = np.nan
    frame.index = rng.permutation(200)
    y = np.where(frame["city"] == "a", "yes", "no")
    member = make_pipeline(TableEncoder(), DecisionTreeClassifier(random_state=0))
    vote = WeightedVoteClassifier([("tree", member)], prune=True, random_state=0)
    vote.fit(frame, y, sample_weight=np.arange(200) % 3)
    return pickle.loads(pickle.dumps(vote)), frame, y


def test_members_receive_dataframe(dataframe_fit):
    vote, frame, y = dataframe_fit
    assert vote.estimators_[0].feature_names_in_.tolist() == ["city", "x"]
    assert_array_equal(vote.predict(frame), y)


def test_accepts_unseen_category(dataframe_fit):
    vote, frame, _ = dataframe_fit
    assert_allclose(vote.predict_proba(frame.assign(city="unseen")).sum(axis=1), 1)


def test_rejects_reordered_columns(dataframe_fit):
    vote, frame, _ = dataframe_fit
    with pytest.raises(ValueError, match="same order"):
        vote.predict(frame[["x", "city"]])


def test_sparse_matches_dense():
    X, y, X_val, y_val, X_test = make_split_data()
    vote = WeightedVoteClassifier(fit_frozen_members(make_trees(), X, y))
    expected = vote.fit(X_val, y_val).predict_proba(X_test)
    vote.fit(sparse.coo_array(X_val), y_val)
    assert_array_equal(vote.predict_proba(sparse.csc_matrix(X_test)), expected)


def test_rejects_oversized_sparse_input():
    X, y, _, y_val, _ = make_split_data()
    vote = WeightedVoteClassifier(fit_frozen_members(make_trees(), X, y))
    with pytest.raises(ValueError, match="limit of 100,000,000 elements"):
        vote.fit(sparse.csr_array((300, 10**6)), y_val)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("classes", [[2, 4], [-1, 1], ["no", "yes"]])
def test_invariant_to_label_values(rule, classes):
    X, y, _, _, X_test = make_split_data(2)
    classes = np.array(classes)
    vote = WeightedVoteClassifier(make_trees(), weights=rule, random_state=0)
    expected = vote.fit(X, y).predict_proba(X_test)
    assert_array_equal(vote.fit(X, classes[y]).predict_proba(X_test), expected)
    assert_array_equal(vote.predict(X_test), classes[expected.argmax(axis=1)])
    if rule == "majority":  # The data must include tied votes.
        assert (expected == 0.5).any()


def test_classes_come_from_frozen_members():
    X, y, X_val, y_val, X_test = make_split_data()
    members = fit_frozen_members(make_trees(1), X, LETTERS[y])
    vote = WeightedVoteClassifier(members, weights="log-odds")
    vote.fit(X_val[y_val != 1], LETTERS[y_val[y_val != 1]])
    assert vote.classes_.tolist() == ["a", "b", "c"]
    assert_array_equal(vote.predict(X_test), members[0][1].predict(X_test))


@pytest.mark.parametrize(
    ("classes", "message"),
    [(LETTERS[1:], "never seen the class 'd'"), (np.arange(3), "never seen the class 0")],
)
def test_rejects_class_unknown_to_members(classes, message):
    X, y, X_val, y_val, _ = make_split_data()
    members = fit_frozen_members(make_trees(1), X, LETTERS[y])
    with pytest.raises(ValueError, match=message):
        WeightedVoteClassifier(members, weights="log-odds").fit(X_val, classes[y_val])


def test_rejects_prediction_outside_classes():
    X = np.arange(4)[:, None]
    y = [0, 1, 0, 1]
    member = ColumnClassifier().fit(X, y)
    member.predict = lambda X: np.full(len(X), -1)
    with pytest.raises(ValueError, match="gave -1, which is not a class"):
        WeightedVoteClassifier([("invalid", FrozenEstimator(member))]).fit(X, y)


def test_grid_search_preserves_frozen_members():
    X, y, X_val, y_val, _ = make_split_data()
    members = fit_frozen_members(make_trees(), X, y)
    expected = pickle.dumps([member.estimator for _, member in members])
    search = GridSearchCV(WeightedVoteClassifier(members), {"weights": RULES}, cv=2)
    assert search.fit(X_val, y_val).best_estimator_.estimators_[0] is members[0][1]
    assert pickle.dumps([member.estimator for _, member in members]) == expected


def test_keeps_single_row_class():
    X = np.arange(7.0)[:, None]
    y = [0, 0, 0, 1, 1, 1, 2]
    vote = WeightedVoteClassifier(MEMBERS, validation_fraction=0.99, random_state=0).fit(X, y)
    assert vote.predict_proba(X).shape == (7, 3)


def test_concurrent_prediction_matches_serial(monkeypatch):
    """The concurrent calls use several chunks and threads each, on read-only arrays."""
    X, y, _, _, X_test = make_split_data()
    X = X.astype(np.float32)
    X_test = X_test.astype(np.float32)
    vote = WeightedVoteClassifier(make_trees(), random_state=0)
    expected = vote.fit(X, y).predict_proba(X_test)
    X.flags.writeable = False
    X_test.flags.writeable = False
    monkeypatch.setattr(dataframe, "CHUNK_ROW_COUNT", 33)
    vote.fit(X, y).set_params(n_jobs=2)
    with ThreadPoolExecutor(2) as executor:
        for actual in executor.map(vote.predict_proba, [X_test] * 4):
            assert_array_equal(actual, expected)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_thousands_of_columns_and_classes():
    y = np.arange(1000)
    X = np.c_[y, np.random.default_rng(0).random((1000, 5000))]
    members = fit_frozen_members([("column", ColumnClassifier())], X, y)
    vote = WeightedVoteClassifier(members).fit(X[:50], y[:50])
    assert_array_equal(vote.predict(X), y)


def test_get_params_includes_members():
    assert WeightedVoteClassifier(MEMBERS).get_params()["linear__fit_intercept"] is True


def test_set_params_replaces_member():
    X, y, *_ = make_split_data()
    members = list(MEMBERS)
    vote = WeightedVoteClassifier(members, random_state=0)
    vote.set_params(tree__n_neighbors=9, tree=KNeighborsClassifier())
    assert vote.fit(X, y).named_estimators_.tree.n_neighbors == 9
    assert members == MEMBERS  # The caller's list is not modified.


def test_grid_search_over_member_parameters():
    X, y, *_ = make_split_data()
    members = [("linear", LogisticRegression()), ("neighbors", KNeighborsClassifier(9))]
    vote = WeightedVoteClassifier(members, random_state=0)
    grid = {"weightedvoteclassifier__linear__tol": [1e-3, 1e-4]}
    search = GridSearchCV(make_pipeline(StandardScaler(), vote), grid, cv=2, error_score="raise")
    assert cross_val_score(search, X, y, cv=2).mean() > 0.45


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weights": "soft"}, "weights must be one of"),
        ({"weights": np.ones(2)}, "weights must be one of"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"prune": "no"}, "prune"),
        ({"validation_fraction": np.nan}, "validation_fraction"),
        ({"estimators": []}, "non-empty list"),
        ({"estimators": [LogisticRegression()]}, r"\(name, classifier\) pairs"),
        ({"estimators": MEMBERS * 2}, "'linear' is repeated"),
        ({"estimators": [("a__b", LogisticRegression())]}, "must not contain"),
        ({"estimators": [("prune", LogisticRegression())]}, "taken by a parameter"),
        ({"estimators": [("line", LinearRegression())]}, "'line' must be .* classifier"),
        ({"estimators": [("kind", LogisticRegression)]}, "'kind' must be an instance"),
        ({"estimators": [("knn", KNeighborsClassifier())]}, "'knn' does not accept sample_weight"),
        ({"estimators": [("new", FrozenEstimator(LogisticRegression()))]}, "not fitted"),
    ],
)
def test_rejects_invalid_parameters(params, message):
    X, y, *_ = make_split_data()
    vote = WeightedVoteClassifier(MEMBERS).set_params(**params)
    with pytest.raises((ValueError, TypeError), match=message):
        vote.fit(X, y, sample_weight=np.ones(len(y)))
    with pytest.raises(NotFittedError):
        vote.predict(X)


@pytest.mark.parametrize(("weight", "message"), [(-1, "Negative"), (np.nan, "NaN"), (0, "zero")])
def test_rejects_invalid_sample_weights(weight, message):
    X, y, *_ = make_split_data()
    with pytest.raises(ValueError, match=message):
        WeightedVoteClassifier(MEMBERS).fit(X, y, sample_weight=np.full(len(y), weight))
