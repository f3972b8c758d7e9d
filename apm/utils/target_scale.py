"""The scale of a numeric target, with which float32 kernels can fit it at any magnitude."""

import math
from typing import NamedTuple, Self

import numpy as np

_TAIL_FRACTION = 0.01
_OUTLIER_RANGES = 5


class TargetScale(NamedTuple):
    """Maps a target `y` to `(y - center) / scale`. `scale` is 0 for a constant target."""

    center: float
    scale: float

    @classmethod
    def fit(cls, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Use the weighted mean and standard deviation of `y`."""
        if weights is not None:
            y = y[weights > 0]
            weights = weights[weights > 0] / weights.max()
        if y.min() == y.max():
            return cls(float(y[0]), 0.0)
        magnitude = np.abs(y).max()  # Squares of `y` itself could overflow or underflow.
        unit_y = y / magnitude
        mean = np.average(unit_y, weights=weights)
        variance = np.average(np.square(unit_y - mean), weights=weights)
        return cls(float(mean * magnitude), float(np.sqrt(variance) * magnitude))

    def standardize(self, y: np.ndarray) -> np.ndarray:
        return (y - self.center) / (self.scale or 1.0)

    def restore(self, standardized_y: np.ndarray) -> np.ndarray:
        return self.center + self.scale * np.asarray(standardized_y, np.float64)


def compute_outlier_distance(y: np.ndarray) -> float:
    """Return the distance from the median beyond which a target may be an outlier.

    It is five times the range of the central 98% of `y`, or of its distinct values if that is
    wider, as it is where nearly all targets are 0. It is infinite if both ranges are 0.
    """
    ranges = []
    for values in (np.sort(y), np.unique(y)):
        tail_count = min(math.ceil(_TAIL_FRACTION * len(values)), (len(values) - 1) // 2)
        ranges.append(values[-1 - tail_count] - values[tail_count])
    return _OUTLIER_RANGES * float(max(ranges)) or np.inf
