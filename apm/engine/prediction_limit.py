"""Which runs keep their predictions, given a study's `predictions_mb`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate

from apm.engine.code_fingerprint import CodeIndex
from apm.engine.plan import GroupRole, PlannedGroup
from apm.engine.run_keys import index_metrics
from apm.engine.study_spec import StudySpec
from apm.evaluation.derived_specs import EnsembleSpec
from apm.evaluation.metrics import METRICS
from apm.utils.regression_scores import QUANTILE_LEVELS
from apm.utils.tasks import Task

_PAYLOAD_OVERHEAD_BYTES = 1000  # the archive headers around one run's predictions


def apply_prediction_limit(
    groups: list[PlannedGroup],
    spec: StudySpec,
    code_index: CodeIndex,
    notify: Callable[[str], None],
) -> None:
    """Store the results' predictions on as many data sets as fit in the limit.

    Searches, ensembles and their members always store theirs in the workspace. So does a
    regression with diagnostics, whose residuals are plotted.
    """
    limit_mb = spec.predictions_mb
    sizes_mb = _estimate_sizes_mb(planned for planned in groups if planned.is_main_result)
    included_names = select_smallest(sizes_mb, limit_mb)
    excluded_names = [name for name in sizes_mb if name not in included_names]
    if limit_mb and excluded_names:
        notify(
            f"Predictions on {', '.join(excluded_names)} would exceed `predictions_mb`, and are "
            "not kept."
        )
    combined_keys = {
        source.group.key
        for planned in groups
        if isinstance(planned.method, EnsembleSpec)
        for member in planned.members
        for source in (member.test, member.validation)
        if source and source.group
    }
    # Without predictions a metric cannot be added later, so all built-in ones are scored now.
    all_metrics = {
        task: index_metrics(
            [*(metric for metric in METRICS.values() if metric.task is task), *metrics], code_index
        )
        for task, metrics in spec.metrics.items()
    }
    for planned in groups:
        if planned.group is None:
            continue
        is_plotted = spec.records_diagnostics and planned.task is Task.REGRESSION
        is_required = is_plotted or planned.group.key in combined_keys
        is_exempt = is_required or planned.role is not GroupRole.REPORTED or not planned.is_fitted
        is_included = planned.is_main_result and planned.dataset.name in included_names
        planned.group = replace(
            planned.group,
            predictions_mb=limit_mb,
            stores_predictions=is_exempt or is_included,
            requires_predictions=is_required,
        )
        if limit_mb and not planned.group.stores_predictions:
            planned.group = replace(planned.group, metrics=all_metrics[planned.task])


def select_smallest(sizes_mb: Mapping[str, float], limit_mb: float) -> set[str]:
    """Return as many keys of `sizes_mb` as fit in the limit, the smallest first."""
    names = sorted(sizes_mb, key=sizes_mb.__getitem__)
    totals_mb = accumulate(sizes_mb[name] for name in names)
    return {name for name, total in zip(names, totals_mb, strict=True) if total <= limit_mb}


def _estimate_sizes_mb(groups: Iterable[PlannedGroup]) -> dict[str, float]:
    """Return the size of all runs' predictions, by data set name."""
    sizes_mb: dict[str, float] = defaultdict(float)
    for planned in groups:
        dataset = planned.dataset
        if planned.split_plan is None or dataset.metadata is None:
            continue
        matrix_count = len(planned.method.names)
        if dataset.table_path is None and planned.task is Task.CLASSIFICATION:
            matrix_count += 1  # A generator's true probabilities are stored too.
        column_count = dataset.metadata.class_count or 1 + len(QUANTILE_LEVELS)
        row_bytes = 8 * (1 + matrix_count * column_count)
        run_bytes = planned.split_plan.test_row_count * row_bytes + _PAYLOAD_OVERHEAD_BYTES
        sizes_mb[dataset.name] += planned.repetition_count * run_bytes / 1e6
    return sizes_mb
