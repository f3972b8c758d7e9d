"""Ensembles of (name, estimator) pairs: validation, parameters and predictions of members."""

import reprlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from apm.estimators.base import TableEstimator
from apm.utils.estimator import Estimator
from apm.utils.tasks import Task

Members = list[tuple[str, Any]]

EXAMPLE_MEMBERS = {Task.CLASSIFICATION: "('svm', SVC())", Task.REGRESSION: "('svm', SVR())"}


def check_members(pairs: Any, task: Task, reserved: Collection[str] = ()) -> Members:
    """Validate the (name, estimator) `pairs`, and return them as a list.

    `reserved` are the ensemble's parameter names, which a member's name would shadow.
    """
    if not are_pairs(pairs) or not pairs:
        raise ValueError(
            f"The members must be a non-empty list of (name, {task.estimator_type}) pairs, "
            f"such as [{EXAMPLE_MEMBERS[task]}]; got {pairs!r}."
        )
    name_counts = Counter(name for name, _ in pairs)
    for name, member in pairs:
        if name_counts[name] > 1:
            raise ValueError(f"Member names must be unique; {name!r} is repeated.")
        if "__" in name:
            raise ValueError(f"A member's name must not contain '__'; got {name!r}.")
        if name in reserved:
            raise ValueError(f"The member name {name!r} is taken by a parameter; choose another.")
        if get_estimator_type(member) != task.estimator_type:
            raise ValueError(
                f"Member {name!r} must be an instance of a scikit-learn {task.estimator_type}; "
                f"got {member!r}."
            )
        if isinstance(member, FrozenEstimator) and not hasattr(member, "classes_"):
            check_is_fitted(member.estimator, "classes_" if task is Task.CLASSIFICATION else None)
    return [(name, member) for name, member in pairs]


def clone_with_seeds(members: Members, seed: int) -> Members:
    """Clone `members`, and set each missing `random_state` to `seed` plus the member's index."""
    return [
        (name, set_missing_seeds(clone(member), (seed + index) % 2**32))
        for index, (name, member) in enumerate(members)
    ]


def set_missing_seeds(model: Any, seed: int) -> Any:
    """Set every `random_state` that is None to `seed`, in `model` and its nested estimators."""
    unseeded_keys = [
        key
        for key, value in model.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded_keys, seed))  # FrozenEstimator's returns None.
    return model


def find_duplicates_parameters(model: Any) -> list[str]:
    """Return the keys of apm's `duplicates` parameters in `model` that are set to "auto"."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    keys = []
    for key, value in parameters.items():
        prefix, _, name = key.rpartition("__")
        owner = parameters.get(prefix, model)
        if name == "duplicates" and isinstance(owner, Estimator) and value == "auto":
            keys.append(key)
    return keys


def set_duplicates(model: Any, duplicates: str) -> None:
    """Set every `duplicates` parameter in `model` that is "auto" to `duplicates`."""
    if duplicates != "auto":
        model.set_params(**dict.fromkeys(find_duplicates_parameters(model), duplicates))


def select_fitted_columns(model: Any, X: Any) -> Any:
    """Return a frozen `model`'s columns of `X`, in the order that it was fitted on.

    Not every library checks column names. Any other model was fitted on the columns of `X`.
    """
    if not (isinstance(model, FrozenEstimator) and hasattr(X, "columns")):
        return X
    fitted_names = getattr(model, "feature_names_in_", None)
    if fitted_names is None or list(fitted_names) == list(X.columns):
        return X
    # LightGBM reports names as text, with underscores for spaces.
    columns = {str(name).replace(" ", "_"): name for name in X.columns}
    columns |= {name: name for name in X.columns}
    if missing_names := [name for name in fitted_names if name not in columns]:
        # Match by position if `model` or `X` has no column names. LightGBM then reports Column_<i>.
        is_numbered = list(fitted_names) == [f"Column_{index}" for index in range(X.shape[1])]
        if is_numbered or not any(isinstance(name, str) for name in X.columns):
            return X
        raise ValueError(
            f"The frozen {type(model.estimator).__name__} was fitted on the column "
            f"{str(missing_names[0])!r}, which is not in X."
        )
    return X[[columns[name] for name in fitted_names]]


def predict_class_indices(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return a classifier's predictions as indices into the sorted `classes`."""
    labels = np.asarray(model.predict(select_fitted_columns(model, X)))
    if labels.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(
            f"{type(model).__name__}.predict returned shape {labels.shape}; "
            f"expected {(X.shape[0],)}."
        )
    return _find_class_indices(labels.ravel(), classes, f"{type(model).__name__}.predict")


