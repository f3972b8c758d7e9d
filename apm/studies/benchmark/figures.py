"""A benchmark's figures, and the captions of those that depend on its settings."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import pandas as pd

from apm.evaluation.metrics import Metric
from apm.report.comparisons import plot_critical_difference
from apm.report.curves import plot_learning_curves, plot_pareto_front, plot_search_curves
from apm.report.plotting import BLUE, Plotter
from apm.studies.benchmark.definition import FIGURE_CAPTIONS, BenchmarkStudy, list_baselines
from apm.studies.benchmark.layouts import BenchmarkTables, Tables
from apm.studies.benchmark.pooling import MetricPool
from apm.studies.benchmark.sensitivity import format_sensitivity_caption, plot_sensitivity
from apm.studies.report_context import ReportContext

_SEARCH_CAPTION = (
    "Each search's test result on the first metric, had it stopped after fewer trials. On each "
    "split, the trial is selected by its validation score. A gray line is a baseline."
)
_LEARNING_CAPTION = "The first metric's mean over the splits, by the number of training rows."


class PlannedFigure(NamedTuple):
    plotter: Plotter
    caption: str


def plan_figures(
    context: ReportContext[BenchmarkStudy], result: BenchmarkTables
) -> dict[str, PlannedFigure]:
    """Return the figures by name."""
    tables, summary, pools, _ = result
    metrics = context.metrics
    figures = {
        f"critical_difference_{metric.name}": _plan_rank_diagram(context, tables["ranks"], metric)
        for metric in metrics
    }
    figures["critical_difference"] = figures[f"critical_difference_{metrics[0].name}"]
    figures |= _plan_cost_figures(
        context, tables, summary.set_index("method"), pools[metrics[0].name]
    )
    if context.study.section.train_fractions:
        figures["learning_curves"] = _plan_learning_curves(context, metrics[0])

    baseline_titles = {name: context.glossary.get_title(name) for name in list_baselines(context)}
    specs_by_grid = defaultdict(list)
    for spec in context.methods:
        if spec.grid_name:
            specs_by_grid[spec.grid_name].append(spec)
    for name, specs in specs_by_grid.items():
        metric_titles = {
            key: pool.title for key, pool in pools.items() if specs[0].names[0] in pool.methods
        }
        if not metric_titles:  # All metrics need quantiles, which it does not predict.
            continue
        figures[f"sensitivity_{name}"] = PlannedFigure(
            partial(plot_sensitivity, specs, summary, metric_titles, baseline_titles),
            format_sensitivity_caption(specs[0]),
        )
    return figures


def _plan_rank_diagram(
    context: ReportContext[BenchmarkStudy], ranks: pd.DataFrame, metric: Metric
) -> PlannedFigure:
    get_title = context.glossary.get_title
    ranks = ranks[ranks["metric"] == metric.name].dropna(subset="mean_rank")
    ranks = ranks.assign(method=ranks["method"].map(get_title))
    colors = dict.fromkeys(map(get_title, list_baselines(context)), BLUE)
    plotter = partial(plot_critical_difference, ranks, {metric.name: metric.title}, colors)
    return PlannedFigure(plotter, FIGURE_CAPTIONS["critical_difference"])


def _plan_cost_figures(
    context: ReportContext[BenchmarkStudy], tables: Tables, summary: pd.DataFrame, pool: MetricPool
) -> dict[str, PlannedFigure]:
    """Quality is the Elo rating, unless there is only one data set or method."""
    get_title = context.glossary.get_title
    metric = pool.metric
    uses_elo = len(summary) > 1 and tables["datasets"]["dataset"].nunique() > 1
    uses_elo |= metric.ideal_value is not None  # Neither direction of its axis would be better.
    label = f"Elo ({metric.title})" if uses_elo else pool.title
    scores = summary[f"{metric.name}_elo" if uses_elo else metric.name]
    points = pd.DataFrame({"seconds": summary["fit_wall_seconds"], "score": scores})
    for bound in ("low", "high"):
        points[bound] = summary[f"{metric.name}_elo_{bound}"] if uses_elo else scores
    higher_is_better = uses_elo or metric.higher_is_better
    figures = {
        "quality_against_time": PlannedFigure(
            partial(plot_pareto_front, points.rename(index=get_title), label, higher_is_better),
            FIGURE_CAPTIONS["quality_against_time"],
        )
    }
    if "search_curves" in tables:
        curves = {
            get_title(method): curve.set_index("trials")["elo" if uses_elo else "mean"]
            for method, curve in tables["search_curves"].groupby("method", sort=False)
        }
        baselines = scores[list_baselines(context)].dropna().rename(get_title).to_dict()
        plotter = partial(plot_search_curves, curves, baselines, label)
        figures["search_curves"] = PlannedFigure(plotter, _SEARCH_CAPTION)
    return figures


def _plan_learning_curves(context: ReportContext[BenchmarkStudy], metric: Metric) -> PlannedFigure:
    keys = ["dataset", "method", "train_fraction"]
    means = context.curve_scores.groupby(keys, sort=False)[["train_rows", metric.name]].mean()
    curves: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for (dataset, method), points in means.groupby(level=keys[:2], sort=False):
        curve = points.set_index("train_rows")[metric.name].sort_index()
        curves[dataset][context.glossary.get_title(method)] = curve
    return PlannedFigure(partial(plot_learning_curves, curves, metric.title), _LEARNING_CAPTION)
