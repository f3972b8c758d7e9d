"""Features for models other than forests: scaled, with no missing values or category codes."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

_SAMPLE_ROW_COUNT = 20_000
_MAX_INDICATORS_PER_COLUMN = 30
_MIN_CATEGORY_ROW_COUNT = 5  # for a category to get an indicator
_SOFT_CLIP_BOUND = 3.0


class SoftClipScaler(NamedTuple):
    """Outputs soft-clipped robust scores, missing-value flags and category indicators."""

    numeric_columns: np.ndarray
    center: np.ndarray  # of each numeric column
    scale: np.ndarray  # of each numeric column
    incomplete_columns: np.ndarray  # those that get a missing-value flag
    indicator_columns: np.ndarray
    indicator_codes: np.ndarray
    indicator_means: np.ndarray  # imputed for a missing value or an unseen category

    @classmethod
    def fit(
        cls,
        numbers: np.ndarray,
        codes: np.ndarray,
        categorical_columns: Collection[int],
        low_cardinality_columns: Collection[int],
    ) -> Self:
        """Fit the scaling on `numbers`, and the indicators on `categorical_columns` of `codes`.

        The `low_cardinality_columns` hold category codes in `numbers` too, so they get no score.
        """
        numbers = numbers[:_SAMPLE_ROW_COUNT]
        codes = codes[:_SAMPLE_ROW_COUNT]
        is_missing = np.isnan(numbers)
        varying_columns = np.flatnonzero(np.fmax.reduce(numbers) > np.fmin.reduce(numbers))
        numeric_columns = np.setdiff1d(varying_columns, list(low_cardinality_columns))
        numeric_columns = numeric_columns.astype(np.intp)

        sorted_columns = np.sort(numbers.T[numeric_columns], axis=1)
        last_indices = len(numbers) - 1 - is_missing.sum(axis=0)[numeric_columns]
        quartile_indices = np.outer(last_indices, np.linspace(0, 1, 5)).round().astype(int)
        quartiles = np.take_along_axis(sorted_columns, quartile_indices, 1).astype(float)
        minimum, lower_quartile, median, upper_quartile, maximum = quartiles.T
        scale = np.where(
            upper_quartile > lower_quartile, upper_quartile - lower_quartile, maximum - minimum
        )

        indicators = [
            (column, code)
            for column in categorical_columns
            for code in _find_frequent_codes(codes[:, column])
        ]
        indicator_columns, indicator_codes = np.array(indicators, np.intp).reshape(-1, 2).T
        indicator_values = codes[:, indicator_columns] == indicator_codes
        return cls(
            numeric_columns=numeric_columns,
            center=median.astype(np.float32),
            scale=scale.clip(1e-30, 1e38).astype(np.float32),
            incomplete_columns=np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0)),
            indicator_columns=indicator_columns,
            indicator_codes=indicator_codes,
            indicator_means=indicator_values.mean(axis=0, dtype=np.float32),
        )

    def __call__(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        scores = numbers.take(self.numeric_columns, axis=1)
        with np.errstate(over="ignore"):
            scores -= self.center
            scores /= self.scale
        scores.clip(-1e9, 1e9, out=scores)
        scores /= np.sqrt(1 + np.square(scores / _SOFT_CLIP_BOUND))
        scores[np.isnan(scores)] = 0
        is_missing = np.isnan(numbers.take(self.incomplete_columns, axis=1))
        values = codes.take(self.indicator_columns, axis=1)
        indicators = np.where(
            np.isnan(values), self.indicator_means, values == self.indicator_codes
        )
        return np.hstack([scores, is_missing, indicators], dtype=np.float32)


def _find_frequent_codes(values: np.ndarray) -> np.ndarray:
    """Return the codes that get an indicator, most frequent first. A binary column gets one."""
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    max_indicator_count = 1 if len(codes) == 2 else _MAX_INDICATORS_PER_COLUMN
    order = np.argsort(-counts, kind="stable")[:max_indicator_count]
    return codes[order[counts[order] >= _MIN_CATEGORY_ROW_COUNT]]
