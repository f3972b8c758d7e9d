"""Warnings about a benchmark's data sets, and about the power of its tests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from textwrap import shorten

import pandas as pd

from apm.report.leaks import format_leak_warnings
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.benchmark.definition import ALPHA, BenchmarkStudy
from apm.studies.benchmark.protocol import list_exclusions
from apm.studies.report_context import ReportContext
from apm.utils.messages import replace_control_characters


def list_warnings(
    context: ReportContext[BenchmarkStudy], tables: Mapping[str, pd.DataFrame]
) -> list[str]:
    leak_warnings = [
        f"{replace_control_characters(name)}: {warning}"
        for name, dataset in context.metadata.items()
        for warning in format_leak_warnings(dataset, as_options=False)
    ]
    metric_titles = {metric.name: metric.title for metric in context.metrics}
    return [
        *_iter_prior_warnings(tables["guessing"], context.glossary.prior_noun),
        *leak_warnings,
        *list_exclusions(context.metadata, only_detected=True),
        *_iter_power_warnings(tables["wilcoxon"], metric_titles),
    ]


def _iter_prior_warnings(prior_tests: pd.DataFrame, prior_noun: str) -> Iterator[str]:
    """Name the data sets on which all methods were tested, and none beat the prior baseline."""
    outcomes_by_dataset = prior_tests.groupby("dataset", sort=False)["outcome_holm"].agg(set)
    dataset_names = [
        name
        for name, outcomes in outcomes_by_dataset.items()
        if outcomes.isdisjoint(
            {ComparisonOutcome.BETTER, ComparisonOutcome.NOT_TESTED, ComparisonOutcome.CANNOT_TELL}
        )
    ]
    if dataset_names:
        names = _format_names(dataset_names, max_length=400)
        yield f"No method clearly beats guessing the {prior_noun} on {names}."


def _iter_power_warnings(wilcoxon: pd.DataFrame, metric_titles: Mapping[str, str]) -> Iterator[str]:
    """Name the comparisons in which Wilcoxon's test could not be significant with any scores."""
    underpowered = wilcoxon[wilcoxon["min_p_holm"] >= ALPHA]
    for baseline, tests in underpowered.groupby("baseline", sort=False):
        titles_by_methods = defaultdict(list)
        for metric, methods in tests.groupby("metric", sort=False)["method"]:
            titles_by_methods[_format_names(methods, max_length=200)].append(metric_titles[metric])
        for method_names, titles in titles_by_methods.items():
            yield (
                "Wilcoxon's test cannot find any difference between "
                f"{replace_control_characters(baseline)} and {method_names} on "
                f"{', '.join(titles)}: there are too few untied data sets for a p-value below "
                f"{ALPHA} after Holm's adjustment."
            )


def _format_names(names: Iterable[str], max_length: int) -> str:
    return shorten(replace_control_characters(", ".join(names)), max_length, placeholder=" ...")
