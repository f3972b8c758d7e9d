"""The quantiles of any model whose last step has `predict_quantiles(X, levels)`."""

from typing import Any

import numpy as np

from apm.estimators.members import unwrap_model


def has_quantiles(model: Any) -> bool:
    return hasattr(_unwrap_predictor(model)[1], "predict_quantiles")


def predict_quantiles(model: Any, X: Any, levels: np.ndarray) -> np.ndarray:
    """Return a finite float64 array of shape (rows, levels)."""
    transformers, predictor = _unwrap_predictor(model)
    expected_shape = X.shape[0], len(levels)
    for transformer in transformers:
        X = transformer.transform(X)
    quantiles = np.asarray(predictor.predict_quantiles(X, np.array(levels)), np.float64)
    source = f"{type(predictor).__name__}.predict_quantiles"
    if quantiles.shape != expected_shape:
        raise ValueError(f"{source} returned shape {quantiles.shape}; expected {expected_shape}.")
    if not np.isfinite(quantiles).all():
        raise ValueError(f"{source} returned NaN or infinity; expected finite values.")
    return quantiles


def _unwrap_predictor(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers and the last step, also of a fitted search's best estimator."""
    transformers, last_step, _ = unwrap_model(model)
    if not hasattr(last_step, "best_estimator_"):
        return transformers, last_step
    inner_transformers, predictor = _unwrap_predictor(last_step.best_estimator_)
    return [*transformers, *inner_transformers], predictor
