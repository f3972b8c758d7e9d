"""Comparisons over data sets, against other libraries and plain oracles."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from apm.stats.rank_tests import (
    MAX_EXACT_DATASETS,
    compute_rank_intervals,
    compute_signed_rank_p_value,
    count_wins,
    rank_methods,
    run_wilcoxon_tests,
)


def make_losses(seed, dataset_count=12):
    rng = np.random.default_rng(seed)
    dataset_effects = rng.random((dataset_count, 1))
    method_effects = rng.normal([0, -0.25, 0.02, 0.1], 0.1, (dataset_count, 4))
    return pd.DataFrame(dataset_effects + method_effects, columns=list("abcd"))


def compute_sign_flip_p_value(differences):
    ranks = stats.rankdata(np.abs(differences))
    signs = np.array(list(product([-1, 1], repeat=len(differences))))
    return np.mean(np.abs(signs @ ranks) >= abs(np.sign(differences) @ ranks))


@pytest.mark.parametrize("seed", range(3))
def test_wilcoxon_matches_sign_flips(seed):
    loss = make_losses(seed)
    expected = [compute_sign_flip_p_value(loss[method] - loss["a"]) for method in "bcd"]
    assert_allclose(run_wilcoxon_tests(loss, "a", 0.05)["p"], expected)


@pytest.mark.parametrize("seed", range(3))
def test_wilcoxon_holm_adjustment(seed):
    tests = run_wilcoxon_tests(make_losses(seed), "a", 0.05).sort_values("p")
    assert_allclose(tests["p_holm"], (tests["p"] * [3, 2, 1]).cummax().clip(upper=1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("sign", "expected"), [(1, "better"), (-1, "worse")])
def test_wilcoxon_outcome_direction(seed, sign, expected):
    assert run_wilcoxon_tests(sign * make_losses(seed), "a", 0.05)["outcome_holm"][0] == expected


def test_wilcoxon_identical_methods():
    loss = make_losses(0).assign(c=lambda table: table["a"])
    assert list(run_wilcoxon_tests(loss, "a", 0.05)["outcome_holm"][:2]) == ["better", "identical"]


def test_wilcoxon_single_dataset():
    assert run_wilcoxon_tests(make_losses(0)[:1], "a", 0.05)["outcome_holm"][0] == "not tested"


def test_wilcoxon_discards_ties():
    loss = pd.DataFrame({"baseline": np.ones(14), "method": [0] * 5 + [1] * 9})
    test = run_wilcoxon_tests(loss, "baseline", 0.05).iloc[0]
    assert (test["p"], test["outcome_holm"]) == (0.0625, "not significant")


@pytest.mark.parametrize("seed", range(5))
def test_wilcoxon_tied_ranks(seed):
    differences = np.random.default_rng(seed).choice([-2, -1, 1, 2, 3], 15)
    expected = compute_sign_flip_p_value(differences)
    assert compute_signed_rank_p_value(differences) == pytest.approx(expected)


def test_wilcoxon_many_datasets():
    differences = np.random.default_rng(0).normal(0.1, size=MAX_EXACT_DATASETS)
    expected = stats.wilcoxon(differences, method="asymptotic").pvalue
    assert compute_signed_rank_p_value(differences) == pytest.approx(expected, rel=0.05)


def test_win_counts_known_values():
    wins = count_wins(pd.DataFrame({"a": [1, 2, 0.3], "b": [2, 3, 0.1 + 0.2]}))
    assert wins.to_numpy().tolist() == [["a", "b", 2, 1, 0], ["b", "a", 0, 1, 2]]


@pytest.fixture
def two_method_ranks():
    means = pd.DataFrame({"a": [0.1, 0.3], "b": [0.2, 0.1 + 0.2], "incomplete": [0, np.nan]})
    return rank_methods(means, 0.05)


@pytest.fixture
def unanimous_ranks():
    return rank_methods(pd.DataFrame([[1, 2, 3, 4]] * 14), 0.05)


def test_incomplete_methods_are_unranked(two_method_ranks):
    assert list(two_method_ranks["method"]) == ["a", "b"]


def test_ties_get_mean_rank(two_method_ranks):
    assert list(two_method_ranks["mean_rank"]) == [1.25, 1.75]


def test_friedman_needs_three_methods(two_method_ranks):
    assert two_method_ranks["friedman_p"].isna().all()


def test_friedman_known_value(unanimous_ranks):
    assert unanimous_ranks["friedman_p"][0] == pytest.approx(stats.chi2.sf(14 * 3, 3))


def test_nemenyi_known_value(unanimous_ranks):
    expected = 2.569 * np.sqrt(20 / (6 * 14))  # 2.569 is the tabulated value for four methods.
    assert unanimous_ranks["critical_difference"][0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_nemenyi_matches_scikit_posthocs(seed):
    posthocs = pytest.importorskip("scikit_posthocs")
    loss = make_losses(seed)
    ranks = rank_methods(loss, 0.05)
    mean_ranks = ranks["mean_rank"].to_numpy()
    rank_differences = np.abs(np.subtract.outer(mean_ranks, mean_ranks))
    expected = posthocs.posthoc_nemenyi_friedman(loss).to_numpy() < 0.05
    assert ((rank_differences > ranks["critical_difference"][0]) == expected).all()


def test_rank_intervals_match_scipy():
    loss = make_losses(0, 40)
    ranks = loss.rank(axis=1).to_numpy()
    expected = stats.bootstrap([ranks], np.mean, method="percentile", random_state=0)
    intervals = compute_rank_intervals(loss)
    assert_allclose(intervals[["low", "high"]].T, expected.confidence_interval, atol=0.05)
