"""The false positive rate and the power of the significance tests, for each kind of split.

Two methods each see three columns, of which one is informative. They are equal by symmetry, unless
the second's column separates the classes further. The splits, scores and tests are a study's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from apm.datasets.table import Table
from apm.evaluation.metrics import METRICS
from apm.evaluation.samplers import TableSampler
from apm.evaluation.scoring import compute_block_scores
from apm.evaluation.scoring_inputs import ClassificationInput
from apm.evaluation.splitters import HoldOut, KFold, PredefinedSplit, Splitter, TimeOrdered
from apm.preprocessing.duplicates import find_duplicate_groups
from apm.stats.intervals import count_effective_groups
from apm.stats.paired_tests import ComparisonOutcome, get_blocks_column, run_paired_tests
from benchmarks.timing import print_table

# (X_train, y_train, X_test) to each test row's probability of class 1
type Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

ALPHA = 0.05
SEPARATION = 0.8  # of the classes in the informative column, in standard deviations
_METRIC_NAMES = ("brier", "error")
_TABLE_COUNT = 1000


class Scenario(NamedTuple):
    splitter: Splitter
    repetition_count: int = 10
    segment_count: int = 1  # of groups, or of eras
    drift: float = 0  # the standard deviation of each column's separation between segments
    has_uneven_segments: bool = False
    copy_count: int = 1  # of each row


SCENARIOS = {
    "Stratified hold-out": Scenario(HoldOut("stratified", 0.2)),
    "Random hold-out, 100 times 90/10": Scenario(HoldOut("random", 0.1), repetition_count=100),
    "10-fold": Scenario(KFold("stratified", 10)),
    "5-fold, 4 times": Scenario(KFold("stratified", 5), repetition_count=20),
    "Each row three times": Scenario(HoldOut("stratified", 0.2), copy_count=3),
    "Fixed test set": Scenario(PredefinedSplit(1, 1, 0.2), repetition_count=2),
    "3 groups": Scenario(HoldOut("grouped", 0.2), segment_count=3, drift=0.5),
    "6 groups": Scenario(HoldOut("grouped", 0.2), segment_count=6, drift=0.5),
    "30 groups": Scenario(HoldOut("grouped", 0.2), segment_count=30, drift=0.5),
    "30 groups of uneven size": Scenario(
        HoldOut("grouped", 0.2), segment_count=30, drift=0.5, has_uneven_segments=True
    ),
    "30 groups, 10-fold": Scenario(KFold("grouped", 10), segment_count=30, drift=0.5),
    "Time": Scenario(TimeOrdered(0.2)),
    "Time, 2 eras": Scenario(TimeOrdered(0.2), segment_count=2, drift=0.5),
    "Time, 3 eras": Scenario(TimeOrdered(0.2), segment_count=3, drift=0.5),
    "Time, 10 eras": Scenario(TimeOrdered(0.2), segment_count=10, drift=0.5),
}


def predict_linear(X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """A learner with low variance: Gaussian naive Bayes with equal class variances."""
    means = np.array([X_train[y_train == label].mean(axis=0) for label in (0, 1)])
    slope = (means[1] - means[0]) / (X_train - means[y_train]).var(axis=0)
    return 1 / (1 + (1 / y_train.mean() - 1) * np.exp(-(X_test - means.mean(axis=0)) @ slope))


def predict_neighbors(X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """A learner with high variance, like a deep tree: the five nearest neighbors."""
    # Squared distances, less a constant for each test row.
    distances = (X_train * X_train).sum(axis=1) - 2 * X_test @ X_train.T
    return y_train[np.argpartition(distances, 5)[:, :5]].mean(axis=1)


def measure_rejection_rate(
    scenario: Scenario, learner: Learner, gap: float, table_count: int, row_count: int = 600
) -> float:
    """Return the fraction of tables on which the two methods differ significantly.

    `gap` is added to the second method's separation. If it is not 0, only that method's wins count.
    """
    runs = [
        run
        for seed in range(table_count)
        for run in _simulate_runs(scenario, learner, gap, row_count, seed)
    ]
    tests = run_paired_tests(pd.DataFrame(runs), _METRIC_NAMES, "first", ALPHA, family=["dataset"])
    is_rejected = tests["outcome_holm"] == ComparisonOutcome.BETTER
    if not gap:
        is_rejected |= tests["outcome_holm"] == ComparisonOutcome.WORSE
    return is_rejected.groupby(tests["dataset"]).any().mean()


def run(_: object) -> None:
    arguments_by_column = {
        "False: linear": (predict_linear, 0, _TABLE_COUNT),
        "False: 5-NN": (predict_neighbors, 0, _TABLE_COUNT),
        "False: linear, 5,000 rows": (predict_linear, 0, _TABLE_COUNT, 5000),
        "Found: gap 0.8": (predict_linear, 0.8, _TABLE_COUNT // 4),
        "Found: gap 0.4, 5,000 rows": (predict_linear, 0.4, _TABLE_COUNT // 4, 5000),
    }
    rows = []
    for name, scenario in SCENARIOS.items():
        rates = [
            measure_rejection_rate(scenario, *arguments)
            for arguments in arguments_by_column.values()
        ]
        rows.append([name, *(f"{rate:.1%}" for rate in rates)])
    print_table("Verdicts", ["Split", *arguments_by_column], rows)


def _make_table(scenario: Scenario, gap: float, row_count: int, rng: np.random.Generator) -> Table:
    y = rng.integers(2, size=row_count)
    X = rng.normal(size=(row_count, 6))
    segment_count = scenario.segment_count
    if scenario.has_uneven_segments:
        segments = rng.choice(segment_count, row_count, p=rng.dirichlet(np.ones(segment_count)))
    else:
        segments = np.arange(row_count) * segment_count // row_count
    drifts = scenario.drift * rng.normal(size=(segment_count, 2))
    separations = SEPARATION + np.array([0, gap]) + drifts
    X[:, [0, 3]] += separations[segments] * (y[:, None] - 0.5)
    rows = np.tile(np.arange(row_count), scenario.copy_count)
    duplicate_ids = None
    if scenario.copy_count > 1:
        duplicate_ids = find_duplicate_groups(X[rows].astype(np.float32))
    return Table(
        pd.DataFrame(X[rows]),
        pd.Categorical(y[rows]),
        is_test=rows >= row_count * (1 - scenario.splitter.get_test_fraction()),
        groups=segments[rows] if scenario.splitter.name.startswith("grouped") else None,
        times=rows.astype(float),
        duplicate_group_ids=duplicate_ids,
    )


def _simulate_runs(
    scenario: Scenario, learner: Learner, gap: float, row_count: int, seed: int
) -> list[dict[str, object]]:
    """Return both methods' rows of the scores, on one random table."""
    table = _make_table(scenario, gap, row_count, np.random.default_rng(seed))
    sampler = TableSampler(dataset_name="", seed=seed, splitter=scenario.splitter, table_digest="")
    features = table.features.to_numpy()
    group_count = count_effective_groups(table.groups)
    runs = []
    for repetition in range(scenario.repetition_count):
        split = sampler.draw_split(repetition, table)
        train_indices = split.train_indices
        test_indices = split.test_indices
        for method, X in (("first", features[:, :3]), ("second", features[:, 3:])):
            positive = learner(X[train_indices], split.y[train_indices], X[test_indices])
            probabilities = np.column_stack([1 - positive, positive])
            scoring_input = ClassificationInput(
                split.y[test_indices], probabilities, split.classes, blocks=split.blocks
            )
            scores: dict[str, object] = {
                "dataset": seed,
                "repetition": repetition,
                "split": sampler.split_name,
                "train_rows": len(train_indices),
                "test_rows": len(test_indices),
                "groups": group_count,
                "method": method,
            }
            for name in _METRIC_NAMES:
                metric = METRICS[name]
                terms = metric.compute_terms(scoring_input)
                scores[name] = np.mean(terms)
                scores[get_blocks_column(name)] = compute_block_scores(metric, scoring_input, terms)
            runs.append(scores)
    return runs
