"""Quantiles of a regression market, from the moments of its price and its validation errors.

A mixture of leaves is usually too wide, since their means scatter more than their average errs. So
a quantile is `mean + (std + std_offset) * z`, where `z` is that quantile of the validation rows'
residuals, standardized in the same way.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from apm.market.forecasts import MIN_STD, Mixtures
from apm.utils.regression_scores import sort_with_levels

_STD_OFFSET_FRACTION = 0.25  # of the median `std`; participants that agree can still be wrong
_NORMAL_LEVELS = np.arange(1, 1000) / 1000
_MAX_FLOAT = float(np.finfo(np.float64).max)


class QuantileCalibration(NamedTuple):
    levels: np.ndarray  # (knots,): increasing, in (0, 1)
    residuals: np.ndarray  # (knots,): the standardized residual at each level
    std_offset: float
    lower_bound: float = -_MAX_FLOAT  # of every quantile
    upper_bound: float = _MAX_FLOAT

    @classmethod
    def fit(cls, mixtures: Mixtures, y: np.ndarray, weights: np.ndarray) -> Self:
        """Calibrate on validation rows."""
        residuals = y - mixtures.mean
        positive_stds = mixtures.std[mixtures.std > 0]
        typical_std = np.median(positive_stds) if len(positive_stds) else np.abs(residuals).max()
        std_offset = max(_STD_OFFSET_FRACTION * typical_std, MIN_STD)
        with np.errstate(over="ignore"):
            residuals = np.nan_to_num(residuals / (mixtures.std + std_offset))
        residuals, levels = sort_with_levels(residuals, weights)
        return cls(levels, residuals, float(std_offset))

    @classmethod
    def from_normal(cls) -> Self:
        """Treat the price as a normal distribution, for data with no validation rows."""
        return cls(_NORMAL_LEVELS, ndtri(_NORMAL_LEVELS), 0.0)

    def select_wider(self, other: Self) -> Self:
        """Return the calibration with the wider 90% interval, at this one's median `std`."""
        price = Mixtures(np.zeros(1), np.array([self.std_offset / _STD_OFFSET_FRACTION]))
        levels = np.array([0.05, 0.95])
        return max(self, other, key=lambda item: np.ptp(item.compute_quantiles(price, levels)))

    def compute_quantiles(self, mixtures: Mixtures, levels: np.ndarray) -> np.ndarray:
        """Return `quantiles[row, level]`, which do not decrease as the level increases."""
        order = np.argsort(levels)
        residuals = np.empty(len(levels))
        # The running maximum removes any inversion by rounding.
        residuals[order] = np.maximum.accumulate(
            np.interp(levels[order], self.levels, self.residuals)
        )
        with np.errstate(over="ignore"):
            quantiles = mixtures.mean[:, None] + np.outer(mixtures.std + self.std_offset, residuals)
        return quantiles.clip(self.lower_bound, self.upper_bound)
