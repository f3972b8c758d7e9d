"""A benchmark's protocol as prose, which a paper's methods section can start from."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

import pandas as pd

from apm.datasets.metadata import ColumnRole, DatasetMetadata, LeakType
from apm.engine.records import RunStatus
from apm.evaluation.derived_specs import DerivedSpec, SearchSpec
from apm.evaluation.metrics import Metric
from apm.evaluation.splitters import SplitDependence, get_split_dependence
from apm.stats.rank_tests import MAX_EXACT_DATASETS
from apm.studies.benchmark.definition import ALPHA, BenchmarkStudy
from apm.studies.report_context import ReportContext
from apm.utils.losses import MIN_PROBABILITY
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.tasks import Task

_DEFAULT_TEST_NAME = "Nadeau and Bengio's corrected resampled t-test"
_TEST_NAMES = {
    SplitDependence.FIXED_TEST_SET: "a paired t-test over the rows of a fixed test set",
    SplitDependence.TIME_WINDOWS: "a t-test with the variance of a single window of time",
    SplitDependence.INDEPENDENT: "a paired t-test over independent draws",
}
_PROPER_NOUNS = {"Brier"}


def describe_protocol(
    context: ReportContext[BenchmarkStudy], tables: Mapping[str, pd.DataFrame]
) -> list[str]:
    """Return the paragraphs. The result `tables` determine which tests they mention."""
    return [
        " ".join(_describe_data(context)),
        _describe_methods(context),
        " ".join([*_describe_validation(context), _describe_runs(context)]),
        " ".join(_describe_analysis(context, tables)),
    ]


def list_exclusions(
    metadata: Mapping[str, DatasetMetadata], only_detected: bool = False
) -> list[str]:
    """Return a sentence for each data set that has columns or rows which no method received.

    With `only_detected`, list only the columns that the reader excluded automatically.
    """
    sentences = []
    for name, dataset in metadata.items():
        exclusions = []
        for column in dataset.columns:
            if column.role == ColumnRole.UNUSED:
                exclusions.append(f"the column {column.name!r} ({column.type})")
            elif column.role == ColumnRole.IGNORED and not only_detected:
                exclusions.append(f"the column {column.name!r} (ignored)")
        if not only_detected:
            exclusions += [
                f"{format_count(rows.row_count, 'row')} ({rows.reason})"
                for rows in dataset.excluded_rows
            ]
        if exclusions:
            sentence = f"From {name}, we excluded {_join_with_and(exclusions)}."
            sentences.append(replace_control_characters(sentence))
    return sentences


def _describe_data(context: ReportContext[BenchmarkStudy]) -> Iterator[str]:
    datasets = context.metadata.values()
    sizes = [
        f"{_format_range([dataset.row_count for dataset in datasets])} rows",
        f"{_format_range([dataset.feature_count for dataset in datasets])} features",
    ]
    if context.task is Task.CLASSIFICATION:
        sizes.append(f"{_format_range([dataset.class_count for dataset in datasets])} classes")
    else:
        sizes.append("a numeric target")
    yield (
        f"We compared {format_count(context.scores['method'].nunique(), 'method')} on "
        f"{format_count(len(datasets), 'data set')}, with {_join_with_and(sizes)}."
    )
    split_counts = Counter(dataset.split_description for dataset in datasets)
    splits = [
        f"{description}, on {format_count(count, 'data set')}"
        for description, count in split_counts.items()
    ]
    yield f"All methods ran on the same splits: {'; '.join(splits)}."
    yield (
        f"Splits and models were seeded from {context.study.spec.seed}, and every encoding was "
        "learnt from a split's training rows alone."
    )
    duplicate_leak_count = sum(
        leak.type == LeakType.DUPLICATE_ROWS for dataset in datasets for leak in dataset.leaks
    )
    if duplicate_leak_count:
        yield (
            f"On {format_count(duplicate_leak_count, 'data set')}, duplicate rows were kept on "
            "one side."
        )
    yield from list_exclusions(context.metadata)
    if fractions := context.study.section.train_fractions:
        percentages = _join_with_and(f"{100 * fraction:g}%" for fraction in sorted(fractions))
        yield f"Learning curves used stratified samples of {percentages} of the training rows."


def _describe_methods(context: ReportContext[BenchmarkStudy]) -> str:
    sentences = []
    # All points of a grid share one description.
    for name, spec in {spec.config_name: spec for spec in context.methods}.items():
        grid = f", over a grid of {_join_with_and(spec.grid_point)}" if spec.grid_name else ""
        title = context.glossary.get_title(name)
        subject = name if title == name else f"{title} ({name})"
        sentences.append(f"{subject}: {spec.describe()}{grid}.")
    return " ".join(["The methods were as follows.", *sentences])


def _describe_validation(context: ReportContext[BenchmarkStudy]) -> Iterator[str]:
    spec = context.study.spec
    derived = [method for method in context.methods if isinstance(method, DerivedSpec)]
    if any(method.uses_validation for method in derived):
        yield (
            "Trials were selected, and ensembles weighted, on the out-of-fold predictions of "
            f"{spec.validation_fold_count} inner folds of each split's training rows. Those folds "
            "were the same for all methods, and respected the same groups, time order and "
            "duplicates as the split. Test rows were predicted by models refitted on all training "
            "rows."
        )
    if any(isinstance(method, SearchSpec) for method in derived):
        metric = spec.validation_metrics[context.task]
        yield f"Trials were selected by {_format_inline_title(metric)}."
    if derived:
        yield "The fit time of a search or an ensemble includes that of the runs it reads."


def _describe_runs(context: ReportContext[BenchmarkStudy]) -> str:
    scores = context.scores
    spec = context.study.spec
    requests = dict.fromkeys(
        f"{method.config_name} requested {format_count(resources.threads, 'core')}"
        + (f" and {format_count(resources.gpus, 'GPU')}" if resources.gpus else "")
        for method in spec.methods
        if (resources := method.resources).threads > 1 or resources.gpus
    )
    exceptions = f", except that {'; '.join(requests)}" if requests else ""
    limit = f" A fit was allowed {spec.time_limit:g} s." if spec.time_limit else ""
    failed_count = int((scores["status"] != RunStatus.OK).sum())
    failures = "None failed."
    if failed_count:
        failures = (
            f"{failed_count:,} failed, and were scored as guessing the training rows' "
            f"{context.glossary.prior_noun}."
        )
    elif not context.failures.empty:
        failures = "Each has a result, and failures.csv lists what failed within them."
    return (
        f"Each of the {format_count(len(scores), 'run')} had one core{exceptions}. {failures}"
        f"{limit} Times are wall times."
    )


def _describe_analysis(
    context: ReportContext[BenchmarkStudy], tables: Mapping[str, pd.DataFrame]
) -> Iterator[str]:
    scores = context.scores
    metrics = [metric for metric in context.metrics if scores[metric.name].notna().any()]
    if metrics:
        yield (
            f"We measured {_join_with_and(map(_describe_metric, metrics))} on the test rows, and "
            "averaged over each data set's splits."
        )
    if len(context.metadata) > 1 and any(metric.is_scale_dependent for metric in metrics):
        yield "Errors in the target's unit were pooled and tested over the data sets as ratios."
    wilcoxon = tables["wilcoxon"].dropna(subset="p")
    if len(wilcoxon):
        is_exact = wilcoxon["datasets"].max() <= MAX_EXACT_DATASETS
        baselines = _join_with_and(wilcoxon["baseline"].unique())
        yield (
            f"Each method was compared with {baselines} over the data "
            f"sets by Wilcoxon's {'exact ' if is_exact else ''}two-sided signed-rank test at "
            f"{ALPHA}, with tied data sets discarded and Holm's adjustment over the methods."
        )
    if tables["ranks"]["low"].notna().any():
        yield (
            "Elo ratings were fitted by the Bradley-Terry model to the wins on each split, with "
            "equal weight for each data set. They and the mean ranks have 95% bootstrap intervals "
            "over the data sets."
        )
    if tables["ranks"]["friedman_p"].notna().any():
        yield "The ranks were compared by Friedman's and Nemenyi's tests."
    tested_datasets = tables["tests"].dropna(subset="p_corrected")["dataset"]
    split_names = scores.loc[scores["dataset"].isin(tested_datasets), "split"].unique()
    if len(split_names):
        test_names = dict.fromkeys(
            _TEST_NAMES.get(get_split_dependence(name), _DEFAULT_TEST_NAME) for name in split_names
        )
        has_multiple_datasets = len(context.metadata) > 1
        adjustment = ", with Holm's adjustment over the data sets" if has_multiple_datasets else ""
        yield f"On single data sets we used {_join_with_and(test_names)}{adjustment}."


def _describe_metric(metric: Metric) -> str:
    details = f"{metric.direction} is better"
    if metric.name == "log_loss":
        details += f"; probabilities clipped at {metric.clip or MIN_PROBABILITY:g}"
    return f"{_format_inline_title(metric)} ({details})"


def _format_inline_title(metric: Metric) -> str:
    """Lowercase the initial of a built-in title, unless it starts with an acronym or a name."""
    first_word = metric.title.split()[0]
    if metric.function or first_word.isupper() or first_word in _PROPER_NOUNS:
        return metric.title
    return metric.title[0].lower() + metric.title[1:]


def _format_range(values: Collection[int]) -> str:
    low = min(values)
    high = max(values)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _join_with_and(items: Iterable[str]) -> str:
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item
