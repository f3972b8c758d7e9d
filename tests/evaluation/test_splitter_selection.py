"""A data set has its own kind of split, unless the study names one."""

import pytest

from apm.config.studies import SplitsConfig
from apm.evaluation.splitters import PredefinedSplit, SplitRequest, choose_splitter

GROUPS = {"has_groups": True}
TEST_FILE = {"predefined_split": PredefinedSplit(1, 1, 0.1)}


@pytest.mark.parametrize(
    ("splits", "dataset", "expected"),
    [
        ({}, {}, "stratified 10-fold"),
        ({"folds": 3, "stratified": False}, {}, "random 3-fold"),
        ({"kind": "hold-out"}, {}, "stratified hold-out splits that test on 20%"),
        ({"kind": "k-fold"}, GROUPS, "grouped 10-fold"),
        ({"kind": "grouped", "test_fraction": 0.5}, GROUPS, "50% of the groups"),
        ({"folds": 3}, {"has_times": True, **GROUPS}, "time-ordered"),
        ({"test_fraction": 0.1}, {"dataset_split": "random", **GROUPS}, "random hold-out"),
        ({"folds": 3}, TEST_FILE, "own test set"),
        ({"kind": "k-fold"}, TEST_FILE, "10-fold"),
    ],
)
def test_selected_splitter(splits, dataset, expected):
    request = SplitRequest(SplitsConfig(**splits), **dataset)
    assert expected in choose_splitter(request).describe()
