"""Building and fitting an estimator from its specification, for a study and for `apm fit`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import apm
from apm.config.references import PickledObject, build_estimator, list_import_paths
from apm.errors import UserError
from apm.estimators.base import TableEstimator
from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.member_fitting import (
    find_groups_keyword,
    find_weight_keyword,
    fit_with_metadata,
)
from apm.estimators.members import (
    find_duplicates_parameters,
    get_estimator_type,
    predict_aligned_proba,
    predict_values,
    set_missing_seeds,
    supports_unseen_categories,
    unwrap_model,
)
from apm.estimators.quantiles import has_quantiles, predict_quantiles
from apm.estimators.training_data import TrainingData
from apm.evaluation.inputs import (
    FrameEncoder,
    IndicatorEncoder,
    MethodInputs,
    make_float64_converter,
)
from apm.evaluation.measurement import Timer
from apm.evaluation.method_spec import EstimatorSpec, FitInterface
from apm.evaluation.methods import MethodOutput, warm_up
from apm.evaluation.validation import set_structured_cv
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.dataframe import is_pandas
from apm.utils.duration import Duration
from apm.utils.regression_scores import QUANTILE_LEVELS
from apm.utils.tasks import Task


class FittedEstimator(NamedTuple):
    """The steps are applied in this order."""

    frame_encoder: FrameEncoder | None
    feature_extractor: FeatureExtractor | None  # None if it changed no column
    array_encoder: TableEncoder | IndicatorEncoder | None
    dtype_converter: FunctionTransformer | None
    model: Any
    fit_time: Duration  # of the extractor and the model

    def extract_features(self, X: Any) -> Any:
        for step in (self.frame_encoder, self.feature_extractor):
            X = X if step is None else step.transform(X)
        return X

    def encode(self, features: Any) -> Any:
        """Convert the result of `extract_features` to the format that the model was fitted on."""
        if isinstance(self.array_encoder, TableEncoder):
            features = self.array_encoder.encode(features)
        elif self.array_encoder is not None:
            features = self.array_encoder.transform(features)
        return self.dtype_converter.transform(features) if self.dtype_converter else features

    def to_estimator(self) -> Any:
        """Return one estimator that predicts from a DataFrame of extracted features."""
        if self.array_encoder is None:
            return self.model
        converters = [self.dtype_converter] if self.dtype_converter else []
        return make_pipeline(self.array_encoder, *converters, self.model)


class EstimatorMethod:
    def __init__(self, spec: EstimatorSpec) -> None:
        self._spec = spec

    def check(self) -> FitInterface:
        model = _build_model(self._spec, seed=0, duplicates="auto")
        return FitInterface(
            find_groups_keyword(model),
            _find_unset_duplicates(model, self._spec),
            find_weight_keyword(model),
            _list_supported_tasks(model),
        )

    def prepare(self) -> None:
        references = self._spec.list_references()
        if any(isinstance(item, PickledObject) and item.has_inline_code for item in references):
            return
        is_builtin = all(path.startswith("apm.") for path in list_import_paths(references))
        if is_builtin and self._spec.estimator_name.rpartition(".")[2] in dir(apm):
            with suppress(Exception):  # Its settings may not suit the small tables.
                warm_up(self, self.check().tasks[0])

    def fit_predict(self, inputs: MethodInputs) -> Iterator[MethodOutput]:
        task = inputs.task
        classes = np.unique(inputs.y_train) if task is Task.CLASSIFICATION else None
        # Most classifiers reject a single class, and all would predict the same.
        if classes is not None and len(classes) == 1:
            yield MethodOutput(classes, np.ones((len(inputs.X_test), 1)), Duration(), Duration())
            return
        data = TrainingData(inputs.X_train, inputs.y_train, inputs.weights, inputs.groups, task)
        fitted = fit_estimator(
            self._spec,
            data,
            inputs.seed,
            inputs.duplicates,
            column_names=inputs.column_names,
            times=inputs.times,
        )

        def predict_encoded(X: Any) -> np.ndarray:
            if classes is None:
                return predict_values(fitted.model, X)
            return predict_aligned_proba(fitted.model, X, classes)

        def predict(X: Any) -> np.ndarray:
            return predict_encoded(fitted.encode(fitted.extract_features(X)))

        timer = Timer()
        features = fitted.extract_features(inputs.X_test)
        extraction_time = timer.restart() if fitted.feature_extractor else Duration()
        X_test = fitted.encode(features)
        timer.restart()
        predictions = predict_encoded(X_test)
        predict_time = extraction_time + timer.restart()
        if classes is None:
            columns = [predictions]
            if has_quantiles(fitted.model):  # It is not timed, since only some methods have it.
                columns.append(predict_quantiles(fitted.model, X_test, QUANTILE_LEVELS))
            predictions = np.column_stack(columns)
        yield MethodOutput(classes, predictions, fitted.fit_time, predict_time, predict)


def fit_estimator(
    spec: EstimatorSpec,
    data: TrainingData,
    seed: int,
    duplicates: str,
    *,
    column_names: list[str] | None = None,
    times: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> FittedEstimator:
    """Build the estimator, extract features, convert them to its input format, and fit it.

    The estimator is that of `spec` for `data.task`. `seed` and `duplicates` apply wherever `spec`
    does not set them. `n_jobs` applies to apm's estimators. `column_names` are those of an array
    `data.X`. `times` order the rows.
    """
    spec = spec.resolve_task(data.task)
    model = _build_model(spec, seed, duplicates)
    if data.task not in _list_supported_tasks(model):
        raise UserError(f"{spec.estimator_name} does not support {data.task}.")
    if n_jobs is not None and isinstance(model, TableEstimator):
        model.set_params(n_jobs=n_jobs)
    last_step = unwrap_model(model)[1]
    if spec.resources.threads > 1 and getattr(last_step, "n_jobs", 1) is None:
        last_step.n_jobs = n_jobs or -1  # In a worker, -1 is the run's number of threads.
    set_structured_cv(model, data, times, duplicates)

    if data.weights is not None:  # A model's regularization can depend on their scale.
        data = data._replace(weights=data.weights / data.weights.mean())
    X = data.X
    frame_encoder = None
    if spec.input_format == "frame" or (spec.input_format == "native" and is_pandas(X)):
        frame_encoder = FrameEncoder(column_names, keep_unseen=supports_unseen_categories(model))
        X = frame_encoder.fit_transform(X)

    # The reader has removed the identifiers, so any that remain were asked for.
    extractor = FeatureExtractor(
        **spec.config.features.model_dump(), keep_identifiers=True, task=data.task.value
    )
    fitted_extractor = None
    extraction_time = Duration()
    if not spec.extracts_own_features:
        timer = Timer()
        extractor.set_params(duplicates=duplicates, random_state=seed)
        X = extractor.fit_transform(X, data.y, data.weights, data.groups)
        if extractor.column_types_:
            fitted_extractor = extractor
            extraction_time = timer.restart()
    elif model.feature_extractor == "auto":
        model.set_params(feature_extractor=extractor)

    array_encoder: TableEncoder | IndicatorEncoder | None = None
    if spec.input_format == "codes":
        array_encoder = TableEncoder()
        X = array_encoder.fit_encode(X)
    elif spec.input_format == "one-hot":
        array_encoder = IndicatorEncoder()
        X = array_encoder.fit_transform(X)
    dtype_converter = None
    if array_encoder is not None and data.task is Task.REGRESSION:
        dtype_converter = make_float64_converter()
        X = dtype_converter.fit_transform(X)

    timer = Timer()
    fit_with_metadata(spec.estimator_name, model, data._replace(X=X))
    fit_time = extraction_time + timer.restart()
    return FittedEstimator(
        frame_encoder, fitted_extractor, array_encoder, dtype_converter, model, fit_time
    )


def _build_model(spec: EstimatorSpec, seed: int, duplicates: str) -> Any:
    model = build_estimator(spec.config.estimator, spec.config.params)
    if not hasattr(model, "fit"):
        raise UserError(f"{spec.estimator_name} does not make a model with a `fit` method.")
    if hasattr(model, "get_params"):
        set_missing_seeds(model, seed)
        model.set_params(**dict.fromkeys(_find_unset_duplicates(model, spec), duplicates))
    return model


def _list_supported_tasks(model: Any) -> list[Task]:
    """A model without scikit-learn's tags or `predict_proba` may predict classes or numbers."""
    last_step = unwrap_model(model)[1]
    tasks = [task for task in Task if get_estimator_type(last_step) == task.estimator_type]
    return tasks or ([Task.CLASSIFICATION] if hasattr(last_step, "predict_proba") else list(Task))


def _find_unset_duplicates(model: Any, spec: EstimatorSpec) -> list[str]:
    """Return the keys of the `duplicates` parameters that `spec` leaves at their default."""
    return [key for key in find_duplicates_parameters(model) if key not in spec.config.params]
