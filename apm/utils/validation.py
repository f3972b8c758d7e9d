"""Validation of parameters, rows, targets and weights. The kernels do not validate input."""

import reprlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from apm.utils.dataframe import convert_table
from apm.utils.tasks import Task

MAX_TARGET_MAGNITUDE = 1e300  # Differences and intervals of larger targets could overflow.


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise ValueError unless `value`, of the parameter `name`, is one of `choices`."""
    # Compare types first, so that an array is not compared elementwise and 1 does not match True.
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_fraction(name: str, value: Any) -> None:
    """Raise ValueError unless `value` is in (0, 1]. scikit-learn's `check_scalar` accepts NaN."""
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise ValueError(f"{name} must be a number in (0, 1]; got {value!r}.")


def check_n_jobs(n_jobs: object) -> None:
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


def check_weights(sample_weight: ArrayLike | None, row_count: int) -> np.ndarray | None:
    """Return one float64 weight per row, or None. The result may alias `sample_weight`."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(row_count,)}.")
    weights = check_array(
        weights,
        dtype=np.float64,
        order="C",
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight; got all zeros.")
    return weights


def check_groups(groups: ArrayLike | None, row_count: int) -> np.ndarray | None:
    """Return an integer group id per row. Return None for a single group, which cannot be split."""
    if groups is None:
        return None
    if np.shape(groups) != (row_count,):
        raise ValueError(f"groups.shape == {np.shape(groups)}, expected {(row_count,)}.")
    group_labels = check_array(groups, dtype=None, ensure_2d=False, input_name="groups")
    try:
        group_ids = np.unique(group_labels, return_inverse=True)[1]
    except TypeError as error:
        type_names = sorted({type(label).__name__ for label in group_labels})
        raise ValueError(
            "groups must be all strings or all numbers, with no missing value; "
            f"got the types {', '.join(type_names)}."
        ) from error
    return group_ids if group_ids.any() else None


def check_table(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Return `X` as a DataFrame, array or CSR matrix.

    If `reset`, record its columns in `estimator`; otherwise compare them with the recorded ones.
    `validate_data` takes longer than a small prediction, so it is skipped if there are no column
    names and the column count matches.
    """
    if not reset:
        check_fitted(estimator, "n_features_in_")
    table = convert_table(X)
    has_column_names = hasattr(X, "columns")
    requires_validation = reset or has_column_names or hasattr(estimator, "feature_names_in_")
    if requires_validation or table.shape[1] != estimator.n_features_in_:
        validate_data(
            estimator, X if has_column_names else table, reset=reset, skip_check_array=True
        )
    return table


def check_fitted(estimator: BaseEstimator, attribute: str) -> None:
    # `check_is_fitted` reads every member's tags, which takes longer than predicting a row.
    if not hasattr(estimator, attribute):
        check_is_fitted(estimator, attribute)


def check_targets(X: Any, y: Any, task: Task) -> np.ndarray:
    """Return `y` as a vector of class labels or of float64, with one value for each row of `X`."""
    if y is None:
        raise ValueError(
            f"This {task.estimator_type} requires y to be passed, but the target y is None."
        )
    dtype = np.float64 if task is Task.REGRESSION else None
    y = check_array(column_or_1d(y, warn=True), dtype=dtype, ensure_2d=False, input_name="y")
    check_consistent_length(X, y)
    if task is Task.CLASSIFICATION:
        check_classification_targets(y)
    elif (magnitude := np.abs(y).max()) > MAX_TARGET_MAGNITUDE:
        raise ValueError(
            f"y has a value of magnitude {magnitude:g}; expected at most {MAX_TARGET_MAGNITUDE:g}."
        )
    return y


def check_quantiles(quantiles: ArrayLike) -> np.ndarray:
    """Return the levels of `predict_quantiles` as a float64 vector."""
    try:
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
    except TypeError, ValueError:
        levels = np.empty(0)
    if levels.ndim != 1 or not len(levels) or not ((levels > 0) & (levels < 1)).all():
        raise ValueError(
            "quantiles must be a non-empty list of numbers in (0, 1), such as [0.05, 0.95]; "
            f"got {reprlib.repr(quantiles)}."
        )
    return levels


def check_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Validate `X`, but return a DataFrame unchanged, since members may select columns by name."""
    table = check_table(estimator, X, reset)
    return X if hasattr(X, "columns") else table
