"""Making the scores of different data sets comparable, and pooling them.

An error in the target's unit is never averaged over data sets. Its ratios to a reference are.
"""

from collections.abc import Sequence

import pandas as pd

from apm.evaluation.metrics import Metric
from apm.stats.intervals import choose_score_unit
from apm.stats.rank_tests import compute_geometric_ratios
from apm.utils.tasks import Task


class MetricPool:
    """One metric on a study's data sets. `scores` has a row for each run."""

    def __init__(self, metric: Metric, scores: pd.DataFrame, baselines: Sequence[str]) -> None:
        self.metric = metric
        self.methods = scores["method"].unique().tolist()  # those that are compared
        if metric.task is Task.REGRESSION:  # Only some methods predict quantiles.
            scored_methods = set(scores.loc[scores[metric.name].notna(), "method"])
            self.methods = [name for name in self.methods if name in scored_methods] or self.methods
        # The method that ratios and ratings are relative to.
        self.reference = next((name for name in baselines if name in self.methods), self.methods[0])
        self.units = pd.Series(
            {name: choose_score_unit(runs, metric.name) for name, runs in scores.groupby("dataset")}
        )
        self.uses_ratios = metric.is_scale_dependent and len(self.units) > 1

    @property
    def title(self) -> str:
        """That of the result of `compute_average`."""
        return f"{self.metric.title} ratio" if self.uses_ratios else self.metric.title

    def select_complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of `methods`, and the rows in which they all have a score."""
        return table[self.methods].dropna()

    def to_loss(self, scores: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        """Lower is better, and rounding suits any scale. The index has the level `dataset`."""
        units = self.units[scores.index.get_level_values("dataset")].to_numpy()
        return self.metric.to_loss(scores).div(units, axis="index")

    def compute_average(self, means: pd.DataFrame) -> pd.Series:
        """Pool each column of `means`, which has a row for each data set."""
        if self.uses_ratios:
            return compute_ratios(means, self.reference)["ratio"]
        return means.mean()


def compute_ratios(means: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return the geometric mean and the largest of each column's ratios to `baseline`.

    A data set is left out unless all its scores are positive, which a user's metric need not be.
    """
    means = means[~(means <= 0).any(axis="columns")]
    ratios = compute_geometric_ratios(means, baseline)
    return ratios.assign(worst=means.div(means[baseline], axis="index").max())
