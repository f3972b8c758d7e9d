"""Inner validation splits, on which an estimator selects its settings.

No split divides a group. Except in `partition_rows`, every class keeps at least one training row.
A stratum is a class, or a quantile range of a numeric target.
"""

from collections.abc import Iterator

import numpy as np

from apm.estimators.training_data import TrainingData
from apm.utils.tasks import Task

FOLD_COUNT = 5
MIN_ROW_COUNT = 20  # Smaller data sets get no inner fold.
_TARGET_VALIDATION_ROWS = 3000  # sufficient to select a setting
_TRAIN_ONLY = -1  # the fold id of rows that are in no validation set

FoldIndices = tuple[np.ndarray, np.ndarray]  # training rows and validation rows


def rank_by_class(strata: np.ndarray) -> np.ndarray:
    """Return each row's index after a stable sort by `strata`."""
    return np.argsort(np.argsort(strata, kind="stable"))


def iter_inner_folds(
    data: TrainingData, row_order: np.ndarray, target_row_count: float = _TARGET_VALIDATION_ROWS
) -> Iterator[FoldIndices]:
    """Yield stratified folds, to which the groups are assigned round-robin in `row_order`.

    Stop once the validation sets total `target_row_count` rows with a positive weight.
    """
    group_ids, group_strata = _encode_groups(data, row_order)
    group_fold_ids = rank_by_class(group_strata) % FOLD_COUNT
    fold_ids = _assign_row_folds(data, row_order, group_ids, group_fold_ids)
    if len(row_order) < MIN_ROW_COUNT:
        return
    validation_row_count = 0
    for fold_id in range(FOLD_COUNT):
        if validation_row_count >= target_row_count:
            return
        validation_indices = row_order[fold_ids == fold_id]
        if len(validation_indices):
            yield row_order[fold_ids != fold_id], validation_indices
            validation_row_count += int(np.count_nonzero(data.full_weights[validation_indices]))


def partition_rows(data: TrainingData, row_order: np.ndarray, fold_count: int) -> list[FoldIndices]:
    """Return folds that hold out every row once, even if a class is then absent from training."""
    group_ids, group_strata = _encode_groups(data, row_order)
    fold_ids = (rank_by_class(group_strata) % fold_count)[group_ids]
    return [
        (row_order[fold_ids != fold_id], row_order[fold_ids == fold_id])
        for fold_id in np.unique(fold_ids)
    ]


def split_holdout(data: TrainingData, row_order: np.ndarray, fraction: float) -> FoldIndices:
    """Hold out the first `fraction` of each stratum's groups in `row_order`."""
    group_ids, group_strata = _encode_groups(data, row_order)
    group_counts = np.bincount(group_strata)
    validation_counts = np.minimum(np.ceil(fraction * group_counts), group_counts - 1)
    rank_limits = group_counts.cumsum() - group_counts + validation_counts
    is_validation_group = rank_by_class(group_strata) < rank_limits[group_strata]
    group_fold_ids = np.where(is_validation_group, 0, _TRAIN_ONLY)
    is_validation = _assign_row_folds(data, row_order, group_ids, group_fold_ids) == 0
    if not is_validation.any():
        raise ValueError(
            "No validation row can be held out: each class has only 1 sample or group; "
            "expected at least 2 in one class."
        )
    return np.sort(row_order[~is_validation]), np.sort(row_order[is_validation])


def _encode_groups(data: TrainingData, row_order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the group id of each row in `row_order`, and the stratum of each group's first row.

    Groups are numbered by first occurrence.
    """
    y = data.y[row_order]
    if data.groups is None:
        return np.arange(len(row_order)), data.task.compute_strata(y)
    _, first_indices, sorted_ids = np.unique(
        data.groups[row_order], return_index=True, return_inverse=True
    )
    group_ids = np.argsort(np.argsort(first_indices))[sorted_ids]
    return group_ids, data.task.compute_strata(y[np.sort(first_indices)])


def _assign_row_folds(
    data: TrainingData, row_order: np.ndarray, group_ids: np.ndarray, group_fold_ids: np.ndarray
) -> np.ndarray:
    """Return each row's fold id, which is that of its group.

    If all rows of a class are in one fold, one of its groups is first set to `_TRAIN_ONLY` in
    `group_fold_ids`. The rows of a numeric target count as one class.
    """
    labels = np.zeros(len(row_order), int)
    if data.task is Task.CLASSIFICATION:
        labels = np.unique(data.y[row_order], return_inverse=True)[1]
    reference_groups = np.empty(labels.max() + 1, int)  # one for each class
    reference_groups[labels] = group_ids
    is_in_other_fold = group_fold_ids[group_ids] != group_fold_ids[reference_groups][labels]
    is_single_fold_class = np.bincount(labels, is_in_other_fold) == 0
    group_fold_ids[reference_groups[is_single_fold_class]] = _TRAIN_ONLY
    return group_fold_ids[group_ids]
