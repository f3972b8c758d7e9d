"""Counting the runs that a study would fit."""

import os
from pathlib import Path

from apm.datasets.hosts import HostMonitor
from apm.datasets.sources import DownloadOptions
from apm.engine.jobs import list_pending_runs
from apm.engine.plan import GroupRole
from apm.engine.planner import Planner
from apm.engine.run_store import RunStore
from apm.engine.workers.pool import WorkerPool
from apm.studies.study import Study
from apm.utils.messages import format_count
from apm.utils.workspace import Workspace


def describe_pending_runs(study: Study, workspace: Workspace) -> str:
    """Plan the study without downloading or fitting anything. Tables are read into the cache."""
    store = RunStore(workspace.store_directory)
    options = DownloadOptions(
        workspace.downloads_directory, study.config.mirror, HostMonitor(is_offline=True)
    )
    with WorkerPool(workspace.module_directory, Path(os.devnull)) as pool:
        plan = Planner(study.spec, workspace, pool, lambda _: None).make_plan(options, 1, {})
    study.check_plan(plan)
    pending = list_pending_runs(plan, store)
    run_count = sum(len(runs.repetitions) for runs in pending)
    validation_count = sum(
        len(runs.repetitions)
        for runs in pending
        if plan.groups[runs.group_index].role is GroupRole.VALIDATION
    )
    text = f"{study.name}: {format_count(run_count, 'run')} would be fitted."
    if validation_count:
        fold_count = study.spec.validation_fold_count
        text += f" Of those, {validation_count:,} fit {fold_count} validation folds each."
    unread_names = {dataset.name for dataset in plan.datasets if dataset.error}
    if unread_names:
        text += (
            f" That leaves out {format_count(len(unread_names), 'data set')} that cannot be read "
            "or are not downloaded yet."
        )
    failed_names = {
        planned.method.config_name for planned in plan.groups if planned.group and planned.failure
    }
    if failed_names:
        text += f" These methods cannot be made here: {', '.join(sorted(failed_names))}."
    return text
