"""Fitting an arbitrary estimator: encoding its input, and passing it weights and groups."""

from contextlib import suppress
from inspect import signature
from typing import Any

from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from apm.estimators.base import TableEstimator
from apm.estimators.members import are_pairs, is_predictor, is_sklearn_forest
from apm.estimators.training_data import TrainingData
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.dataframe import convert_table, is_numeric

_MAX_ONE_HOT_COLUMNS = 100  # per text column; the rarest categories are merged into the last
# The parameters by which scikit-learn, LightGBM, CatBoost and XGBoost accept categorical columns.
_CATEGORY_PARAMETERS = (
    "categorical_features",
    "categorical_feature",
    "cat_features",
    "enable_categorical",
)


def fit_member(name: str, member: Any, data: TrainingData) -> Any:
    """Fit a clone of `member`, in a pipeline with encoders if it does not support `data.X`."""
    if isinstance(member, FrozenEstimator):
        return member
    model = clone(member)
    if encoders := _make_encoders(model, data.X):
        if _supports_categories(model) and hasattr(data.X, "columns"):
            # It may still reject `X`, for example for string columns or too many categories.
            with suppress(TypeError, ValueError):
                return fit_with_metadata(name, clone(model), data)
        for encoder in encoders:
            encoder.set_output(transform="default")
        model = make_pipeline(*encoders, model)
    try:
        return fit_with_metadata(name, model, data)
    except Exception as error:
        error.add_note(f"Raised while fitting the member {name!r}.")
        raise


def fit_with_metadata(name: str, model: Any, data: TrainingData) -> Any:
    """Fit `model`. Pass weights and groups by metadata routing, or else to its last step."""
    X, y, weights, groups, _ = data
    metadata = {"sample_weight": weights, "groups": groups}
    metadata = {key: value for key, value in metadata.items() if value is not None}
    if not metadata:
        return model.fit(X, y)
    prefix, last_step = _find_last_step(model)
    if get_config()["enable_metadata_routing"]:
        requested = get_routing_for_object(model).consumes("fit", metadata)
        is_weight_routed = "sample_weight" in requested
        if is_weight_routed or weights is None or _is_weight_request_disabled(last_step):
            return model.fit(X, y, **{key: metadata[key] for key in requested})
    if isinstance(last_step, FrozenEstimator):
        return model.fit(X, y)
    if weights is not None and not supports_sample_weight(last_step):
        raise ValueError(f"Member {name!r} does not accept sample_weight.")
    if not _supports_groups(last_step):
        metadata.pop("groups", None)
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **{prefix + key: value for key, value in metadata.items()})


def find_groups_keyword(model: Any) -> str | None:
    """Return the keyword by which `model.fit` takes groups without metadata routing, if any."""
    prefix, last_step = _find_last_step(model)
    return f"{prefix}groups" if _supports_groups(last_step) else None


def find_weight_keyword(model: Any) -> str:
    """Return the keyword that would pass weights to `model.fit` without metadata routing."""
    prefix, _ = _find_last_step(model)
    return f"{prefix}sample_weight"


def _find_last_step(model: Any) -> tuple[str, Any]:
    """Return the parameter prefix of the last step of nested pipelines, and that step."""
    prefix = ""
    while isinstance(model, Pipeline):
        step_name, model = model.steps[-1]
        prefix += f"{step_name}__"
    return prefix, model


def supports_sample_weight(model: Any) -> bool:
    # A search or another meta-estimator accepts **kwargs and forwards them.
    parameters = signature(model.fit).parameters.values()
    return any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in parameters
    )


def _is_weight_request_disabled(model: Any) -> bool:
    request = getattr(get_routing_for_object(model), "fit", None)
    return request is not None and request.requests.get("sample_weight") is False


def _supports_groups(model: Any) -> bool:
    if hasattr(model, "refit") and hasattr(model, "cv"):  # A search forwards them to `cv`.
        return bool(get_routing_for_object(model.cv).consumes("split", ["groups"]))
    return "groups" in signature(model.fit).parameters


def _make_encoders(model: Any, X: Any) -> list[Any]:
    """Return the transformers that `model` needs to accept `X`.

    Forests get ordinal category codes. Other models would treat codes as magnitudes, so they get
    one-hot columns.
    """
    if isinstance(model, TableEstimator | Pipeline) or sparse.issparse(X):
        return []
    is_numeric_table = is_numeric(convert_table(X))
    if is_sklearn_forest(model):  # It casts numbers to float32, which may lose precision.
        return [] if is_numeric_table and not TableEncoder().fit(X).spacings_ else [TableEncoder()]
    if is_numeric_table or _supports_any_table(model):
        return []
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    one_hot_encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        max_categories=_MAX_ONE_HOT_COLUMNS,
        sparse_output=False,
    )
    categorical_columns = list(TableEncoder().fit(X).categories_)
    column_transformer = make_column_transformer(
        (one_hot_encoder, categorical_columns), remainder="passthrough"
    )
    return [TableEncoder(), column_transformer]


def _supports_categories(model: Any) -> bool:
    """Return whether `model`, or an estimator inside it, is set to read categorical columns."""
    parameters = model.get_params()
    for key, value in parameters.items():
        is_set = value is not None and value is not False
        if is_set and key.rpartition("__")[2] in _CATEGORY_PARAMETERS:
            return True
    estimators = filter(is_predictor, [model, *parameters.values()])
    return any(
        "categorical_feature" in signature(estimator.fit).parameters for estimator in estimators
    )


def _supports_any_table(model: Any) -> bool:
    """Return whether `model` handles non-numeric columns itself.

    That holds for apm's estimators and for meta-estimators that contain only those. A pipeline is
    assumed to include the user's preprocessing.
    """
    has_pipeline = any(
        isinstance(value, Pipeline) for value in [model, *model.get_params().values()]
    )
    if isinstance(model, TableEstimator) or has_pipeline:
        return True
    children: list[Any] = []
    for value in model.get_params(deep=False).values():
        if are_pairs(value):
            children.extend(member for _, member in value)
        else:
            children.append(value)
    predictors = [child for child in children if is_predictor(child)]
    return bool(predictors) and all(map(_supports_any_table, predictors))
