import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from voting.helpers import DETERMINISTIC_SETTINGS, compute_reference_distances

from apm import WeightedVoteClassifier
from apm.estimators.voting.neighbors import NeighborIndex


@DETERMINISTIC_SETTINGS
@given(
    seed=st.integers(0, 999),
    row_count=st.sampled_from([1, 3, 60, 257, 1500]),
    numeric_count=st.integers(0, 9),
    n_neighbors=st.sampled_from([1, 4, 300]),
)
def test_neighbors_match_brute_force(seed, row_count, numeric_count, n_neighbors):
    rng = np.random.default_rng(seed)
    categorical_count = seed % 3 if numeric_count else 3
    categorical_columns = range(categorical_count)
    table = rng.normal(size=(row_count + 40, categorical_count + numeric_count)).astype(np.float32)
    table[:, categorical_columns] = rng.integers(0, 4, (len(table), categorical_count))
    table[rng.random(table.shape) < 0.1] = np.nan
    X, queries = np.split(table, [row_count])
    actual = NeighborIndex(X, categorical_columns).find_nearest(queries, n_neighbors)
    distances = compute_reference_distances(X, queries, categorical_columns)
    expected = np.argsort(distances, kind="stable")[:, :n_neighbors]
    assert_allclose(
        np.take_along_axis(distances, actual, 1),
        np.take_along_axis(distances, expected, 1),
        rtol=1e-4,
        atol=1e-6,
    )
    assert all(len(set(indices)) == len(indices) for indices in actual)
    if not numeric_count:  # The distances are exact and mostly tied; the lowest indices must win.
        assert_array_equal(actual, expected)


def test_invariant_to_units_and_codes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 2)), columns=["length", "mass"])
    frame["city"] = rng.choice(["a", "b", "c", "d", None], 900)
    transformed_frame = frame.assign(
        length=frame["length"] * 1e6 + 7,
        city=pd.Categorical(frame["city"], ["c", "a", "d", "b"]),
    )
    y = rng.integers(0, 2, 900)
    vote = WeightedVoteClassifier([("prior", DummyClassifier())], random_state=0)
    expected, actual = (
        clone(vote).fit(X[:800], y[:800]).local_accuracy(X[800:])
        for X in (frame, transformed_frame)
    )
    assert expected.std() > 0.1
    assert_array_equal(actual, expected)
