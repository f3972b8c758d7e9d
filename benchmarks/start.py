"""The start-up time of a new process: the first time after installing, and later."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from benchmarks.timing import APM_COMMAND, print_table, time_process

ProcessTimer = Callable[[bool], float]  # from `use_kernel_cache` to seconds

CORE_COUNT = 2
ROUND_COUNT = 3
FIT_SCRIPT = """
import numpy as np
from {module} import {class_name} as Model
X = np.random.default_rng(0).random((1000, 10))
Model().fit(X, X[:, 0] + X[:, 1] > 1).predict_proba(X)
"""


def run(_: object) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        load_wine(as_frame=True).frame.to_csv(directory / "wine.csv", index=False)
        time_peer = partial(_time_fit, "sklearn.ensemble", "RandomForestClassifier", directory)
        timers = {
            class_name: partial(_time_fit, "apm", class_name, directory)
            for class_name in ("ForestClassifier", "MarketClassifier", "AutoMarketClassifier")
        }
        timers["`apm evaluate` on 178 rows, beyond its fits"] = partial(_time_evaluate, directory)
        header = ["What", "First, s", "Over scikit-learn", "Later, s", "Over scikit-learn"]
        rows = ([title, *_compare_with_peer(timer, time_peer)] for title, timer in timers.items())
        print_table("A new process", header, rows)


def _compare_with_peer(time_apm: ProcessTimer, time_peer: ProcessTimer) -> list[float]:
    """Return the median seconds and ratio to the peer, first without the kernel cache."""
    time_apm(True)  # This fills the cache.
    cells = []
    for use_kernel_cache in (False, True):
        rounds = [(time_apm(use_kernel_cache), time_peer(True)) for _ in range(ROUND_COUNT)]
        apm_seconds, peer_seconds = np.transpose(rounds)
        cells.extend([np.median(apm_seconds), np.median(apm_seconds / peer_seconds)])
    return cells


def _time_fit(module: str, class_name: str, directory: Path, use_kernel_cache: bool) -> float:
    script = FIT_SCRIPT.format(module=module, class_name=class_name)
    return time_process([sys.executable, "-c", script], directory, use_kernel_cache)


def _time_evaluate(directory: Path, use_kernel_cache: bool) -> float:
    """Return the wall seconds of `apm evaluate`, less those of its fits and predictions."""
    shutil.rmtree(directory / "out", ignore_errors=True)
    options = ["--target", "target", "--out", "out", "--cores", str(CORE_COUNT)]
    command = [*APM_COMMAND, "evaluate", "wine.csv", *options]
    wall_seconds = time_process(command, directory, use_kernel_cache)
    scores = pd.read_csv(directory / "out" / "scores.csv")
    return wall_seconds - scores[["fit_seconds", "predict_seconds"]].to_numpy().sum() / CORE_COUNT
