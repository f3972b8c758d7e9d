"""The counts from which precision and recall at each decision threshold follow."""

import numpy as np

from apm.evaluation.scoring_inputs import ClassificationInput

THRESHOLDS = np.array([0.001, 0.002, 0.005, *np.arange(1, 100) / 100])
_DECIMALS = 4


def count_predicted_positives(scoring_input: ClassificationInput) -> np.ndarray:
    """Return the weight of the rows whose probability of a class is at least each threshold.

    The shape is (positive classes, true classes, 1 + thresholds). The first entry on the last axis
    is the true class's total.
    """
    class_count = len(scoring_input.classes)
    shape = (class_count, len(THRESHOLDS) + 1)
    counts = []
    for probabilities in scoring_input.probabilities.T:
        bins = np.searchsorted(THRESHOLDS, probabilities, side="right")
        cells = np.ravel_multi_index((scoring_input.labels, bins), shape)
        histogram = np.bincount(cells, scoring_input.row_weights, np.prod(shape)).reshape(shape)
        counts.append(histogram[:, ::-1].cumsum(axis=1)[:, ::-1])
    return np.round(counts, _DECIMALS)
