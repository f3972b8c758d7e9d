"""Precision and recall against the threshold, compared with scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

from apm.errors import UserError
from apm.evaluation.scoring_inputs import ClassificationInput
from apm.evaluation.thresholds import count_predicted_positives
from apm.studies.evaluate.thresholds import check_positive_class, make_threshold_table

CLASSES = ["bad", "good"]


@pytest.mark.parametrize(("positive_class", "positive_index"), [(None, 0), ("GOOD", 1)])
def test_rates_match_sklearn(positive_class, positive_index):
    rng = np.random.default_rng(0)
    percentages = rng.integers(30, size=400)  # Probabilities equal thresholds, as a forest's do.
    probabilities = np.column_stack([percentages, 100 - percentages]) / 100
    labels = (rng.random(400) > probabilities[:, 0]).astype(int)
    counts = [
        count_predicted_positives(ClassificationInput(labels[rows], probabilities[rows], CLASSES))
        for rows in (slice(150), slice(150, None))
    ]
    scores = pd.DataFrame({"method": "forest", "threshold_counts": counts})
    table = make_threshold_table(scores, CLASSES, positive_class).dropna()
    assert set(table["positive_class"]) == {CLASSES[positive_index]}
    for row in table[::7].itertuples():
        is_predicted = probabilities[:, positive_index] >= row.threshold
        *expected, _ = precision_recall_fscore_support(
            labels == positive_index, is_predicted, average="binary"
        )
        assert [row.precision, row.recall, row.f1] == pytest.approx(expected)
        assert row.predicted_fraction == pytest.approx(is_predicted.mean())


def test_positive_class_needs_two_classes():
    with pytest.raises(UserError, match="2 classes; got 3"):
        check_positive_class("a", ["a", "b", "c"])
