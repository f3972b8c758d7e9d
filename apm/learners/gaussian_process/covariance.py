"""The Matérn 3/2 covariance `(1 + r) * exp(-r)` of two points at Euclidean distance `r`."""

import math

import numpy as np

from apm.learners.dense import LANES
from apm.native.compilation import kernel
from apm.native.simd import broadcast_scalar, load_vector, store_vector

_MAX_DISTANCE = 30.0  # Smaller covariances would lead to subnormal numbers, which are slow.


def compute_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return `distances[point, center]` for float32 rows. A row does not depend on the batch."""
    if points.shape[1] != centers.shape[1]:
        raise ValueError(
            f"X has {points.shape[1]} features, but the centers have {centers.shape[1]}."
        )
    columns = np.zeros((centers.shape[1], math.ceil(len(centers) / LANES) * LANES), np.float32)
    columns[:, : len(centers)] = centers.T
    squares = np.empty((len(points), columns.shape[1]), np.float32)
    _compute_squared_distances(np.ascontiguousarray(points), columns, squares)
    return np.sqrt(squares[:, : len(centers)])


def compute_covariances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return `covariances[point, center]`."""
    distances = compute_distances(points, centers)
    covariances = np.negative(distances)
    np.exp(covariances, out=covariances)
    distances += 1
    covariances *= distances
    return covariances


@kernel
def _compute_squared_distances(
    points: np.ndarray, columns: np.ndarray, squares: np.ndarray
) -> None:
    """Write `sum_f (points[i, f] - columns[f, j]) ** 2`, up to a limit, to `squares[i, j]`.

    Shapes: `points` (rows, features), `columns` (features, width), `squares` (rows, width), where
    the width is a multiple of `LANES`.
    """
    width = columns.shape[1]
    for first_center in range(0, width, LANES):
        for row in range(len(points)):
            sums = broadcast_scalar(np.float32(0), LANES)
            for feature in range(points.shape[1]):
                centers = load_vector(columns, feature * width + first_center, LANES)
                differences = centers - points[row, feature]
                sums += differences * differences
            store_vector(squares, row * width + first_center, min(sums, _MAX_DISTANCE**2))
