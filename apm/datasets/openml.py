"""OpenML's classification and regression tasks, with their official splits, and its suites."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlsplit

import numpy as np
import pandas as pd
import requests

from apm.datasets.hosts import HostMonitor
from apm.datasets.sources import DownloadOptions, Expansion, OpenmlSource
from apm.datasets.table import NEVER_TESTED, Labels, Table, make_metadata
from apm.errors import UserError
from apm.io.column_formats import ColumnValues
from apm.io.options import ParseOptions
from apm.io.quantity_inference import ParsedColumn
from apm.io.raw_table import RawTable
from apm.io.type_inference import infer_feature
from apm.utils.atomic_write import write_atomically
from apm.utils.messages import format_error
from apm.utils.redaction import redact_urls
from apm.utils.tasks import Task

_DEFAULT_SERVER = "https://www.openml.org/api/v1/xml"
_TASKS_BY_TYPE_ID = {1: Task.CLASSIFICATION, 2: Task.REGRESSION}
_TIMEOUT_SECONDS = 60  # for a connection, and for each read. The server computes splits on demand.


def expand_tasks(source: OpenmlSource, options: DownloadOptions) -> Expansion:
    """Return a suite's or a single task's supported tasks, named by their data sets."""
    suite = source.openml_suite
    description = f"suite {suite}" if suite else f"task {source.openml_task}"
    cache_key = quote(description + redact_urls(source.server or ""), safe="")
    # A complete list is cached, so that a rerun needs no network and gets the same tasks.
    path = options.cache_directory / "openml" / f"{cache_key}.task-ids.json"
    error_messages: dict[str, str] = {}
    if path.exists():
        task_ids, skipped_ids = json.loads(path.read_text(encoding="utf-8"))
    else:
        task_ids, skipped_ids, error_messages = _list_tasks(source, options)
        if not task_ids:
            raise UserError(f"OpenML's {description} has no classification or regression task.")
        if not error_messages:
            with write_atomically(path) as temporary_path:
                temporary_path.write_text(json.dumps([task_ids, skipped_ids]), encoding="utf-8")
    sources = [
        source.model_copy(update={"name": name, "openml_task": task_id, "openml_suite": None})
        for name, task_id in task_ids.items()
    ]
    notice = None
    if skipped_ids:
        notice = (
            f"Of OpenML's {description}, these tasks are neither classification nor regression, "
            f"and are skipped: {', '.join(map(str, skipped_ids))}."
        )
    return Expansion(sources, error_messages, notice)


def _list_tasks(
    source: OpenmlSource, options: DownloadOptions
) -> tuple[dict[str, int], list[int], dict[str, str]]:
    """Return the tasks' ids by name, the ids of other types of task, and errors by name."""
    client = _configure_client(source, options)
    suite = source.openml_suite
    task_ids: dict[str, int] = {}
    skipped_ids = []
    error_messages = {}
    listed_ids: Any = client.study.get_suite(suite).tasks if suite else [source.openml_task]
    for task_id in listed_ids:
        try:
            task = client.tasks.get_task(task_id, download_data=False)
            name = task.get_dataset().name
        except Exception as error:
            name = f"OpenML {task_id}"
            error_messages[name] = format_error(error)
        else:
            if task.task_type_id.value not in _TASKS_BY_TYPE_ID:
                skipped_ids.append(task_id)
                continue
        task_ids[f"{name}-{task_id}" if name in task_ids else name] = task_id
    return task_ids, skipped_ids, error_messages


def read_task(source: OpenmlSource, options: DownloadOptions) -> Table:
    """Download and read a task. The config's `mirror` does not apply, but `source.server` does."""
    task_id = source.openml_task
    task = _configure_client(source, options).tasks.get_task(task_id, download_splits=True)
    if task.task_type_id.value not in _TASKS_BY_TYPE_ID:
        raise UserError(f"OpenML's task {task_id} is neither classification nor regression.")
    dataset = task.get_dataset()
    # The dense parser reads sparse rows too. The sparse one would lose the categories.
    dataset.format = "arff"
    frame, target, *_ = dataset.get_data(target=task.target_name, dataset_format="dataframe")
    if target.isna().any():
        raise UserError(f"OpenML's task {task_id} has rows without a label.")
    features = pd.DataFrame({name: _convert_column(column) for name, column in frame.items()})
    labels: Labels
    if _TASKS_BY_TYPE_ID[task.task_type_id.value] is Task.CLASSIFICATION:
        labels = pd.Categorical(np.asarray(target).astype(str))
    else:
        labels = np.asarray(pd.to_numeric(target, errors="coerce"), float)
        if not np.isfinite(labels).all():
            raise UserError(f"OpenML's task {task_id} has a target that is not a finite number.")
    table = Table(features, labels, folds=_read_official_folds(task, len(labels)))
    file_hashes = {f"OpenML task {task_id}": table.compute_digest()}
    metadata = replace(
        make_metadata(source, features, labels, file_hashes=file_hashes),
        credit=source.credit or f"OpenML task {task_id}, data set {dataset.dataset_id}",
        licence=source.licence or dataset.licence,
    )
    return replace(table, metadata=metadata)


def _configure_client(source: OpenmlSource, options: DownloadOptions) -> Any:
    """Return the `openml` module, set to use the source's server and the cache directory."""
    try:
        import openml
    except ImportError as error:
        raise UserError("OpenML's tasks need the `openml` extra of this package.") from error
    root_directory = options.cache_directory / "openml"
    root_directory.mkdir(parents=True, exist_ok=True)
    openml.config.set_root_cache_directory(root_directory)
    server = source.server or _DEFAULT_SERVER
    openml.config.server = server
    # The client's default name for this directory would include the URL's user name and password.
    host_parts = urlsplit(redact_urls(server)).netloc.split(".")
    server_directory = root_directory.joinpath(*reversed(host_parts))
    openml.config.get_cache_directory = lambda: str(server_directory)
    # The client has no setting for a timeout, and would wait forever.
    session_class = partial(_MonitoredSession, options.hosts)
    patched_requests: Any = SimpleNamespace(**vars(requests) | {"Session": session_class})
    openml._api_calls.requests = patched_requests
    return openml


class _MonitoredSession(requests.Session):
    def __init__(self, hosts: HostMonitor) -> None:
        super().__init__()
        self._hosts = hosts

    def get(self, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        with self._hosts.track_request(url):
            return super().get(url, timeout=_TIMEOUT_SECONDS, **options)


def _convert_column(column: pd.Series) -> ColumnValues:
    """The task declares numbers and categories. Other columns are typed as in a user's file."""
    if pd.api.types.is_numeric_dtype(column):
        return np.asarray(column, dtype=float)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        (raw_column,) = RawTable.from_frame(column.to_frame("column")).values()
        with suppress(UserError):  # No option could settle an ambiguous notation here.
            parsed = infer_feature(raw_column, ParseOptions(), keep=True, declared_type=None)
            if isinstance(parsed, ParsedColumn):
                return parsed.values
    return column.astype("category").array.rename_categories(str)


def _read_official_folds(task: Any, row_count: int) -> np.ndarray:
    repeat_count, fold_count, _ = task.get_split_dimensions()
    folds = np.full((row_count, repeat_count), NEVER_TESTED, np.int16)
    for repeat, fold in np.ndindex(repeat_count, fold_count):
        train, test = task.get_train_test_split_indices(fold, repeat)
        if len(train) + len(test) != row_count or (folds[test, repeat] != NEVER_TESTED).any():
            raise UserError(f"The splits of OpenML's task {task.id} are not folds of all its rows.")
        folds[test, repeat] = fold
    return folds
