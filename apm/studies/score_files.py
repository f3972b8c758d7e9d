"""The files of per-run scores."""

import math
import shutil
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from apm.engine.records import RunStatus
from apm.engine.score_table import BIN_COLUMNS, CPU_TIME_COLUMNS, MEMORY_COLUMN, TIME_COLUMNS
from apm.evaluation.metrics import BASIC_METRIC_NAMES
from apm.io.result_tables import write_csv
from apm.studies.config import SYNTHETIC
from apm.studies.paper.markets import ALL_MARKETS, MARKETS
from apm.studies.study import Study
from apm.utils.tasks import Task

_PARQUET_KEY_COLUMNS = [
    *("dataset", "bayes_error", "repetition", "seed", "split", "method", "train_rows", "test_rows"),
]
_PROBLEMS_PER_FILE = 1250


def write_scores_csv(study: Study, tasks: list[Task], scores: pd.DataFrame, path: Path) -> None:
    """Write every run. A failed run has no scores in this file."""
    metric_names = [metric.name for metric in study.spec.list_metrics(tasks)]
    columns = [
        "dataset",
        *(["task"] if len(tasks) > 1 else []),
        *("variant", "bayes_error", "train_fraction", "method", "repetition", "status"),
        *metric_names,
        *TIME_COLUMNS,
        MEMORY_COLUMN,
        *("seed", "split", "train_rows", "test_rows", "cause"),
    ]
    table = scores.reindex(columns=columns).astype({"seed": "Int64"})
    table.loc[table["status"] != RunStatus.OK, metric_names] = np.nan
    table["seed"] = table["seed"].mask(table["seed"] < 0)
    optional_columns = ["variant", "bayes_error"]
    if (table["train_fraction"] == 1).all():
        del table["train_fraction"]
    # A user's study has a column for each metric that it lists.
    if study.is_builtin and "l2_error" in table:
        optional_columns.append("l2_error")
    empty_columns = [name for name in optional_columns if table[name].isna().all()]
    write_csv(table.drop(columns=empty_columns), path)


def write_parquet_files(scores: pd.DataFrame, task: Task, directory: Path) -> None:
    """Write the successful runs to `METHOD/DATASET.parquet`, or `VARIANT/DATASET.parquet`."""
    shutil.rmtree(directory, ignore_errors=True)
    runs = scores[scores["status"] == RunStatus.OK].astype({"train_rows": int, "test_rows": int})
    score_columns = list(BASIC_METRIC_NAMES[task])
    if task is Task.CLASSIFICATION:
        score_columns += BIN_COLUMNS
        for column in ("bin_rows", "bin_correct"):
            runs[column] = list(np.array(list(runs[column]), np.int64))
    columns = [*_PARQUET_KEY_COLUMNS, *score_columns, *CPU_TIME_COLUMNS]
    method_names = runs["method"].mask(runs["method"].isin(MARKETS), ALL_MARKETS)
    directory_names = runs["variant"].fillna(method_names)
    for (directory_name, dataset), dataset_runs in runs.groupby([directory_names, "dataset"]):
        subdirectory = directory / quote(directory_name, safe="[]=,")
        subdirectory.mkdir(parents=True, exist_ok=True)
        for stem, file_runs in _split_into_files(dataset, dataset_runs).items():
            path = subdirectory / f"{quote(stem, safe='')}.parquet"
            file_runs[columns].to_parquet(path, index=False)


def _split_into_files(dataset: str, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return a data set's runs by file stem. Only the synthetic problems need several files."""
    if dataset != SYNTHETIC:
        return {dataset: runs}
    problem_ids = runs.groupby(["bayes_error", "repetition"]).ngroup()
    file_indices = problem_ids % math.ceil(problem_ids.nunique() / _PROBLEMS_PER_FILE)
    return {f"{SYNTHETIC}.{index}": part for index, part in runs.groupby(file_indices)}
