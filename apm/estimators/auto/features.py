"""The representations of the input rows that participants use."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from apm.preprocessing.scaler import SoftClipScaler
from apm.preprocessing.target_encoder import (
    MAX_LOW_CARDINALITY,
    TargetEncoding,
    TrainingTargets,
    fit_target_encoding,
)


@dataclass
class Features:
    raw: Any  # the table that the user passed
    encoded: np.ndarray  # the output of `FeatureExtractor` and then `TableEncoder`
    target_encoded: np.ndarray  # `encoded`, with high-cardinality columns target-encoded
    scaler: SoftClipScaler | None

    @cached_property
    def scaled(self) -> np.ndarray:
        assert self.scaler is not None
        return self.scaler(self.target_encoded, self.encoded)


class FeaturePreprocessor(NamedTuple):
    target_encodings: list[TargetEncoding]
    scaler: SoftClipScaler | None

    def __call__(self, raw_X: Any, encoded_X: np.ndarray) -> Features:
        statistics = {encoding.column: encoding(encoded_X) for encoding in self.target_encodings}
        target_encoded_X = _insert_target_statistics(encoded_X, statistics)
        return Features(raw_X, encoded_X, target_encoded_X, self.scaler)


def fit_preprocessor(
    raw_X: Any, X: np.ndarray, categories: Mapping[int, Sized], targets: TrainingTargets
) -> tuple[FeaturePreprocessor, Features]:
    """Return the preprocessor for new rows, and the cross-fitted features of the training rows.

    `X` is the encoded form of `raw_X`.
    """
    target_encodings = []
    statistics = {}
    for column in categories:
        codes = X[:, column]
        if targets.folds and len(np.unique(codes[~np.isnan(codes)])) > MAX_LOW_CARDINALITY:
            category_count = len(categories[column])
            encoding, statistics[column] = fit_target_encoding(X, column, category_count, targets)
            target_encodings.append(encoding)
    target_encoded_X = _insert_target_statistics(X, statistics)
    low_cardinality_columns = categories.keys() - statistics.keys()
    scaler = SoftClipScaler.fit(target_encoded_X, X, categories, low_cardinality_columns)
    features = Features(raw_X, X, target_encoded_X, scaler)
    return FeaturePreprocessor(target_encodings, scaler), features


def _insert_target_statistics(
    encoded_X: np.ndarray, statistics: Mapping[int, np.ndarray]
) -> np.ndarray:
    """Replace each column in `statistics` by its first statistic, and append its other ones."""
    if not statistics:
        return encoded_X
    result = np.hstack([encoded_X, *(values[:, 1:] for values in statistics.values())])
    for column, values in statistics.items():
        result[:, column] = values[:, 0]
    return result
