"""Paired tests of methods against a baseline."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from apm.stats.paired_tests import ComparisonOutcome, classify_test_result, run_paired_tests


def make_scores(errors, dataset="data", split="random"):
    table = pd.DataFrame(errors).rename_axis("repetition").reset_index()
    table = table.melt("repetition", var_name="method", value_name="error")
    return table.assign(dataset=dataset, split=split, train_rows=900, test_rows=100)


def compare_with_forest(scores):
    return run_paired_tests(scores, ["error"], "forest", alpha=0.01)


@pytest.fixture
def errors():
    rng = np.random.default_rng(0)
    forest = rng.uniform(0.1, 0.3, 100)
    return {"forest": forest, "market": forest + rng.normal(-0.004, 0.01, 100)}


@pytest.fixture(params=["random", "stratified", "k-fold"])
def resampled_test(errors, request):
    (test,) = compare_with_forest(make_scores(errors, split=request.param)).itertuples()
    return test


@pytest.fixture
def identical_and_different_tests(errors):
    identical_errors = {"forest": errors["forest"], "market": errors["forest"] + 0.1 - 0.1}
    scores = pd.concat([make_scores(identical_errors, "same"), make_scores(errors, "different")])
    return list(compare_with_forest(scores).itertuples())


def test_plain_test_matches_scipy(errors, resampled_test):
    expected = stats.ttest_rel(errors["market"], errors["forest"])
    assert resampled_test.p == pytest.approx(expected.pvalue)
    assert resampled_test.outcome == "better"


def test_correction_shrinks_t_statistic(errors, resampled_test):
    plain_statistic = stats.ttest_rel(errors["market"], errors["forest"]).statistic
    corrected_statistic = stats.t.isf(resampled_test.p_corrected / 2, 99)
    assert abs(plain_statistic) / corrected_statistic == pytest.approx(3.48, rel=1e-3)


def test_correction_removes_significance(resampled_test):
    assert resampled_test.outcome_holm == "not significant"
    assert resampled_test.low < 0 < resampled_test.high


def test_independent_runs_are_uncorrected(errors):
    (test,) = compare_with_forest(make_scores(errors, split="independent")).itertuples()
    assert test.p_corrected == test.p
    assert test.outcome_holm == "better"


def test_runs_pair_by_repetition(errors):
    scores = make_scores(errors)
    shuffled = scores.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(compare_with_forest(shuffled), compare_with_forest(scores))


def test_identical_scores_outcome(identical_and_different_tests):
    identical, _ = identical_and_different_tests
    assert identical.outcome == identical.outcome_holm == "identical"


def test_identical_scores_count_towards_family(identical_and_different_tests):
    _, different = identical_and_different_tests
    assert different.p_holm == pytest.approx(2 * different.p_corrected)


def test_one_family_per_method(errors):
    errors["worse"] = 2 * errors["forest"]
    scores = pd.concat(make_scores(errors, dataset, "independent") for dataset in "abc")
    tests = compare_with_forest(scores)
    np.testing.assert_allclose(tests["p_holm"], 3 * tests["p"])
    assert set(tests.query("method == 'worse'")["outcome_holm"]) == {"worse"}


@pytest.mark.parametrize(
    "errors", [{"forest": [0.3], "market": [0.2]}, {"forest": [0.3, 0.2], "market": [0.2, 0.1]}]
)
def test_constant_difference_is_not_tested(errors):
    (test,) = compare_with_forest(make_scores(errors)).itertuples()
    assert test.difference == pytest.approx(-0.1)
    assert test.outcome == test.outcome_holm == "not tested"


def test_missing_baseline_gives_no_rows(errors):
    assert compare_with_forest(make_scores({"market": errors["market"]})).empty


def test_outcomes_are_plain_strings():
    outcome = classify_test_result(-1, 0.001, 0.01)
    assert outcome == ComparisonOutcome.BETTER
    assert type(outcome) is str
