"""Permutation importance: the increase in a loss when a column is shuffled (Breiman, 2001)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d

from apm.estimators.members import encode_labels, get_estimator_type, predict_values
from apm.utils.dataframe import (
    CHUNK_ELEMENT_COUNT,
    CHUNK_ROW_COUNT,
    convert_table,
    is_polars,
    take_rows,
)
from apm.utils.losses import compute_clipped_log_losses
from apm.utils.target_scale import TargetScale
from apm.utils.tasks import Task
from apm.utils.validation import check_targets

_MAX_ROWS = 5000
_MAX_SHUFFLES = 5


class Importance(NamedTuple):
    column: str | int
    log_loss_added: float
    standard_error: float


class RegressionImportance(NamedTuple):
    column: str | int
    r2_lost: float
    standard_error: float


def column_importances(
    model: Any, X: Any, y: Any, *, random_state: Any = None
) -> list[Importance] | list[RegressionImportance]:
    """Return how much the shuffling of each column worsens the predictions, the largest first.

    That is the log loss that it adds for a classifier, and the R² that it removes for a regressor.
    Redundant columns share their importance, so each one's can be small.

    Parameters
    ----------
    model : fitted estimator
        Any classifier that has `predict_proba`, or any regressor.
    X, y : table and targets
        Rows that the model was **not** fitted on. At most 5,000 of them are used.
    random_state : int, RandomState or None, default=None
        Seeds the choice of rows and the shuffles.

    Returns
    -------
    list of named tuples
        For each column: its name, `log_loss_added` or `r2_lost`, and its standard error.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, column_importances
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = ForestClassifier(random_state=0).fit(X[::2], y[::2])
    >>> len(column_importances(forest, X[1::2], y[1::2]))
    4
    """
    X = convert_table(X)
    importance_type: Any
    if get_estimator_type(model) == Task.REGRESSION.estimator_type:
        task = Task.REGRESSION
        importance_type = RegressionImportance
        y = check_targets(X, y, task)
        predict = partial(predict_values, model)
    else:
        task = Task.CLASSIFICATION
        importance_type = Importance
        y = encode_labels(model.classes_, column_or_1d(y))
        predict = model.predict_proba
    check_consistent_length(X, y)
    if len(y) < 2:
        raise ValueError(f"X must have at least two rows to shuffle a column; got {len(y)}.")
    loss_increases = compute_permutation_losses(
        predict, X, y, task, _MAX_ROWS, check_random_state(random_state)
    )
    means = loss_increases.mean(axis=1)
    standard_errors = loss_increases.std(axis=1, ddof=1) / np.sqrt(loss_increases.shape[1])
    names = getattr(X, "columns", range(X.shape[1]))
    importances = map(importance_type, names, means.tolist(), standard_errors.tolist(), strict=True)
    return sorted(importances, key=lambda importance: -importance[1])


def compute_permutation_losses(
    predict: Callable[[Any], np.ndarray],
    X: Any,
    y: np.ndarray,
    task: Task,
    max_rows: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return the increase in the loss, with shape (columns, rows), on a random sample of rows.

    It is the log loss, or the squared error over the variance of `y`. At most `max_rows` rows are
    predicted per column.
    """
    if task is Task.REGRESSION and not (deviation := TargetScale.fit(y).scale):
        raise ValueError(f"y must vary for R² to be defined; got only {y[0]:g}.")
    sampled_rows = rng.permutation(len(y))[:max_rows]
    X = take_rows(X, sampled_rows)
    X = X.toarray() if sparse.issparse(X) else X
    y = y[sampled_rows]
    row_count, column_count = X.shape
    rows = np.tile(np.arange(row_count), min(max_rows // row_count, _MAX_SHUFFLES))
    source_rows = (rows + rng.randint(1, max(row_count, 2), len(rows))) % row_count

    def compute_losses(table: Any, target_rows: np.ndarray) -> np.ndarray:
        if task is Task.REGRESSION:
            return np.square((predict(table) - y[target_rows]) / deviation)
        return compute_clipped_log_losses(predict(table), y[target_rows])

    # Each call of `predict` covers several columns, to amortize its fixed overhead.
    batch_size = min(CHUNK_ROW_COUNT, CHUNK_ELEMENT_COUNT // column_count) // len(rows) + 1
    batch_losses = [
        compute_losses(
            _build_shuffled_table(X, columns, rows, source_rows), np.tile(rows, len(columns))
        )
        for columns in batched(range(column_count), batch_size, strict=False)
    ]
    shuffled_losses = np.concatenate(batch_losses).reshape(column_count, -1, row_count).mean(axis=1)
    return shuffled_losses - compute_losses(X, np.arange(row_count))


def _build_shuffled_table(
    X: Any, columns: Sequence[int], rows: np.ndarray, source_rows: np.ndarray
) -> Any:
    """Stack one copy of `X[rows]` for each of `columns`, with that column from `X[source_rows]`."""
    table = take_rows(X, np.tile(rows, len(columns)))
    table = table.copy() if hasattr(table, "iloc") else table
    for column in columns:
        indices = np.concatenate([source_rows if other == column else rows for other in columns])
        if hasattr(X, "iloc"):
            table.isetitem(column, X.iloc[indices, column].array)
        elif is_polars(X):
            table = table.with_columns(X.to_series(column).gather(indices))
        else:
            table[:, column] = X[indices, column]
    return table
