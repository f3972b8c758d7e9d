from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from voting.helpers import DETERMINISTIC_SETTINGS, RULES, ColumnClassifier, fit_frozen_members

from apm import WeightedVoteClassifier
from apm.estimators.voting.tally import select_best_subset


@DETERMINISTIC_SETTINGS
@given(seed=st.integers(0, 999), member_count=st.integers(1, 7), class_count=st.integers(2, 4))
def test_exhaustive_for_few_members(seed, member_count, class_count):
    rng = np.random.default_rng(seed)
    votes = rng.integers(0, class_count, (member_count, 25))
    y = rng.integers(0, class_count, 25)
    weights = rng.integers(-2, 4, votes.shape).astype(float)
    row_weights = rng.integers(1, 4, 25)

    def score_subset(subset):
        sums = np.zeros((25, class_count))
        for member in subset:
            sums[range(25), votes[member]] += weights[member]
        true_sums = sums[range(25), y]
        sums[range(25), y] = -np.inf
        return row_weights @ np.sign(true_sums - sums.max(axis=1)), -len(subset)

    expected = max(
        score_subset(subset)
        for size in range(1, member_count + 1)
        for subset in combinations(range(member_count), size)
    )
    assert score_subset(select_best_subset(votes, weights, y, row_weights, class_count)) == expected


@pytest.mark.parametrize("rule", RULES)
def test_selects_informative_members(rule):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    X = rng.integers(0, 2, (600, 300))
    informative_columns = [17, 140, 299]
    for index, column in enumerate(informative_columns):
        X[:, column] = y ^ (np.arange(600) % 10 == index)  # incorrect on disjoint tenths of rows
    members = [(f"m{column}", ColumnClassifier(column)) for column in range(300)]
    members = fit_frozen_members(members, X, y)
    vote = WeightedVoteClassifier(members, weights=rule, n_neighbors=60, prune=True).fit(X, y)
    assert set(vote.named_estimators_) == {f"m{column}" for column in informative_columns}
    assert vote.score(X, y) == 1


def test_row_excluded_from_its_neighbors():
    # If a row were its own neighbor, any member would score perfectly: each incorrect vote would
    # get a negative weight.
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 400)
    X = np.c_[rng.integers(0, 2, 400), y ^ (rng.random(400) < 0.1)]
    X += 2 * rng.integers(0, 10**6, X.shape)  # Make the distances independent of the votes.
    members = [("random", ColumnClassifier(0)), ("informative", ColumnClassifier(1))]
    members = fit_frozen_members(members, X, y)
    vote = WeightedVoteClassifier(members, n_neighbors=1, prune=True).fit(X, y)
    assert "informative" in vote.named_estimators_