def predict_aligned_proba(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return one probability column per class in `classes`; one-hot without `predict_proba`."""
    beliefs = np.zeros((X.shape[0], len(classes)))
    if not hasattr(model, "predict_proba"):
        beliefs[np.arange(len(beliefs)), predict_class_indices(model, X, classes)] = 1.0
        return beliefs
    model_name = type(model).__name__
    model_classes = np.asarray(getattr(model, "classes_", classes))
    columns = _find_class_indices(model_classes, classes, f"{model_name}.classes_")
    probabilities = np.asarray(model.predict_proba(select_fitted_columns(model, X)))
    if probabilities.shape != (len(beliefs), len(columns)):
        raise ValueError(
            f"{model_name}.predict_proba returned shape {probabilities.shape}; expected "
            f"{(len(beliefs), len(columns))}, with one column for each class."
        )
    beliefs[:, columns] = probabilities
    row_sums = beliefs.sum(axis=1, keepdims=True)
    if not (beliefs.min() >= 0 and 0 < row_sums.min() <= row_sums.max() < np.inf):
        raise ValueError(
            f"{model_name}.predict_proba returned values from {beliefs.min():g} to "
            f"{beliefs.max():g}; expected finite, non-negative values with a positive row sum."
        )
    return beliefs / row_sums


def predict_values(model: Any, X: Any) -> np.ndarray:
    """Return a regressor's predictions as a finite float64 vector."""
    values = np.asarray(model.predict(select_fitted_columns(model, X)), np.float64)
    model_name = type(model).__name__
    if values.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(
            f"{model_name}.predict returned shape {values.shape}; expected {(X.shape[0],)}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{model_name}.predict returned NaN or infinity; expected finite values.")
    return values.ravel()


def _find_class_indices(labels: np.ndarray, classes: np.ndarray, source: str) -> np.ndarray:
    if labels.dtype == np.intp and np.array_equal(classes, np.arange(len(classes))):
        indices = labels  # Fast path: `searchsorted` would cost more than the vote itself.
    else:
        indices = np.searchsorted(classes, labels)
    is_unknown = classes.take(indices, mode="clip") != labels
    if is_unknown.any():
        raise ValueError(
            f"{source} gave {labels[is_unknown][0]}, which is not a class; expected one of "
            f"{reprlib.repr(classes.tolist())}."
        )
    return indices


def unwrap_model(model: Any) -> tuple[list[Any], Any, bool]:
    """Return the transformers before a model's last step, that step, and whether it is frozen."""
    transformers = []
    is_frozen = False
    while isinstance(model, FrozenEstimator | Pipeline):
        if isinstance(model, FrozenEstimator):
            model = model.estimator
            is_frozen = True
        else:
            transformers += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
    return transformers, model, is_frozen


def supports_unseen_categories(model: Any) -> bool:
    """Return whether the first step of `model` is one of apm's, which accept any category."""
    steps, last_step, _ = unwrap_model(model)
    first_step = steps[0] if steps else last_step
    return getattr(first_step, "accepts_unseen_categories", isinstance(first_step, Estimator))


def merge_classes(label_sets: Sequence[Any]) -> np.ndarray:
    """Return the sorted union of several members' classes."""
    for labels in label_sets:
        if np.ndim(labels[0]):
            raise ValueError(f"A member's classes_ has {len(labels)} outputs; expected 1.")
    if len({isinstance(labels[0], str) for labels in label_sets}) > 1:
        class_lists = sorted({str(np.asarray(labels).tolist()) for labels in label_sets})
        raise ValueError(
            f"The classes must be all strings or all numbers; got {' and '.join(class_lists)}."
        )
    return np.unique(np.concatenate(label_sets))


def encode_labels(classes: np.ndarray, y: Any) -> np.ndarray:
    """Return the index in `classes` of each label in `y`."""
    if unknown_labels := sorted(set(np.unique(y).tolist()) - set(classes.tolist())):
        raise ValueError(
            f"The model has never seen the class {unknown_labels[0]!r}; "
            f"expected one of {classes.tolist()}."
        )
    return np.searchsorted(classes, y)


def is_sklearn_forest(model: Any) -> bool:
    if isinstance(model, TableEstimator):  # Avoids the slow import of sklearn.ensemble.
        return False
    from sklearn import ensemble

    return isinstance(
        model,
        ensemble.RandomForestClassifier
        | ensemble.ExtraTreesClassifier
        | ensemble.RandomForestRegressor
        | ensemble.ExtraTreesRegressor,
    )


class EnsembleEstimator(TableEstimator):
    """An estimator whose members are parameters, addressed by name: `svm`, `svm__C`.

    `_members_parameter` names the parameter that may hold the pairs. While it holds anything
    else, such as None or one estimator, `get_params` and `set_params` are scikit-learn's.
    """

    _members_parameter: ClassVar[str]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters and, if `deep`, each member and its parameters."""
        params = super().get_params(deep=deep)
        if deep:
            for name, member in self._get_named_members():
                params.setdefault(name, member)
                if isinstance(member, BaseEstimator):
                    for key, value in member.get_params().items():
                        params[f"{name}__{key}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace members by name, or set members' parameters."""
        # Set the list first, then replace members, so that `svm__C` applies to the new `svm`.
        if self._members_parameter in params:
            setattr(self, self._members_parameter, params.pop(self._members_parameter))
        members = self._get_named_members()
        if any(name in params for name, _ in members):
            updated_members = [(name, params.pop(name, member)) for name, member in members]
            setattr(self, self._members_parameter, updated_members)
        return super().set_params(**params)

    def _get_named_members(self) -> Members:
        pairs = getattr(self, self._members_parameter)
        return pairs if are_pairs(pairs) else []

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        for _, member in self._get_named_members():
            if is_predictor(member):  # Tags are read before `fit` validates the members.
                member_tags = get_tags(member).input_tags
                tags.input_tags.allow_nan &= member_tags.allow_nan
                tags.input_tags.sparse &= member_tags.sparse
        return tags


def are_pairs(pairs: Any) -> bool:
    return isinstance(pairs, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in pairs
    )


def get_estimator_type(member: Any) -> str | None:
    """Return "classifier", "regressor" or another type if `member` is an estimator instance."""
    if isinstance(member, type) or not hasattr(member, "__sklearn_tags__"):
        return None
    return get_tags(member).estimator_type


def is_predictor(member: Any) -> bool:
    return any(get_estimator_type(member) == task.estimator_type for task in Task)
