"""The wall time of studies, from the command's start to the report."""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import generate_data
from benchmarks.timing import APM_COMMAND, print_table, time_process

CORE_COUNT = 2
ROUND_COUNT = 3
METHODS = {
    "bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"},
    "logistic": {"estimator": "sklearn.linear_model.LogisticRegression"},
    "tree": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    "busy-loop": {"estimator": "busy_loop.BusyLoop"},
    "dummy": {"estimator": "sklearn.dummy.DummyClassifier", "grid": {"constant": list(range(10))}},
}
JOBLIB_SCRIPT = f"""
import glob, pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

def score_model(file, model):
    X = pd.read_csv(file)
    y = X.pop("label")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return cross_val_score(model, X.to_numpy(), y, cv=folds, scoring="neg_log_loss")

models = GaussianNB(), LogisticRegression(), DecisionTreeClassifier()
Parallel({CORE_COUNT})(
    delayed(score_model)(file, model) for file in glob.glob("*.csv") for model in models
)
"""
BUSY_LOOP_MODULE = """
from sklearn.dummy import DummyClassifier

class BusyLoop(DummyClassifier):
    def fit(self, X, y):
        total = 0
        for number in range(100_000_000):
            total += number
        return super().fit(X, y)
"""


def run(_: object) -> None:
    row_groups = (
        _measure_small_files(),
        _measure_gil_bound_runs(),
        _measure_paper_markets(),
        _measure_run_overhead(),
    )
    print_table("Studies", ["What", "Measured"], chain(*row_groups))


def _measure_small_files() -> Iterator[list[Any]]:
    apm_seconds = []
    joblib_seconds = []
    for _ in range(ROUND_COUNT):
        with tempfile.TemporaryDirectory() as name:
            directory = _write_study(Path(name), 30, ["bayes", "logistic", "tree"], {"folds": 10})
            apm_seconds.append(_time_study(directory, CORE_COUNT))
            joblib_seconds.append(time_process([sys.executable, "-c", JOBLIB_SCRIPT], directory))
    yield ["30 small files x 3 methods x 10 folds, seconds", median(apm_seconds)]
    yield ["A joblib loop that only scores them, seconds", median(joblib_seconds)]
    yield ["Beyond 1.1 times the loop, seconds", median(apm_seconds) - 1.1 * median(joblib_seconds)]


def _measure_gil_bound_runs() -> Iterator[list[Any]]:
    wall_seconds = []
    cpu_seconds = []
    for core_count in (1, CORE_COUNT):
        with tempfile.TemporaryDirectory() as name:
            directory = _write_study(Path(name), 1, ["busy-loop"], {"folds": 10, "repeats": 5})
            (directory / "busy_loop.py").write_text(BUSY_LOOP_MODULE)
            wall_seconds.append(_time_study(directory, core_count))
            cpu_seconds.append(
                pd.read_csv(directory / "results/timed/scores.csv")["fit_seconds"].mean()
            )
    yield ["50 runs that hold the GIL, on one core, seconds", wall_seconds[0]]
    yield [f"Speed-up on {CORE_COUNT} cores", wall_seconds[0] / wall_seconds[1]]
    yield [
        f"CPU time of a fit on {CORE_COUNT} cores, over that on one",
        cpu_seconds[1] / cpu_seconds[0],
    ]


def _measure_paper_markets() -> Iterator[list[Any]]:
    wall_seconds = []
    for core_count in (1, CORE_COUNT):
        with tempfile.TemporaryDirectory() as name:
            directory = _write_study(Path(name), 1, ["markets"], {"folds": 10, "repeats": 500})
            wall_seconds.append(_time_study(directory, core_count))
    yield ["5,000 runs of the paper's markets on 200 rows, on one core, seconds", wall_seconds[0]]
    yield [f"Speed-up on {CORE_COUNT} cores", wall_seconds[0] / wall_seconds[1]]


def _measure_run_overhead() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as name:
        directory = _write_study(Path(name), 200, ["dummy"], {"folds": 10, "repeats": 5})
        first_seconds = _time_study(directory, CORE_COUNT)
        rerun_seconds = _time_study(directory, CORE_COUNT)
        run_count = len(pd.read_csv(directory / "results/timed/scores.csv").query("status == 'ok'"))
        file_count = sum(path.is_file() for path in directory.rglob("*")) - 200
    yield [f"{run_count:,} runs of trivial methods on 200 files, seconds", first_seconds]
    yield [
        f"For each run, milliseconds of all {CORE_COUNT} cores' time",
        1e3 * CORE_COUNT * first_seconds / run_count,
    ]
    yield ["The same call again, seconds", rerun_seconds]
    yield ["Files that it leaves", file_count]


def _write_study(
    directory: Path, file_count: int, methods: list[str], splits: dict[str, int]
) -> Path:
    for file_index in range(file_count):
        X, y = generate_data(200 + 20 * (file_index % 30), 10, 2 + file_index % 3, seed=file_index)
        table = pd.DataFrame(np.round(X, 3)).add_prefix("x").assign(label=y)
        table.to_csv(directory / f"table{file_index}.csv", index=False)
    study = {"datasets": ["*.csv"], "target": "label", "methods": methods, "splits": splits}
    (directory / "config.json").write_text(
        json.dumps({"methods": METHODS, "studies": {"timed": study}})
    )
    return directory


def _time_study(directory: Path, core_count: int) -> float:
    options = ["--cores", str(core_count), "--configfile", "config.json"]
    return time_process([*APM_COMMAND, "run", "timed", *options], directory)
