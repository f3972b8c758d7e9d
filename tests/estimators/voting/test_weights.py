"""The members' weights, and the probabilities that they produce."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from voting.helpers import (
    RULES,
    ColumnClassifier,
    compute_reference_distances,
    fit_frozen_members,
    make_split_data,
    make_trees,
)

from apm import WeightedVoteClassifier

STEP_X = np.arange(8.0)[:, None]
STEP_Y = np.repeat([0, 1], 4)


def compute_reference_vote(members, rule, X, y, row_weights, queries, class_count):
    probabilities = np.zeros((len(queries), class_count))
    correct_masks = [member.predict(X) == y for _, member in members]
    votes = [member.predict(queries) for _, member in members]
    for row, distances in enumerate(compute_reference_distances(X, queries)):
        neighbors = np.argsort(distances)[: 4 if rule == "local-accuracy" else None]
        scores = np.zeros(class_count)
        for is_correct, member_votes in zip(correct_masks, votes, strict=True):
            correct_weight = row_weights[neighbors] @ is_correct[neighbors]
            accuracy = (correct_weight + 0.5) / (row_weights[neighbors].sum() + 1)
            weight = np.log(accuracy / (1 - accuracy)) + np.log(class_count - 1)
            scores[member_votes[row]] += 1 if rule == "majority" else weight
        probabilities[row] = scores / len(members) if rule == "majority" else softmax(scores)
    return probabilities


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize("rule", RULES)
def test_vote_matches_reference(rule, class_count, is_weighted):
    X, y, X_val, y_val, X_test = make_split_data(class_count)
    X_val[::7, 0] = np.nan
    X_test[::5, 0] = np.nan
    sample_weight = np.random.default_rng(0).uniform(0.1, 3, 300) if is_weighted else None
    members = fit_frozen_members(make_trees(), X, y)
    vote = WeightedVoteClassifier(members, weights=rule).fit(X_val, y_val, sample_weight)
    row_weights = sample_weight if is_weighted else np.ones(300)
    expected = compute_reference_vote(members, rule, X_val, y_val, row_weights, X_test, class_count)
    if rule == "majority":
        assert_allclose(vote.predict_proba(X_test), expected)
    assert_allclose(expected[range(200), vote.predict(X_test)], expected.max(axis=1))
    assert_array_equal(vote.predict(X_test), vote.predict_proba(X_test).argmax(axis=1))


@pytest.mark.parametrize("rule", ["log-odds", "local-accuracy"])
@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.9, 0.1], [0.6, 0.2, 0.1, 0.1]], ids=str)
@pytest.mark.parametrize(("signal", "max_loss_ratio"), [(0, 1.03), (1, 0.95)])
def test_log_loss_bounded_by_prior(rule, prior, signal, max_loss_ratio):
    rng = np.random.default_rng(0)
    y = rng.choice(len(prior), 5000, p=prior)
    X = rng.normal(size=(5000, 4)) + signal * y[:, None]
    members = [*make_trees(), ("linear", LogisticRegression()), ("deep", DecisionTreeClassifier())]
    vote = WeightedVoteClassifier(members, weights=rule, random_state=0).fit(X[:1500], y[:1500])
    prior_loss = log_loss(y[1500:], np.tile(prior, (3500, 1)))
    assert log_loss(y[1500:], vote.predict_proba(X[1500:])) < max_loss_ratio * prior_loss


def fit_constant_vote(sample_weight=None, **params):
    """Fit a vote whose only member is correct on the first half of `STEP_X`, and only there."""
    member = DummyClassifier(strategy="constant", constant=0)
    members = fit_frozen_members([("zero", member)], STEP_X, STEP_Y)
    return WeightedVoteClassifier(members, **params).fit(STEP_X, STEP_Y, sample_weight)


def test_local_accuracy_values():
    assert_allclose(fit_constant_vote().local_accuracy([[0], [3.5], [7]]), [[0.9], [0.5], [0.1]])


def test_incorrect_member_has_finite_negative_weight():
    assert 0.5 < fit_constant_vote().predict_proba([[7]])[0, 1] < 1


def test_n_neighbors_exceeds_row_count():
    assert_allclose(fit_constant_vote(n_neighbors=99).local_accuracy([[0]]), [[0.5]])


def test_very_large_sample_weights():
    vote = fit_constant_vote(sample_weight=np.full(8, 1e20))
    assert np.isfinite(vote.predict_proba(STEP_X)).all()
    assert_array_equal(vote.predict([[0], [7]]), [0, 1])


def test_sample_weight_equals_repeated_rows():
    X, y, X_val, y_val, _ = make_split_data()
    counts = np.arange(300) % 4
    members = fit_frozen_members(make_trees(), X, y)
    vote = WeightedVoteClassifier(members, weights="log-odds", prune=True)
    expected = clone(vote).fit(X_val.repeat(counts, axis=0), y_val.repeat(counts)).weights_
    assert_allclose(vote.fit(X_val, y_val, sample_weight=counts).weights_, expected)


@pytest.fixture(scope="module")
def random_label_fit():
    """A vote of a 1-nearest-neighbor model and a frozen member, and its randomly labeled data."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    X = np.c_[y, rng.normal(size=(1000, 3))]
    random_y = rng.permutation(y)
    members = [
        ("nearest", make_pipeline(StandardScaler(), KNeighborsClassifier(1))),
        *fit_frozen_members([("frozen", ColumnClassifier())], X[:9], y[:9]),
    ]
    vote = WeightedVoteClassifier(members, weights="log-odds", random_state=0).fit(X, random_y)
    return vote, X, random_y


def test_weights_use_validation_rows(random_label_fit):
    vote, _, _ = random_label_fit
    assert abs(vote.weights_[0]) < 0.5  # It would be about 7 on the member's training rows.


def test_members_refitted_on_all_rows(random_label_fit):
    vote, X, y = random_label_fit
    assert vote.named_estimators_.nearest.score(X, y) == 1


def test_frozen_member_not_refitted(random_label_fit):
    vote, _, _ = random_label_fit
    assert vote.named_estimators_.frozen.row_count_ == 9
