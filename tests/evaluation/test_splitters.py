"""Which rows each splitter assigns to the training set and to the test set."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.datasets.table import Table
from apm.errors import UserError
from apm.evaluation.splitters import (
    HoldOut,
    KFold,
    PredefinedSplit,
    SplitContext,
    SplitDependence,
    TimeOrdered,
    get_split_dependence,
)

STRATEGIES = ["random", "stratified", "grouped"]

hypothesis_settings = settings(derandomize=True, deadline=None, max_examples=60)
value_lists = st.lists(st.integers(0, 9), min_size=10, max_size=80).filter(
    lambda values: len(set(values)) > 1
)
fractions = st.floats(0.05, 0.5)
seeds = st.integers(0, 1000)
repeats = st.integers(0, 2)


def split_rows(splitter, values, seed=0, repetition=0, **table_fields):
    """Split a table in which `values` are each row's class, group and time."""
    values = np.array(values)
    table_fields = {"groups": values, "times": values, **table_fields}
    table = Table(pd.DataFrame({"x": values}), pd.Categorical(values), **table_fields)
    rng = np.random.default_rng([seed, repetition])
    return splitter.split(table, SplitContext(repetition, rng.permutation(len(values)), rng, seed))


def count_values(values, row_indices):
    return np.bincount(np.take(values, row_indices), minlength=10)


@hypothesis_settings
@given(st.sampled_from(STRATEGIES), value_lists, fractions, seeds)
def test_hold_out_partitions_rows(strategy, values, fraction, seed):
    train, test = split_rows(HoldOut(strategy, fraction), values, seed)
    assert sorted([*train, *test]) == list(range(len(values)))


@hypothesis_settings
@given(st.sampled_from(STRATEGIES), value_lists, fractions, seeds)
def test_hold_out_test_size(strategy, values, fraction, seed):
    _, test = split_rows(HoldOut(strategy, fraction), values, seed)
    unit_ids = np.array(values) if strategy == "grouped" else np.arange(len(values))
    assert len(set(unit_ids[test])) == max(1, round(fraction * len(set(unit_ids))))


@hypothesis_settings
@given(value_lists, fractions, seeds)
def test_stratified_class_proportions(values, fraction, seed):
    _, test = split_rows(HoldOut("stratified", fraction), values, seed)
    expected = np.bincount(values, minlength=10) * len(test) / len(values)
    assert np.abs(count_values(values, test) - expected).max() < 1


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_hold_out_samples_rows_uniformly(strategy):
    values = [0] * 11 + [1] * 5 + [2, 2, 3, 4]
    test_sets = [split_rows(HoldOut(strategy, 0.2), values, seed)[1] for seed in range(1000)]
    np.testing.assert_allclose(np.bincount(np.concatenate(test_sets)) / 1000, 0.2, atol=0.05)


@hypothesis_settings
@given(value_lists, fractions, seeds)
def test_hold_out_keeps_groups_together(values, fraction, seed):
    train, test = split_rows(HoldOut("grouped", fraction), values, seed)
    assert not set(np.take(values, train)) & set(np.take(values, test))


def test_single_group_is_rejected():
    with pytest.raises(UserError, match="grouped split leaves no rows"):
        split_rows(HoldOut("grouped", 0.2), [3] * 20)


@hypothesis_settings
@given(st.permutations(range(60)), st.integers(1, 6), st.floats(0.05, 0.3), st.integers(0, 3))
def test_training_rows_precede_window(order, tie_size, fraction, repetition):
    times = np.array(order) // tie_size
    train, test = split_rows(TimeOrdered(fraction), times, repetition=repetition)
    assert sorted(train) == list(np.flatnonzero(times < times[test].min()))


def test_time_window_positions():
    windows = [
        split_rows(TimeOrdered(0.1), range(200), repetition=repetition)[1]
        for repetition in range(6)
    ]
    assert [window[0] for window in windows] == [180, 20, 100, 140, 60, 160]
    assert {len(window) for window in windows} == {20}


@pytest.mark.parametrize(
    ("times", "fraction"), [([3] * 9, 0.2), ([1, 2] * 9, 0.2), (range(9), 0.9)]
)
def test_identical_time_windows_are_rejected(times, fraction):
    with pytest.raises(UserError, match="would train on the same rows"):
        split_rows(TimeOrdered(fraction), times)


