"""Monotone transformations of a numeric target, which remove skewness or heavy tails."""

from typing import NamedTuple, Self

import numpy as np

from apm.utils.target_scale import TargetScale, compute_outlier_distance

# In multiples of the typical distance from the median: how far beyond the extreme target a
# logarithm has its pole, and how wide the linear range of a two-sided transformation is.
_POLE_DISTANCES = (4, 1, 1 / 4, 1 / 16)
_LINEAR_WIDTHS = (4, 1)
_EXTREME_RATIO = 1000  # asinh(x) is linear below 1 / this, and logarithmic above this.


class TargetTransform(NamedTuple):
    """Maps `y` to `asinh((y - center) / width)`, and standardizes that (Johnson, 1949).

    With a large `width` this is linear. With a small one it is a logarithm if `center` is outside
    the targets' range, and otherwise shortens both tails.
    """

    center: float
    width: float
    output_scale: TargetScale
    max_output: float  # in absolute value, before standardization; larger ones are clipped
    gain: float = 1.0  # of `restore`, which corrects the bias of a logarithm

    @classmethod
    def fit(cls, y: np.ndarray, center: float, width: float, max_distance: float = np.inf) -> Self:
        """Targets are clipped at `max_distance` from `center`."""
        outputs = np.arcsinh((y - center).clip(-max_distance, max_distance) / width)
        return cls(
            float(center), float(width), TargetScale.fit(outputs), float(np.abs(outputs).max())
        )

    @classmethod
    def fit_linear(cls, y: np.ndarray) -> Self:
        median = float(np.median(y))
        return cls.fit(y, median, float(np.abs(y - median).max()) * _EXTREME_RATIO)

    def __call__(self, y: np.ndarray) -> np.ndarray:
        outputs = np.arcsinh((y - self.center) / self.width)
        return self.output_scale.standardize(outputs.clip(-self.max_output, self.max_output))

    def restore(self, transformed_y: np.ndarray) -> np.ndarray:
        """Invert the transformation. Beyond the training targets, it continues linearly."""
        outputs = self.output_scale.restore(transformed_y)
        clipped = outputs.clip(-self.max_output, self.max_output)
        values = np.sinh(clipped) + np.cosh(clipped) * (outputs - clipped)
        return self.center + self.gain * self.width * values

    def compute_log_slopes(self, y: np.ndarray) -> np.ndarray:
        """Return the logarithm of the derivative at each `y`."""
        return -np.log(np.hypot(y - self.center, self.width)) - np.log(self.output_scale.scale)

    def correct_bias(self, y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> Self:
        """Set `gain` so that the restored out-of-fold `outputs` have the mean of `y`.

        A model of a logarithm predicts a geometric mean, which is lower than the mean.
        """
        if y.min() <= self.center <= y.max():
            return self
        predictions = self.restore(outputs)
        max_error = compute_outlier_distance(y)
        errors = (y - predictions).clip(-max_error, max_error)
        weights = weights / weights.sum()
        return self._replace(
            gain=float(1 + weights @ errors / (weights @ (predictions - self.center)))
        )


def list_transforms(y: np.ndarray) -> list[TargetTransform]:
    """Return the candidates for a target that is not constant. The first is linear."""
    median = float(np.median(y))
    distances = np.abs(y - median)
    spread = float(np.median(distances[distances > 0]))
    # The logarithm's pole is on the side of the shorter tail.
    is_right_skewed = y.mean() >= median
    edge, direction = (float(y.min()), -1) if is_right_skewed else (float(y.max()), 1)
    outlier_distance = compute_outlier_distance(y)
    return [
        TargetTransform.fit_linear(y),
        *(
            TargetTransform.fit(y, median, spread * width, outlier_distance)
            for width in _LINEAR_WIDTHS
        ),
        *(
            TargetTransform.fit(y, edge + direction * distance, distance / _EXTREME_RATIO)
            for distance in spread * np.array(_POLE_DISTANCES)
        ),
    ]
