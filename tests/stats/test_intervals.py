"""The test for each kind of split, against plain oracles and in simulation."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from apm.evaluation.metrics import METRICS
from apm.evaluation.samplers import assign_blocks
from apm.evaluation.scoring import compute_block_scores
from apm.evaluation.scoring_inputs import ClassificationInput
from apm.stats.intervals import count_effective_groups, estimate_from_runs, run_t_test
from apm.stats.paired_tests import run_paired_tests
from benchmarks.verdicts import SCENARIOS, measure_rejection_rate, predict_linear

MIN_POWER = {
    "Stratified hold-out": 0.95,
    "10-fold": 0.95,
    "Fixed test set": 0.85,
    "6 groups": 0.3,
    "30 groups of uneven size": 0.75,
    "Time": 0.75,
    "Time, 3 eras": 0.35,
}


def compute_expected_estimate(values, overlap, degrees_of_freedom):
    mean = np.mean(values)
    standard_error = np.sqrt((1 / len(values) + overlap) * np.var(values, ddof=1))
    margin = stats.t.isf(0.025, degrees_of_freedom) * standard_error
    p_value = 2 * stats.t.sf(abs(mean) / standard_error, degrees_of_freedom)
    return mean, mean - margin, mean + margin, p_value


def estimate_on_fixed_test_set(metric_name, row_count, seed, groups=None):
    """Return the metric's terms and its estimate, for random predictions."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=row_count)
    positive = 1 / (1 + np.exp(0.5 - y + rng.normal(size=row_count)))
    blocks = assign_blocks(np.arange(row_count) if groups is None else groups)
    scoring_input = ClassificationInput(y, np.c_[1 - positive, positive], ["0", "1"], blocks=blocks)
    metric = METRICS[metric_name]
    terms = metric.compute_terms(scoring_input)
    block_values = np.array([compute_block_scores(metric, scoring_input, terms)])
    runs = pd.DataFrame({"split": ["fixed"]})
    return terms, estimate_from_runs(runs, np.array([np.mean(terms)]), block_values)


def test_plain_t_test_matches_scipy():
    values = np.random.default_rng(0).normal(0.3, size=15)
    expected = stats.ttest_1samp(values, 0)
    assert_allclose(run_t_test(values)[1:4], [*expected.confidence_interval(), expected.pvalue])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30, unique=True), st.floats(0, 1))
def test_nadeau_bengio_correction(values, overlap):
    expected = compute_expected_estimate(values, overlap, len(values) - 1)
    assert run_t_test(values, overlap)[:4] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("split", "overlap"), [("grouped k-fold", 0.25), ("grouped", 0.5)])
@pytest.mark.parametrize(("group_count", "degrees_of_freedom"), [(6.5, 5.5), (30, 9)])
def test_grouped_correction(split, overlap, group_count, degrees_of_freedom):
    values = np.random.default_rng(0).normal(0.3, size=10)
    columns = {"split": split, "train_rows": 400, "test_rows": 100, "groups": group_count}
    estimate = estimate_from_runs(pd.DataFrame(columns, index=range(10)), values)
    assert_allclose(estimate[:4], compute_expected_estimate(values, overlap, degrees_of_freedom))


@pytest.mark.parametrize("name", MIN_POWER)
def test_false_positive_rate(name):
    assert measure_rejection_rate(SCENARIOS[name], predict_linear, gap=0, table_count=150) <= 0.07


@pytest.mark.parametrize("name", MIN_POWER)
def test_statistical_power(name):
    power = measure_rejection_rate(SCENARIOS[name], predict_linear, gap=1.2, table_count=40)
    assert power >= MIN_POWER[name]


@pytest.mark.parametrize(("row_count", "tolerance"), [(150, 1e-5), (5000, 0.15)])
def test_fixed_test_set_interval(row_count, tolerance):
    losses, estimate = estimate_on_fixed_test_set("brier", row_count, 0)
    low, high = stats.ttest_1samp(losses, 0).confidence_interval()
    assert estimate.high - estimate.low == pytest.approx(high - low, rel=tolerance)


def test_jackknife_interval_coverage():
    estimates = [estimate_on_fixed_test_set("roc_auc", 300, seed)[1] for seed in range(200)]
    true_auc = stats.norm.cdf(1 / np.sqrt(2))
    coverage = np.mean([estimate.low < true_auc < estimate.high for estimate in estimates])
    assert 0.9 <= coverage <= 0.99


def test_fixed_test_set_few_groups():
    _, estimate = estimate_on_fixed_test_set("brier", 300, 0, groups=np.arange(300) % 4)
    assert estimate.has_too_few_units


@pytest.mark.parametrize(
    "columns",
    [
        {"split": "grouped", "groups": count_effective_groups(np.arange(400) % 4)},
        {
            "split": "grouped k-fold",
            "groups": count_effective_groups(np.arange(400).clip(300) - 300),
        },
        {"split": "time", "train_rows": [200, 400] * 5},
        {"split": "time", "train_rows": range(400, 450, 5)},
    ],
)
def test_too_few_groups_or_periods(columns):
    runs = pd.DataFrame({"repetition": range(10), "train_rows": 400, "test_rows": 100} | columns)
    errors = {"first": 0.5 + np.arange(10) / 1000, "second": 0.1}
    scores = pd.concat(
        runs.assign(dataset="a", method=method, error=error) for method, error in errors.items()
    )
    (test,) = run_paired_tests(scores, ["error"], "first", 0.05).itertuples()
    assert test.outcome_holm == "cannot tell"
    assert np.isnan([test.p_holm, test.low, test.high]).all()


def test_slow_imports_are_lazy():
    code = "import sys, apm.stats.paired_tests; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"statsmodels", "scipy.stats"} & set(modules)
