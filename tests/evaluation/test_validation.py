"""Inner folds, and samples of the training rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from apm.datasets.table import Table
from apm.errors import UserError
from apm.estimators.training_data import TrainingData
from apm.evaluation import splitters
from apm.evaluation.samplers import TableSampler, TrainingSize
from apm.evaluation.splitters import RowStructure
from apm.evaluation.validation import make_inner_folds, set_structured_cv
from apm.utils.tasks import Task

ROW_COUNT = 120
SPLITTERS = {
    "stratified": splitters.KFold("stratified", 4),
    "grouped": splitters.HoldOut("grouped", 0.2),
    "time": splitters.TimeOrdered(0.2),
    "fixed": splitters.PredefinedSplit(1, 1, 0.25),
}
SEEDS = st.integers(0, 1000)
property_test = settings(max_examples=20, derandomize=True, deadline=None)


def draw_folds(splitter_name, seed):
    rng = np.random.default_rng(seed)
    duplicate_ids = np.arange(ROW_COUNT)
    duplicate_ids[100:] = rng.integers(100, size=20)
    table = Table(
        pd.DataFrame({"x": np.zeros(ROW_COUNT)}),
        pd.Categorical(rng.choice(["a", "b", "c"], ROW_COUNT)),
        is_test=rng.random(ROW_COUNT) < 0.25,
        groups=rng.integers(25, size=ROW_COUNT),
        times=rng.integers(40, size=ROW_COUNT),
        duplicate_group_ids=duplicate_ids,
    )
    split = TableSampler("table", seed, SPLITTERS[splitter_name], "").draw_split(0, table)
    return (
        table,
        split,
        make_inner_folds(split.y, split.train_indices, split.structure, 4, split.task),
    )


@pytest.mark.parametrize("splitter_name", SPLITTERS)
@property_test
@given(SEEDS)
def test_folds_use_only_training_rows(splitter_name, seed):
    _, split, folds = draw_folds(splitter_name, seed)
    assert set(np.concatenate([np.concatenate(fold) for fold in folds])) <= set(split.train_indices)
    validation_rows = np.concatenate([rows for _, rows in folds])
    assert len(set(validation_rows)) == len(validation_rows)


@pytest.mark.parametrize("splitter_name", SPLITTERS)
@property_test
@given(SEEDS)
def test_folds_separate_no_duplicates(splitter_name, seed):
    table, _, folds = draw_folds(splitter_name, seed)
    for train, validation in folds:
        assert set(table.duplicate_group_ids[train]).isdisjoint(
            table.duplicate_group_ids[validation]
        )


@property_test
@given(SEEDS)
def test_grouped_folds_separate_no_group(seed):
    table, _, folds = draw_folds("grouped", seed)
    assert len(folds) == 4
    for train, validation in folds:
        assert set(table.groups[train]).isdisjoint(table.groups[validation])


@pytest.mark.parametrize("splitter_name", ["time", "fixed"])
@property_test
@given(SEEDS)
def test_time_folds_predict_later_rows(splitter_name, seed):
    table, _, folds = draw_folds(splitter_name, seed)
    assert len(folds) == 4
    for train, validation in folds:
        assert table.times[train].max() < table.times[validation].min()


def test_plain_folds_cover_training_rows():
    _, split, folds = draw_folds("stratified", 0)
    assert sorted(np.concatenate([rows for _, rows in folds])) == sorted(split.train_indices)


@pytest.mark.parametrize(("field", "units"), [("groups", "groups"), ("times", "distinct times")])
def test_single_unit_is_rejected(field, units):
    structure = RowStructure(**{field: np.zeros(10, int)})
    with pytest.raises(UserError, match=f"at least 2 .*{units}"):
        make_inner_folds(np.arange(10) % 2, np.arange(10), structure, 3, Task.CLASSIFICATION)


def make_search(cv=None):
    return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 75]}, cv=cv)


def make_grouped_data():
    """The rows of a group are nearly equal, and their class is noisy."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(120), 5))
    centers = rng.normal(size=(120, 5))
    labels = (centers[:, 0] + rng.normal(size=120) > 0).astype(int)
    return TrainingData(
        centers[groups] + rng.normal(0, 0.05, (600, 5)), labels[groups], None, groups
    )


@pytest.mark.parametrize(("has_groups", "expected"), [(True, 75), (False, 1)])
def test_grid_search_follows_groups(has_groups, expected):
    data = make_grouped_data()
    model = make_pipeline(StandardScaler(), make_search())
    set_structured_cv(model, data if has_groups else data._replace(groups=None), None, "auto")
    assert model.fit(data.X, data.y)[-1].best_params_ == {"n_neighbors": expected}


def test_grid_search_follows_times():
    data = make_grouped_data()._replace(groups=None)
    times = np.arange(600)[::-1]
    model = make_search(cv=3)
    set_structured_cv(model, data, times, "auto")
    assert [times[train].max() < times[validation].min() for train, validation in model.cv] == [
        True
    ] * 3


def test_calibration_follows_groups():
    data = make_grouped_data()
    model = CalibratedClassifierCV(KNeighborsClassifier(), cv=3, ensemble=False)
    set_structured_cv(model, data, np.arange(600), "auto")
    model.fit(data.X, data.y)
    assert all(set(data.groups[train]).isdisjoint(data.groups[rows]) for train, rows in model.cv)


def test_explicit_splitter_is_kept():
    model = make_search(cv=KFold(3))
    set_structured_cv(model, make_grouped_data(), None, "auto")
    assert isinstance(model.cv, KFold)


@property_test
@given(SEEDS)
def test_training_samples_are_nested_and_stratified(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat([0, 1, 2], [150, 48, 2]))
    rows = rng.permutation(200)
    large = TrainingSize(100).select_rows(labels, rows, Task.CLASSIFICATION)
    small = TrainingSize(100, 0.2).select_rows(labels, rows, Task.CLASSIFICATION)
    assert np.bincount(labels[large]).tolist() == [75, 24, 1]
    assert len(small) == 20
    assert set(small) < set(large)
    assert set(labels[small]) == {0, 1, 2}


@pytest.mark.parametrize(
    "splitter", [splitters.KFold("stratified", 4), splitters.HoldOut("stratified", 0.25)]
)
def test_numeric_target_is_stratified_by_quantile(splitter):
    y = np.exp(np.arange(400.0))
    table = Table(pd.DataFrame({"x": y}), y)
    split = TableSampler("table", 0, splitter, "", training_size=TrainingSize(200)).draw_split(
        0, table
    )
    assert set(np.bincount(split.test_indices // 40)) == {10}
    assert set(np.bincount(split.train_indices // 40)) == {20}
