"""Feature expansions: extra columns on which one split does the work of several.

They use no labels, so a tree's out-of-bag rows remain valid for validation.
"""

import numpy as np

MAX_EXTRA_COLUMNS = 100
_MAX_DISTINCT_VALUES = 16  # for a column to get indicators
_MAX_UNSCALED_RATIO = 1.5  # Columns whose standard deviations are this close are not rescaled.
_SAMPLE_ROW_COUNT = 20_000  # enough to estimate a column's variance and find its frequent values
_FLOAT32_MAX = np.finfo(np.float32).max


class IdentityFeatures:
    """Returns the columns unchanged."""

    def __init__(
        self, X: np.ndarray, rng: np.random.RandomState, extracted_columns: range = range(0)
    ) -> None:
        pass

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return X


class IndicatorFeatures:
    """Appends `column == value` for low-cardinality columns, so that one split isolates a value."""

    def __init__(
        self, X: np.ndarray, rng: np.random.RandomState, extracted_columns: range = range(0)
    ) -> None:
        candidates = []
        for column, column_values in enumerate(_sample_rows(X, rng).T):
            values = np.unique(column_values[~np.isnan(column_values)])
            if len(values) <= _MAX_DISTINCT_VALUES:
                # A threshold already isolates the minimum or the maximum.
                candidates += [(column, value) for value in values[1:-1]]
        max_indicator_count = max(MAX_EXTRA_COLUMNS, 3 * X.shape[1])
        selected_indices = np.sort(rng.permutation(len(candidates))[:max_indicator_count])
        self.columns = np.array([candidates[i][0] for i in selected_indices], int)
        self.values = np.array([candidates[i][1] for i in selected_indices], np.float32)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = X[:, self.columns]
        # NaN stays NaN. All-zero indicators would encode the column's minimum or maximum.
        indicators = np.where(np.isnan(values), values, values == self.values)
        return np.hstack([X, indicators], dtype=np.float32)


class PairwiseFeatures:
    """Appends sums and differences of two columns, for oblique splits and comparisons.

    It leaves out `extracted_columns`, whose many pairs would displace those of the table's own.
    """

    def __init__(
        self, X: np.ndarray, rng: np.random.RandomState, extracted_columns: range = range(0)
    ) -> None:
        sample = np.ma.masked_invalid(_sample_rows(X, rng).astype(np.float64))
        deviations = sample.std(axis=0).filled(0.0)
        deviations[extracted_columns] = 0
        varying_columns = rng.permutation(np.flatnonzero(deviations > 0))[: 2 * MAX_EXTRA_COLUMNS]
        pairs = varying_columns[np.array(np.triu_indices(len(varying_columns), 1))]
        # Each pair has two candidates: a difference at an even index, and a sum at an odd one.
        selected_indices = rng.permutation(2 * pairs.shape[1])[:MAX_EXTRA_COLUMNS]
        self.first, self.second = pairs[:, selected_indices // 2]
        ratio = deviations[self.first] / deviations[self.second]
        ratio[(ratio < _MAX_UNSCALED_RATIO) & (ratio > 1 / _MAX_UNSCALED_RATIO)] = 1.0
        self.factor = np.where(selected_indices % 2, ratio, -ratio)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        combined = X[:, self.first] + self.factor * X[:, self.second]
        combined.clip(-_FLOAT32_MAX, _FLOAT32_MAX, out=combined)
        return np.hstack([X, combined], dtype=np.float32)


FeatureExpansion = IdentityFeatures | IndicatorFeatures | PairwiseFeatures


def _sample_rows(X: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    if len(X) <= _SAMPLE_ROW_COUNT:
        return X
    return X[rng.choice(len(X), _SAMPLE_ROW_COUNT, replace=False)]
