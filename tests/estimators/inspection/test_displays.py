import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from apm import (
    EpochCurveDisplay,
    ForestRegressor,
    MarketClassifier,
    MarketRegressor,
    ReliabilityDisplay,
)

X, y = load_iris(return_X_y=True)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


@pytest.fixture(scope="module")
def pipeline():
    return make_pipeline(MarketClassifier(random_state=0)).fit(X, y)


@pytest.fixture(scope="module")
def untrained_market():
    return MarketClassifier(epochs=0, random_state=0).fit(X, y)


def test_epoch_curve_plots_validation_scores(ax, pipeline):
    display = EpochCurveDisplay.from_estimator(pipeline, ax=ax)
    assert_array_equal(display.line_.get_ydata(), pipeline[-1].validation_scores_)


def test_epoch_curve_marks_chosen_epochs(ax, pipeline):
    EpochCurveDisplay.from_estimator(pipeline, ax=ax, color="red")
    assert ax.lines[1].get_xdata() == [pipeline[-1].epochs_]
    assert ax.lines[1].get_color() == "red"


def test_epoch_curve_names_regression_score(ax):
    market = MarketRegressor(ForestRegressor(5), random_state=0).fit(X, y)
    EpochCurveDisplay.from_estimator(market, ax=ax)
    assert ax.get_ylabel() == "Held-out RMSE"


def test_epoch_curve_requires_fitted_estimator(ax):
    with pytest.raises(NotFittedError):
        EpochCurveDisplay.from_estimator(make_pipeline(MarketClassifier(random_state=0)), ax=ax)


def test_epoch_curve_requires_auto_epochs(ax):
    with pytest.raises(ValueError, match="epochs='auto'"):
        EpochCurveDisplay.from_estimator(MarketClassifier(epochs=1).fit(X, y), ax=ax)


def test_epoch_curve_from_predictions(ax):
    stages = [np.full((2, 2), 0.5), np.eye(2), 1 - np.eye(2)]
    display = EpochCurveDisplay.from_predictions(["b", "a"], stages, classes=["b", "a"], ax=ax)
    assert_allclose(display.line_.get_ydata(), [0.5, 0, 2])


@pytest.mark.parametrize(("class_count", "pos_label"), [(2, None), (2, 0), (5, None), (5, 3)])
def test_reliability_matches_calibration_curve(ax, class_count, pos_label):
    rng = np.random.default_rng(0)
    y_prob = rng.dirichlet(np.ones(class_count), 500)
    y_true = rng.integers(class_count, size=500)
    display = ReliabilityDisplay.from_predictions(y_true, y_prob, pos_label=pos_label, ax=ax)
    column = {2: 1, 5: slice(None)}[class_count] if pos_label is None else pos_label
    is_true_class = np.eye(class_count)[y_true][:, column]
    expected = calibration_curve(
        is_true_class.ravel(), y_prob[:, column].ravel(), n_bins=10, strategy="uniform"
    )
    assert_allclose(display.line_.get_data()[::-1], expected)
    assert display.counts.sum() == is_true_class.size


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_curves_share_one_diagonal(ax, untrained_market):
    # One class is absent from the first 60 rows.
    ReliabilityDisplay.from_estimator(untrained_market, X[:60], y[:60], ax=ax)
    ReliabilityDisplay.from_estimator(untrained_market, X, y, ax=ax, name="second")
    assert get_legend_labels(ax) == ["Perfectly reliable", "MarketClassifier", "second"]


def test_name_not_parsed_as_mathtext(ax, untrained_market):
    display = ReliabilityDisplay.from_estimator(untrained_market, X, y, ax=ax, name="$x^$")
    display.figure_.draw_without_rendering()
    assert get_legend_labels(ax) == ["Perfectly reliable", "$x^$"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y_true": [0, 0]}, "2 columns for 1 classes"),
        ({"y_prob": 2 * np.eye(2)}, "from 0 to 1"),
        ({"pos_label": 7}, "class 7"),
        ({"n_bins": 0}, "n_bins"),
    ],
)
def test_rejects_invalid_predictions(overrides, message):
    with pytest.raises(ValueError, match=message):
        ReliabilityDisplay.from_predictions(**{"y_true": [0, 1], "y_prob": np.eye(2)} | overrides)
