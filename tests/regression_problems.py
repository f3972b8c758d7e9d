"""Regression data, and the difficult targets that every regressor must fit."""

import numpy as np

# Exact or nearly exact affine maps of a target, as (scale, offset).
AFFINE_MAPS = {"tiny": (1e-200, 0.0), "huge": (1e200, 0.0), "offset": (1.0, 1e12)}
TARGET_TRANSFORMS = {
    "normal": lambda y, rng: y,
    "skewed": lambda y, rng: np.exp(y),
    "heavy-tailed": lambda y, rng: y + 0.3 * rng.standard_t(1.5, len(y)),
    "integer": lambda y, rng: y.round().astype(int),
}


def make_regression(row_count, target="normal", noise=0.3, seed=0):
    """Return float32 features, and a target that is a smooth function of three of them."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (row_count, 4)).astype(np.float32)
    y = 2 * X[:, 0] + 2 * X[:, 1] * X[:, 2] + noise * rng.normal(size=row_count)
    y = (y * 4096).round() / 4096  # It is then exact after adding 1e12.
    return X, TARGET_TRANSFORMS[target](y, rng)


def compute_rmse(predictions, y):
    return np.sqrt(np.mean((predictions - y) ** 2))