@hypothesis_settings
@given(st.sampled_from(STRATEGIES), value_lists, seeds, repeats)
def test_folds_partition_rows(strategy, values, seed, repeat):
    first_train, first_test = split_rows(KFold(strategy, 2), values, seed, 2 * repeat)
    second_train, second_test = split_rows(KFold(strategy, 2), values, seed, 2 * repeat + 1)
    assert sorted(first_train) == sorted(second_test)
    assert sorted(first_test) == sorted(second_train)
    assert sorted([*first_train, *first_test]) == list(range(len(values)))


@hypothesis_settings
@given(value_lists, seeds, repeats)
def test_stratified_folds_balance_classes(values, seed, repeat):
    train, test = split_rows(KFold("stratified", 2), values, seed, 2 * repeat)
    assert np.abs(count_values(values, train) - count_values(values, test)).max() <= 1


@hypothesis_settings
@given(value_lists, seeds, repeats)
def test_folds_keep_groups_together(values, seed, repeat):
    train, test = split_rows(KFold("grouped", 2), values, seed, 2 * repeat)
    assert not set(np.take(values, train)) & set(np.take(values, test))


def test_k_fold_repeats_differ():
    _, first_test = split_rows(KFold("random", 2), range(40))
    _, second_test = split_rows(KFold("random", 2), range(40), repetition=2)
    assert set(first_test) != set(second_test)


def test_too_few_groups_are_rejected():
    with pytest.raises(UserError, match="5 folds need as many groups, and there are 2"):
        split_rows(KFold("grouped", 5), [1, 2] * 9)


@pytest.fixture
def fixed_split():
    is_test = np.arange(50) >= 45
    return split_rows(PredefinedSplit(1, 1, 0.1), range(50), repetition=3, is_test=is_test)


def test_fixed_test_set_is_preserved(fixed_split):
    train, test = fixed_split
    assert sorted(train) == list(range(45))
    assert list(test) == list(range(45, 50))


def test_training_rows_are_shuffled(fixed_split):
    train, _ = fixed_split
    assert list(train) != sorted(train)


def test_predefined_folds_are_preserved():
    folds = np.array([[0, 1, -1, 1], [1, 1, 0, 0]]).T
    test_sets = [
        list(split_rows(PredefinedSplit(2, 2, 0.5), range(4), repetition=index, folds=folds)[1])
        for index in range(4)
    ]
    assert test_sets == [[0], [1, 3], [2, 3], [0, 1]]


@hypothesis_settings
@given(
    st.sampled_from(
        [
            *(HoldOut(strategy, 0.2) for strategy in STRATEGIES),
            KFold("stratified", 3),
            KFold("random", 3),
        ]
    ),
    st.lists(st.integers(1, 3), min_size=20, max_size=40),
    seeds,
)
def test_duplicates_do_not_leak(splitter, copy_counts, seed):
    duplicate_ids = np.repeat(np.cumsum(copy_counts) - copy_counts, copy_counts)
    groups = np.minimum(np.arange(len(duplicate_ids)) // 7, 2)
    train, test = split_rows(
        splitter, duplicate_ids % 2, seed, duplicate_group_ids=duplicate_ids, groups=groups
    )
    assert not set(duplicate_ids[train]) & set(duplicate_ids[test])
    if splitter.strategy != "grouped":  # Only groups can separate duplicates, which drops rows.
        assert len(train) + len(test) == len(duplicate_ids)


def test_only_duplicate_test_rows_are_rejected():
    rows = np.arange(6)
    with pytest.raises(UserError, match="is a duplicate of a training row"):
        split_rows(PredefinedSplit(1, 1, 0.5), rows, is_test=rows > 2, duplicate_group_ids=rows % 3)


@pytest.mark.parametrize(
    ("splitter", "expected"),
    [
        (HoldOut("random", 0.2), SplitDependence.RESAMPLED_ROWS),
        (HoldOut("stratified", 0.2), SplitDependence.RESAMPLED_ROWS),
        (HoldOut("grouped", 0.2), SplitDependence.GROUPED_HOLD_OUT),
        (KFold("stratified", 5), SplitDependence.RESAMPLED_ROWS),
        (KFold("grouped", 5), SplitDependence.GROUPED_FOLDS),
        (TimeOrdered(0.2), SplitDependence.TIME_WINDOWS),
        (PredefinedSplit(1, 1, 0.2), SplitDependence.FIXED_TEST_SET),
        (PredefinedSplit(5, 1, 0.2), SplitDependence.RESAMPLED_ROWS),
    ],
)
def test_dependence_of_each_splitter(splitter, expected):
    assert get_split_dependence(splitter.name) is expected
