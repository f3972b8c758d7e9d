"""Tests against the prior baseline, which predicts the distribution of the training targets."""

import pandas as pd

from apm.engine.score_table import PRIOR_BASELINE
from apm.evaluation.metrics import METRICS
from apm.stats.paired_tests import ComparisonOutcome, run_paired_tests
from apm.utils.tasks import Task

_MIN_LARGE_GAIN = 0.2  # as a fraction of the prior baseline's error
# The first is the error.
_TESTED_METRIC_NAMES = {Task.CLASSIFICATION: ("brier", "roc_auc"), Task.REGRESSION: ("rmse",)}


def compare_with_prior(
    scores: pd.DataFrame, prior_scores: pd.DataFrame, alpha: float, task: Task = Task.CLASSIFICATION
) -> pd.DataFrame:
    """Test each method on Brier score and AUC, or on RMSE, as one family for each data set.

    AUC is included since an overconfident method can rank the rows well and lose on Brier score.
    """
    all_scores = pd.concat([scores, prior_scores])
    metric_names = [name for name in _TESTED_METRIC_NAMES[task] if name in all_scores]
    maximized_names = [name for name in metric_names if METRICS[name].higher_is_better]
    tests = run_paired_tests(
        all_scores,
        metric_names,
        PRIOR_BASELINE,
        alpha,
        family=["dataset"],
        higher_is_better=maximized_names,
    )

    # A perfect method has the same gain on every stratified split. With zero variance there is no
    # p-value, so the sign of the difference decides.
    has_repetitions = tests["dataset"].map(prior_scores["dataset"].value_counts()) > 1
    is_constant = has_repetitions & (tests["outcome_holm"] == ComparisonOutcome.NOT_TESTED)
    is_better = (tests["difference"] > 0) == tests["metric"].isin(maximized_names)
    tests.loc[is_constant, "outcome_holm"] = is_better[is_constant].map(
        {True: ComparisonOutcome.BETTER.value, False: ComparisonOutcome.WORSE.value}
    )

    # A large gain that is not significant indicates too few runs, and not uninformative features.
    error_name = metric_names[0]
    prior_error = tests["dataset"].map(prior_scores.groupby("dataset")[error_name].mean())
    gain = -tests["difference"]
    is_large_gain = (tests["metric"] == error_name) & (gain > _MIN_LARGE_GAIN * prior_error)
    is_not_significant = tests["outcome_holm"] == ComparisonOutcome.NOT_SIGNIFICANT
    tests.loc[is_large_gain & is_not_significant, "outcome_holm"] = (
        ComparisonOutcome.CANNOT_TELL.value
    )
    return tests
