"""The inputs of a study's report."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from apm.datasets.metadata import DatasetMetadata
from apm.evaluation.method_spec import FitInterface, MethodSpec
from apm.evaluation.metrics import METRICS, Metric
from apm.report.plotting import save_figures
from apm.report.rendering import render_page
from apm.studies.config import SYNTHETIC
from apm.studies.glossary import Glossary
from apm.studies.provenance import Provenance
from apm.studies.study import Study
from apm.utils.tasks import Task


@dataclass(frozen=True, kw_only=True)
class ReportContext[StudyType: Study]:
    study: StudyType
    # A row for each run and method. A failed run has the prior baseline's scores, and no times.
    scores: pd.DataFrame
    prior_scores: pd.DataFrame  # like `scores`; empty unless the study `compares_with_prior`
    failures: pd.DataFrame  # a row for each data set, method and cause
    metadata: Mapping[str, DatasetMetadata]  # by name, except for the synthetic problems
    provenance: Provenance
    output_directory: Path
    table_paths: Mapping[str, Path] = field(default_factory=dict)  # by data set name
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by data set name
    fit_interfaces: Mapping[str, FitInterface] = field(default_factory=dict)  # by method title
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)  # as in trials.csv
    # Like `scores`, with the runs on each `train_fraction`.
    curve_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    notices: Sequence[str] = ()  # see `Plan.notices`
    # By data set and method: the stored ones, as `StudyResults.predictions` returns them.
    read_predictions: Callable[[str, str], pd.DataFrame] = lambda *_: pd.DataFrame()

    @property
    def tasks(self) -> list[Task]:
        """The tasks of the data sets that have scores."""
        tasks = {dataset.task for dataset in self.metadata.values()}
        return [task for task in Task if task in tasks] or [Task.CLASSIFICATION]

    @property
    def task(self) -> Task:
        """The task of all data sets. `select_task` narrows a context that has both."""
        (task,) = self.tasks
        return task

    @property
    def metrics(self) -> list[Metric]:
        return self.study.spec.metrics[self.task]

    @cached_property
    def methods(self) -> list[MethodSpec]:
        """The study's methods that have scores, in its order and in their form for the task."""
        names = set(self.scores["method"])
        methods = self.study.spec.methods
        return [method.resolve_task(self.task) for method in methods if method.names[0] in names]

    @cached_property
    def glossary(self) -> Glossary:
        return Glossary(self.study.config, self.task)

    def select_task(self, task: Task, output_directory: Path) -> Self:
        """Return the context of a report without the other task's data sets."""
        excluded_names = [name for name, item in self.metadata.items() if item.task is not task]

        def select_rows(table: pd.DataFrame) -> pd.DataFrame:
            if table.empty:
                return table
            return table[~table["dataset"].isin(excluded_names)].reset_index(drop=True)

        return replace(
            self,
            scores=select_rows(self.scores),
            prior_scores=select_rows(self.prior_scores),
            failures=select_rows(self.failures),
            trials=select_rows(self.trials),
            curve_scores=select_rows(self.curve_scores),
            metadata={name: item for name, item in self.metadata.items() if item.task is task},
            output_directory=output_directory,
        )

    def write_page(
        self,
        plotters: Mapping[str, Callable[[], Figure]],
        metric_names: Collection[str],
        **variables: Any,
    ) -> None:
        """Save the figures, and write the page that shows them and explains `metric_names`."""
        metrics = METRICS | {metric.name: metric for metric in self.metrics}
        render_page(
            self.study.page_template,
            self.output_directory,
            self.study.list_outputs().figure_captions,
            save_figures(plotters, self.output_directory),
            task=self.task,
            metadata=self.metadata,
            provenance=self.provenance,
            failures=self.failures,
            glossary=self.glossary,
            shown_methods=list(self.scores["method"].unique()),
            shown_metrics=[metrics[name] for name in metric_names],
            **variables,
        )


def select_real_runs(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["dataset"] != SYNTHETIC]


def select_synthetic_runs(scores: pd.DataFrame) -> pd.DataFrame:
    # Rounded, so that a computed level such as 7 * 0.01 equals the published 0.07.
    return scores[scores["dataset"] == SYNTHETIC].round({"bayes_error": 10})
