"""Metrics, against scikit-learn's and against known values."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import calibration, metrics

from apm.evaluation.metrics import METRICS
from apm.evaluation.scoring_inputs import CALIBRATION_BIN_COUNT, ClassificationInput

WEIGHTED_METRIC_NAMES = [
    name
    for name, metric in METRICS.items()
    if metric.task == "classification" and name != "l2_error"
]


def make_scoring_input(labels, probabilities, true_probabilities=None):
    classes = [str(label) for label in range(probabilities.shape[1])]
    return ClassificationInput(labels, probabilities, classes, true_probabilities)


def compute_calibration_curve(scoring_input):
    """Return scikit-learn's accuracy and mean confidence in each nonempty bin."""
    probabilities = scoring_input.probabilities
    return calibration.calibration_curve(
        probabilities.argmax(axis=1) == scoring_input.labels,
        probabilities.max(axis=1),
        n_bins=CALIBRATION_BIN_COUNT,
        strategy="uniform",
    )


@pytest.fixture(params=[2, 3, 26])
def random_input(request):
    class_count = request.param
    rng = np.random.default_rng(class_count)
    probabilities = 0.9 * rng.dirichlet(np.full(class_count, 0.3), 500) + 0.1 / class_count
    return make_scoring_input(rng.integers(class_count, size=500), probabilities)


@pytest.fixture
def one_hot_input():
    probabilities = np.array([[1.0, 0.0], [1.0, 0.0]])
    return make_scoring_input(np.array([0, 1]), probabilities, np.array([[0.9, 0.1], [0.3, 0.7]]))


@pytest.fixture(params=[(2, 2), (5, 5), (5, 3)], ids=["binary", "multiclass", "absent classes"])
def tied_input(request):
    class_count, present_count = request.param
    rng = np.random.default_rng(0)
    probabilities = rng.multinomial(6, np.ones(class_count) / class_count, 200) / 6
    labels = (probabilities[:, :present_count] + rng.random((200, present_count))).argmax(axis=1)
    return make_scoring_input(labels, probabilities)


def test_error_matches_sklearn(random_input):
    expected = metrics.zero_one_loss(random_input.labels, random_input.probabilities.argmax(axis=1))
    assert METRICS["error"](random_input) == pytest.approx(expected)


def test_brier_matches_sklearn(random_input):
    expected = sum(
        metrics.brier_score_loss(random_input.labels == label, column)
        for label, column in enumerate(random_input.probabilities.T)
    )
    assert METRICS["brier"](random_input) == pytest.approx(expected)


def test_log_loss_matches_sklearn(random_input):
    expected = metrics.log_loss(random_input.labels, random_input.probabilities)
    assert METRICS["log_loss"](random_input) == pytest.approx(expected)


def test_l2_error_needs_true_probabilities(random_input):
    assert np.isnan(METRICS["l2_error"](random_input))


def test_calibration_bins_match_sklearn(random_input):
    accuracy, confidence = compute_calibration_curve(random_input)
    bins = random_input.calibration_bins
    row_counts, confidence_sums, correct_counts = bins[:, bins[0] > 0]
    np.testing.assert_allclose(correct_counts / row_counts, accuracy)
    np.testing.assert_allclose(confidence_sums / row_counts, confidence)


def test_calibration_error_matches_sklearn(random_input):
    accuracy, confidence = compute_calibration_curve(random_input)
    row_counts = random_input.calibration_bins[0]
    expected = np.average(np.abs(accuracy - confidence), weights=row_counts[row_counts > 0])
    assert METRICS["calibration_error"](random_input) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("error", 0.5), ("brier", 1.0), ("l2_error", pytest.approx((0.1**2 + 0.7**2) / 2))],
)
def test_one_hot_known_values(one_hot_input, name, expected):
    assert METRICS[name](one_hot_input) == expected


def test_log_loss_is_clipped(one_hot_input):
    assert METRICS["log_loss"](one_hot_input) == pytest.approx(-np.log(1e-4) / 2)


def test_last_bin_includes_one(one_hot_input):
    assert list(one_hot_input.calibration_bins[0]) == [0] * (CALIBRATION_BIN_COUNT - 1) + [2]


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_ranking_metrics_match_sklearn(tied_input, name):
    compute_score = getattr(metrics, f"{name}_score")
    labels = [1] if len(tied_input.classes) == 2 else np.unique(tied_input.labels)
    class_scores = [
        compute_score(tied_input.labels == label, tied_input.probabilities[:, label])
        for label in labels
    ]
    assert METRICS[name](tied_input) == pytest.approx(np.mean(class_scores))


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_ranking_metrics_need_two_classes(tied_input, name):
    labels = np.zeros_like(tied_input.labels)
    assert np.isnan(METRICS[name](make_scoring_input(labels, tied_input.probabilities)))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_balanced_accuracy_matches_sklearn(tied_input):
    predicted_labels = tied_input.probabilities.argmax(axis=1)
    expected = metrics.balanced_accuracy_score(tied_input.labels, predicted_labels)
    assert METRICS["balanced_accuracy"](tied_input) == pytest.approx(expected)


@pytest.mark.parametrize("name", WEIGHTED_METRIC_NAMES)
def test_weights_equal_repeated_rows(tied_input, name):
    weights = np.random.default_rng(0).integers(1, 5, len(tied_input.labels))
    repeated = tied_input.select_rows(np.arange(len(weights)).repeat(weights))
    weighted = replace(tied_input, weights=weights / 7)
    assert METRICS[name](weighted) == pytest.approx(METRICS[name](repeated))
