"""The paper's Figure 3: six half-plane specialists that together classify a triangle."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from apm import MarketClassifier, Specialist
from apm.utils.seeding import derive_seed

VERTICES = np.array([[0.1, 0.1], [0.9, 0.1], [0.5, 0.9]])  # counterclockwise
_POINTS_PER_CLASS = 1000


def run_triangle(eta: float, base_seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the test accuracy before and after one epoch, and the test points with prices."""
    rng = np.random.default_rng(derive_seed(base_seed, "triangle"))
    X_train, y_train = _sample_points(rng)
    X_test, y_test = _sample_points(rng)
    specialists = [
        (f"{'inner' if is_inner else 'outer'} {edge}", _make_specialist(edge, is_inner))
        for edge in range(len(VERTICES))
        for is_inner in (True, False)
    ]
    points = pd.DataFrame({"x": X_test[:, 0], "y": X_test[:, 1], "inside": y_test})
    accuracies = []
    for stage, epochs in (("before", 0), ("after", 1)):
        market = MarketClassifier(specialists, eta=eta, epochs=epochs, random_state=0)
        market.fit(X_train, y_train)
        points[f"price_{stage}"] = market.predict_proba(X_test)[:, 1]
        accuracies.append((stage, market.score(X_test, y_test), len(X_test)))
    return pd.DataFrame(accuracies, columns=["stage", "accuracy", "points"]), points.round(4)


def _make_specialist(edge: int, is_inner: bool) -> Specialist:
    """Return a specialist that predicts `is_inner` on the inner or outer half-plane of `edge`."""
    constant_classifier = FrozenEstimator(DummyClassifier().fit(VERTICES[:1], [is_inner]))
    domain = partial(_is_in_half_plane, edge=edge, is_inner=is_inner)
    return Specialist(constant_classifier, domain)


def _is_in_half_plane(X: np.ndarray, edge: int, is_inner: bool = True) -> np.ndarray:
    direction = VERTICES[edge] - VERTICES[edge - 1]
    offsets = X - VERTICES[edge - 1]
    return (direction[0] * offsets[:, 1] > direction[1] * offsets[:, 0]) == is_inner


def _sample_points(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return `_POINTS_PER_CLASS` uniform points outside the triangle, and as many inside."""
    X = rng.random((10 * _POINTS_PER_CLASS, 2))
    is_inside = np.all([_is_in_half_plane(X, edge) for edge in range(len(VERTICES))], axis=0)
    indices = np.concatenate(
        [np.flatnonzero(is_inside == label)[:_POINTS_PER_CLASS] for label in (0, 1)]
    )
    return X[indices], is_inside[indices]
