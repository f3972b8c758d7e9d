"""Holm's adjustment, against its definition."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from apm.stats.multiplicity import adjust_holm


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [
        ([0.03, 0.01, np.nan, 0.011], [0.06, 0.04, np.nan, 0.04]),
        ([0.04, np.nan, 0.001, 0.04, 0.9], [0.16, np.nan, 0.005, 0.16, 1]),
        ([np.nan], [np.nan]),
        ([], []),
    ],
)
def test_holm_known_values(p_values, expected):
    assert_allclose(adjust_holm(pd.Series(p_values, dtype=float)), expected)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=12))
def test_holm_matches_definition(p_values):
    ascending = sorted(p for p in p_values if not np.isnan(p))
    scaled = [(p, min(1, p * (len(p_values) - rank))) for rank, p in enumerate(ascending)]
    expected = [
        max((product for smaller, product in scaled if smaller <= p), default=np.nan)
        for p in p_values
    ]
    assert_allclose(adjust_holm(pd.Series(p_values, dtype=float)), expected)


def test_families_are_adjusted_separately():
    adjusted = adjust_holm(pd.Series([0.01, 0.01, 0.03]), [pd.Series(["a", "b", "a"])])
    assert_allclose(adjusted, [0.02, 0.01, 0.03])


@pytest.fixture
def manual_gc():
    gc.unfreeze()
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


@pytest.mark.usefixtures("manual_gc")
def test_heap_is_not_scanned():
    class Node:
        pass

    cycle = Node()
    cycle.parent = cycle
    reference = weakref.ref(cycle)
    del cycle
    adjust_holm(pd.Series([0.01]))
    assert reference() is not None


@pytest.mark.usefixtures("manual_gc")
@pytest.mark.parametrize("is_frozen", [False, True])
def test_freeze_state_is_preserved(is_frozen):
    if is_frozen:
        gc.freeze()
    adjust_holm(pd.Series([0.01]))
    assert (gc.get_freeze_count() > 0) == is_frozen
