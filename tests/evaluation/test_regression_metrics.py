from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from apm.evaluation.metrics import BASIC_METRIC_NAMES, METRICS, Metric
from apm.evaluation.scoring import compute_scores
from apm.evaluation.scoring_inputs import RegressionInput
from apm.utils.regression_scores import QUANTILE_LEVELS
from apm.utils.tasks import Task

NAMES = BASIC_METRIC_NAMES[Task.REGRESSION]


def make_input(scale=1.0, **fields):
    rng = np.random.default_rng(0)
    values = rng.normal(size=200)
    targets = values + rng.normal(size=200)
    quantiles = values[:, None] + 3 * (QUANTILE_LEVELS - 0.5)
    return RegressionInput(scale * targets, scale * values, scale * quantiles, **fields)


def compute_width(targets, predictions, quantiles):
    return np.ptp(quantiles, axis=1).mean()


@pytest.mark.parametrize("weights", [None, np.arange(1.0, 201)])
def test_metrics_match_sklearn(weights):
    data = make_input(weights=weights)
    y = data.targets
    pinball_losses = [
        metrics.mean_pinball_loss(y, column, alpha=level, sample_weight=weights)
        for level, column in zip(QUANTILE_LEVELS, data.quantiles.T, strict=True)
    ]
    expected = {
        "rmse": metrics.root_mean_squared_error(y, data.values, sample_weight=weights),
        "mae": metrics.mean_absolute_error(y, data.values, sample_weight=weights),
        "r2": metrics.r2_score(y, data.values, sample_weight=weights),
        "crps": 2 * np.mean(pinball_losses),
        "coverage": np.average(np.abs(y - data.values) <= 1.35, weights=weights),
    }
    assert {name: METRICS[name](data) for name in NAMES} == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("name", NAMES)
def test_scores_follow_target_scale(name, scale):
    metric = METRICS[name]
    blocks = np.arange(200) % 40
    expected, scaled = (
        compute_scores(make_input(factor, blocks=blocks), {name: metric}) for factor in (1, scale)
    )
    block_values = np.array(scaled.block_values[name]) / (scale if metric.is_scale_dependent else 1)
    np.testing.assert_allclose(block_values, expected.block_values[name])
    assert block_values.mean() == pytest.approx(expected.values[name])


def test_quantile_metrics_are_missing_without_quantiles():
    width = Metric("width", "width", function=f"{__name__}.compute_width")
    selected = {"crps": METRICS["crps"], "coverage": METRICS["coverage"], "width": width}
    scores = compute_scores(replace(make_input(), quantiles=None), selected)
    assert np.isnan([scores.values[name] for name in selected]).all()
    assert width(make_input()) == pytest.approx(2.7)


def test_r2_of_constant_target_is_missing():
    assert np.isnan(METRICS["r2"](RegressionInput(np.ones(3), np.arange(3.0))))


def test_coverage_is_best_at_nominal_level():
    assert METRICS["coverage"].to_loss(np.array([0.8, 0.89, 1.0])).argmin() == 1
