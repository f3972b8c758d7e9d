"""The paper's synthetic problems: two equally frequent Gaussian classes, N(0, I) and N(mu, I)."""

from statistics import NormalDist

import numpy as np


def compute_mean_distance(bayes_error: float) -> float:
    """Return the length of `mu` that gives this Bayes error."""
    return 2 * NormalDist().inv_cdf(1 - bayes_error)


def draw_direction(distribution: str, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a unit vector: uniform on the "sphere", or from uniform hyperspherical "angles"."""
    if distribution == "sphere":
        vector = rng.standard_normal(dimensions)
        return vector / np.linalg.norm(vector)
    angles = rng.uniform(0, 2 * np.pi, dimensions - 1)
    return np.append(np.cos(angles), 1.0) * np.append(1.0, np.cumprod(np.sin(angles)))


def draw_rows(
    mu: np.ndarray, row_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return shuffled rows, half of each class; their labels; and the true P(class 1 | row)."""
    y = rng.permutation(np.arange(row_count) % 2)
    X = rng.standard_normal((row_count, len(mu)), dtype=np.float32)
    X[y == 1] += mu.astype(np.float32)
    log_odds = np.einsum("ij,j->i", X, mu) - mu @ mu / 2
    return X, y, 1 / (1 + np.exp(-log_odds))
