"""Inner folds of a split's training rows, which keep apart what the outer split does."""

from typing import Any

import numpy as np

from apm.errors import UserError
from apm.estimators.inner_cv import FoldIndices, partition_rows
from apm.estimators.members import unwrap_model
from apm.estimators.training_data import TrainingData
from apm.evaluation.splitters import RowStructure
from apm.utils.tasks import Task

_SKLEARN_FOLD_COUNT = 5  # what `cv=None` means


def make_inner_folds(
    y: np.ndarray, row_indices: np.ndarray, structure: RowStructure, fold_count: int, task: Task
) -> list[FoldIndices]:
    """Return folds of `row_indices`, which are shuffled. There can be fewer than `fold_count`.

    With times, the rows form `fold_count + 1` consecutive windows, and each but the first is
    predicted from all earlier ones. Otherwise the folds are stratified, and hold whole groups. No
    validation row is a duplicate of one of its fold's training rows.
    """
    _, times, duplicate_ids = structure
    if times is None:
        data = TrainingData(None, y, None, structure.unit_ids, task)
        folds = partition_rows(data, row_indices, fold_count)
    else:
        folds = _split_by_time(times, row_indices, fold_count)
    if duplicate_ids is not None:
        folds = [
            (train, validation[~np.isin(duplicate_ids[validation], duplicate_ids[train])])
            for train, validation in folds
        ]
    folds = [(train, validation) for train, validation in folds if len(train) and len(validation)]
    if not folds:
        units = "independent rows or groups" if times is None else "distinct times"
        raise UserError(f"Validation needs at least 2 {units} among the training rows.")
    return folds


def set_structured_cv(
    model: Any, data: TrainingData, times: np.ndarray | None, duplicates: str
) -> None:
    """Give inner folds to a scikit-learn model, such as `GridSearchCV`, whose `cv` is a number.

    Its own folds would ignore groups, times and duplicate rows. Without any, it keeps them.
    """
    _, last_step, is_frozen = unwrap_model(model)
    fold_count = getattr(last_step, "cv", "absent")
    is_sklearn_model = type(last_step).__module__.startswith("sklearn.")
    if is_frozen or not is_sklearn_model or not isinstance(fold_count, int | None):
        return
    if not hasattr(last_step, "refit"):  # Only a search accepts rows that no fold validates.
        times = None
    groups = data.group_duplicates(duplicates)[0].groups
    if groups is not None or times is not None:
        duplicate_ids = groups if data.groups is None else None
        structure = RowStructure(groups, times, duplicate_ids)
        last_step.cv = make_inner_folds(
            data.y, np.arange(len(data.y)), structure, fold_count or _SKLEARN_FOLD_COUNT, data.task
        )


def _split_by_time(
    times: np.ndarray, row_indices: np.ndarray, fold_count: int
) -> list[FoldIndices]:
    row_times = times[row_indices]
    start_ranks = np.arange(1, fold_count + 1) * len(row_times) // (fold_count + 1)
    start_times = np.unique(np.sort(row_times)[start_ranks])
    window_ids = np.searchsorted(start_times, row_times, side="right")
    return [
        (row_indices[window_ids < window_id], row_indices[window_ids == window_id])
        for window_id in range(1, len(start_times) + 1)
    ]
