"""The page of one data set's evaluation."""

from functools import partial
from pathlib import Path

import pandas as pd

from apm.evaluation.method_spec import FitInterface
from apm.io.result_tables import read_csv, read_tables
from apm.studies.evaluate.definition import EvaluateStudy
from apm.studies.evaluate.figures import (
    plot_coverage,
    plot_differences,
    plot_reliability,
    plot_residuals,
    plot_thresholds,
)
from apm.studies.evaluate.large_tables import list_baseline_notes
from apm.studies.evaluate.scoring import SCORINGS
from apm.studies.evaluate.snippets import generate_snippet
from apm.studies.evaluate.thresholds import select_shown_thresholds
from apm.studies.evaluate.verdict import build_verdict
from apm.studies.report_context import ReportContext
from apm.utils.tasks import Task

_TASK_CAPTIONS = {
    Task.CLASSIFICATION: {
        "reliability": (
            "How often the predicted class is right, against the probability given to it, over the "
            "test rows of all runs. Points below the diagonal are overconfident. Larger points "
            "hold more rows."
        ),
        "thresholds": (
            "Precision and recall when the positive class is predicted from a threshold up, over "
            "the test rows of all runs."
        ),
    },
    Task.REGRESSION: {
        "residuals": (
            "Residuals of a random sample of the test rows of all runs. The line joins the means "
            "of each tenth of the predictions. Where it is above zero, the method predicts too "
            "little."
        ),
        "coverage": (
            "How often a prediction interval contains the target, over the test rows of all runs, "
            "without weights. Below the dashed line, the intervals are too narrow."
        ),
    },
}
# Each takes the table of the same name, and the methods' titles.
_PLOT_FUNCTIONS = {
    "reliability": plot_reliability,
    "thresholds": plot_thresholds,
    "residuals": plot_residuals,
    "coverage": plot_coverage,
}


def write_page(context: ReportContext[EvaluateStudy]) -> None:
    """Write the figures and the page, from the files of `write_tables`."""
    first_run = context.scores.iloc[0]
    dataset = context.metadata[first_run["dataset"]]
    scoring = SCORINGS[dataset.task]
    summary = read_csv(context.output_directory / "summary.csv")
    tables = read_tables(context.output_directory)

    def add_titles(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(method=table["method"].map(context.glossary.get_title))

    titles = context.glossary.list_titles(summary["method"])
    plotters = {"differences": partial(plot_differences, add_titles(summary), list(scoring.tested))}
    for name in _TASK_CAPTIONS[dataset.task]:
        plotters[name] = partial(_PLOT_FUNCTIONS[name], add_titles(tables[name]), titles)

    table_path = context.table_paths.get(first_run["dataset"])
    snippets = {}
    for spec in context.study.spec.methods:
        fit_interface = context.fit_interfaces.get(spec.title, FitInterface())
        for name in spec.names:
            snippets[name] = generate_snippet(spec, name, dataset, table_path, fit_interface)

    prior_summary = tables["guessing"]
    best = summary.iloc[0]
    best_tables = {name: rows[rows["method"] == best["method"]] for name, rows in tables.items()}
    thresholds = best_tables.get("thresholds")
    metric_names = list(dict.fromkeys([*scoring.tested, *scoring.shown]))
    context.write_page(
        plotters,
        metric_names,
        extra_captions=_TASK_CAPTIONS[dataset.task],
        scoring=scoring,
        formats=scoring.choose_formats(best[scoring.primary]),
        summary=summary,
        prior_summary=prior_summary,
        verdict=build_verdict(summary, prior_summary.iloc[0], dataset),
        importances=best_tables["importances"],
        thresholds=None if thresholds is None else select_shown_thresholds(thresholds),
        baseline_notes=list_baseline_notes(context.study.config, dataset),
        first_run=first_run,
        dataset=dataset,
        dataset_title=Path(dataset.file_source.file).name if dataset.file_source else dataset.name,
        snippets=snippets,
    )
