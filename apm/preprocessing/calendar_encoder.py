"""Calendar features, which expose the cycles that a timestamp's single number hides."""

from typing import NamedTuple, Self

import numpy as np

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "D")
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday, and Monday is 0.
_FEATURE_NAMES = ("day_of_year", "day_of_month", "weekday", "hour")


class CalendarEncoding(NamedTuple):
    feature_indices: np.ndarray  # into `_FEATURE_NAMES`: those that vary in training

    @classmethod
    def fit(cls, timestamps: np.ndarray) -> Self:
        features = _compute_features(timestamps)
        is_varying = np.fmax.reduce(features) > np.fmin.reduce(features)
        return cls(np.flatnonzero(is_varying))

    @property
    def feature_names(self) -> list[str]:
        return [_FEATURE_NAMES[index] for index in self.feature_indices]

    def __call__(self, timestamps: np.ndarray) -> np.ndarray:
        """Return a column of the days since 1970, and then one for each of `feature_names`."""
        features = _compute_features(timestamps)[:, self.feature_indices]
        return np.column_stack([(timestamps - _EPOCH) / _DAY, features])


def _compute_features(timestamps: np.ndarray) -> np.ndarray:
    """Return a column for each of `_FEATURE_NAMES`. NaT gives NaN."""
    days = timestamps.astype("M8[D]")
    return np.column_stack(
        [
            (days - days.astype("M8[Y]")) / _DAY + 1,
            (days - days.astype("M8[M]")) / _DAY + 1,
            ((days - _EPOCH) / _DAY + _EPOCH_WEEKDAY) % 7,
            (timestamps - days) / np.timedelta64(1, "h"),
        ]
    )
