"""The categorical view of an integer column, such as a product's or a shop's number."""

from typing import NamedTuple, Self

import numpy as np

from apm.preprocessing.target_encoder import (
    MAX_LOW_CARDINALITY,
    TargetEncoding,
    TrainingTargets,
    fit_target_encoding,
)

_MIN_T_STATISTIC = 3.0
# With this few rows for each value, the test has little power, and trees cannot isolate the values.
_SPARSE_ROWS_PER_VALUE = (1.5, 5)
_MIN_SPARSE_T_STATISTIC = 1.0
_MIN_ADJACENT_RATIO = 0.5
_PROBE_ROW_COUNT = 100  # enough to reject most columns of fractions


class IntegerEncoding(NamedTuple):
    """Maps each value to its log count and its target means."""

    values: np.ndarray  # sorted
    target_encoding: TargetEncoding  # of the indices into `values`

    @classmethod
    def fit(cls, numbers: np.ndarray, targets: TrainingTargets) -> tuple[Self, np.ndarray]:
        """Also return the out-of-fold features of `numbers`."""
        values = np.unique(numbers[~np.isnan(numbers)])
        codes = _find_codes(numbers, values)
        target_encoding, features = fit_target_encoding(codes, 0, len(values), targets)
        return cls(values, target_encoding), features

    @property
    def feature_names(self) -> list[str]:
        output_count = self.target_encoding.table.shape[1] - 1
        return ["log_count", *(f"target_mean_{index}" for index in range(output_count))]

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        return self.target_encoding(_find_codes(numbers, self.values))


def has_repeated_integers(numbers: np.ndarray) -> bool:
    """Return whether `numbers` are whole, and more than `MAX_LOW_CARDINALITY` values repeat."""
    with np.errstate(invalid="ignore"):
        if np.any(numbers[:_PROBE_ROW_COUNT] % 1 > 0):
            return False
        if not np.fmax.reduce(numbers) - np.fmin.reduce(numbers) >= MAX_LOW_CARDINALITY:
            return False
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_whole = np.isfinite(values).all() and np.array_equal(values, values.round())
    return bool(is_whole and np.count_nonzero(counts > 1) > MAX_LOW_CARDINALITY)


def has_category_effect(numbers: np.ndarray, outputs: np.ndarray) -> bool:
    """Return whether adjacent values differ in their target means by more than chance.

    `outputs` is the result of `Task.encode_targets`.

    The values of a quantity do not, since its effect is smooth. For each pair of adjacent repeated
    values, the squared difference of their means less its sampling variance then has mean 0.
    The test is a t-test of that mean, so one large step does not pass it. Adjacent values must also
    differ nearly as much as distant ones, or the number itself says more than its categories.
    """
    is_present = ~np.isnan(numbers)
    _, codes, counts = np.unique(numbers[is_present], return_inverse=True, return_counts=True)
    is_sparse = (
        _SPARSE_ROWS_PER_VALUE[0] <= len(codes) / max(len(counts), 1) <= _SPARSE_ROWS_PER_VALUE[1]
    )
    min_t_statistic = _MIN_SPARSE_T_STATISTIC if is_sparse else _MIN_T_STATISTIC
    outputs = outputs[:, is_present]
    is_repeated = counts > 1
    counts = counts[is_repeated]
    means, mean_squares = (
        np.array([np.bincount(codes, values) for values in powers])[:, is_repeated] / counts
        for powers in (outputs, np.square(outputs))
    )
    variances = (mean_squares - np.square(means)).sum(axis=0) / (counts - 1)

    def compute_excesses(offset: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the excess and the weight of each pair of values that are `offset` apart."""
        differences = means[:, offset:] - means[:, :-offset]
        excesses = np.square(differences).sum(axis=0) - variances[offset:] - variances[:-offset]
        return excesses, 1 / (1 / counts[offset:] + 1 / counts[:-offset])

    if len(counts) < 2:
        return False
    adjacent_excesses, adjacent_weights = compute_excesses(1)
    terms = adjacent_excesses * adjacent_weights
    if terms.sum() <= min_t_statistic * np.linalg.norm(terms):
        return False
    distant_excesses, distant_weights = compute_excesses(len(counts) // 2)
    adjacent_mean = np.average(adjacent_excesses, weights=adjacent_weights)
    distant_mean = np.average(distant_excesses, weights=distant_weights)
    return bool(adjacent_mean >= _MIN_ADJACENT_RATIO * distant_mean)


def _find_codes(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return one column: the index into `values`, their count if unseen, or NaN if missing."""
    indices = np.searchsorted(values, numbers)
    codes = np.where(values.take(indices, mode="clip") == numbers, indices, len(values))
    return np.where(np.isnan(numbers), np.nan, codes)[:, None]
