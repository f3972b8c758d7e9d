"""Validated training data, with the groups of rows that are not independent."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from apm.estimators.base import TableEstimator
from apm.preprocessing.duplicates import DUPLICATES_CHOICES, count_duplicates, find_duplicate_groups
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.dataframe import take_rows
from apm.utils.tasks import Task
from apm.utils.validation import (
    check_choice,
    check_groups,
    check_rows,
    check_targets,
    check_weights,
)

_MAX_DENSIFIED_ELEMENTS = 1 << 24


class TrainingData(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None = None  # integer ids
    task: Task = Task.CLASSIFICATION

    def take(self, row_indices: np.ndarray) -> TrainingData:
        X, y, weights, groups = (
            None if field is None else take_rows(field, row_indices)
            for field in (self.X, self.y, self.weights, self.groups)
        )
        return TrainingData(X, np.asarray(y), weights, groups, self.task)

    @property
    def used_indices(self) -> np.ndarray:
        """The indices of the rows with a positive weight."""
        return np.flatnonzero(self.full_weights)

    @property
    def full_weights(self) -> np.ndarray:
        """`weights`, or ones if it is None."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def normalized_weights(self) -> np.ndarray:
        """`full_weights`, scaled to a mean of 1."""
        weights = self.full_weights
        return weights / weights.mean()

    def group_duplicates(self, duplicates: str) -> tuple[TrainingData, int]:
        """Return the data with its duplicate rows grouped, and the number of duplicates.

        `duplicates` is the estimators' parameter. Duplicates with equal targets are also merged:
        the first gets their summed weight, and the others get weight 0.
        """
        check_choice("duplicates", duplicates, DUPLICATES_CHOICES)
        if duplicates == "independent" or (duplicates == "auto" and self.groups is not None):
            return self, 0
        first_indices = self._find_duplicate_groups(group_all=duplicates == "group")
        if first_indices is None:
            return self, 0
        row_count = len(self.y)
        target_ids = np.unique(self.y, return_inverse=True)[1]
        _, merged_indices, merged_ids = np.unique(
            target_ids * row_count + first_indices, return_index=True, return_inverse=True
        )
        weights = np.bincount(merged_indices[merged_ids], self.full_weights, row_count)
        groups = first_indices if self.groups is None else _join_groups(self.groups, first_indices)
        return self._replace(weights=weights, groups=groups), count_duplicates(first_indices)

    def _find_duplicate_groups(self, group_all: bool) -> np.ndarray | None:
        """Apply `find_duplicate_groups` to the rows with a positive weight."""
        try:
            encoded = _encode_for_comparison(self.X)
        except TypeError, ValueError:  # Only the members' pipelines can encode `X`.
            if group_all:
                raise
            return None
        if self.weights is None:
            return find_duplicate_groups(encoded, group_all=group_all)
        used_indices = self.used_indices
        subset_first_indices = find_duplicate_groups(encoded[used_indices], group_all=group_all)
        if subset_first_indices is None:
            return None
        first_indices = np.arange(len(self.y))
        first_indices[used_indices] = used_indices[subset_first_indices]
        return first_indices


def check_training_data(
    model: TableEstimator, X: Any, y: Any, weights: Any, groups: Any = None, reset: bool = True
) -> TrainingData:
    return make_training_data(check_rows(model, X, reset), y, weights, groups, model.task)


def make_training_data(
    table: Any, y: Any, weights: Any, groups: Any, task: Task = Task.CLASSIFICATION
) -> TrainingData:
    """Validate `y`, `weights` and `groups` against `table`, which is already validated."""
    y = check_targets(table, y, task)
    return TrainingData(
        table, y, check_weights(weights, len(y)), check_groups(groups, len(y)), task
    )


def _encode_for_comparison(X: Any) -> np.ndarray:
    """Return float32 rows that are equal where those of `X` are."""
    if type(X) is np.ndarray and X.dtype == np.float32:
        return X
    if sparse.issparse(X) and math.prod(X.shape) > _MAX_DENSIFIED_ELEMENTS:
        X = X @ np.random.default_rng(0).random((X.shape[1], 3))
    return TableEncoder().fit_encode(X)


def _join_groups(groups: np.ndarray, first_indices: np.ndarray) -> np.ndarray:
    """Merge the `groups` that hold duplicates of each other's rows."""
    from scipy.sparse.csgraph import connected_components

    group_count = groups.max() + 1
    edges = (np.ones(len(groups)), (groups, groups[first_indices]))
    graph = sparse.coo_array(edges, shape=(group_count, group_count))
    return connected_components(graph, directed=False)[1][groups]
