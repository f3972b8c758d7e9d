"""The time that isolation adds to a run of a user's method, on one core."""

import json
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.data import generate_data
from benchmarks.timing import APM_COMMAND, print_table, time_process

RUN_COUNT = 500
ROUND_COUNT = 3
USER_MODULE = """
from sklearn.tree import DecisionTreeClassifier

FITTED = []

class Stateless(DecisionTreeClassifier):
    pass

class Stateful(DecisionTreeClassifier):
    def fit(self, X, y):
        FITTED.append(self)
        return super().fit(X, y)
"""
LIBRARY_CLASS = "sklearn.tree.DecisionTreeClassifier"


def run(_: object) -> None:
    # Interleaved, since the difference is smaller than the drift in machine speed.
    rounds = [
        (_time_study(LIBRARY_CLASS), _time_study("lab.Stateless")) for _ in range(ROUND_COUNT)
    ]
    library_seconds = median(library for library, _ in rounds)
    added_seconds = {
        "Leaves no state": median(stateless - library for library, stateless in rounds),
        "Leaves state, and so is forked for each run": _time_study("lab.Stateful")
        - library_seconds,
    }
    rows = [[name, 1e3 * added / RUN_COUNT] for name, added in added_seconds.items()]
    title = f"Against {RUN_COUNT} runs of scikit-learn's tree, which take {library_seconds:.1f} s"
    print_table(title, ["A subclass that", "Added to a run, ms"], rows)


def _time_study(import_path: str) -> float:
    study = {
        "datasets": [{"file": "table.csv", "target": "label"}],
        "methods": ["tree"],
        "splits": {"folds": 10, "repeats": RUN_COUNT // 10},
    }
    config = {"methods": {"tree": {"estimator": import_path}}, "studies": {"timed": study}}
    X, y = generate_data(200, 10)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(directory / "table.csv", index=False)
        (directory / "lab.py").write_text(USER_MODULE)
        (directory / "config.json").write_text(json.dumps(config))
        command = [*APM_COMMAND, "run", "timed", "--cores", "1", "--configfile", "config.json"]
        return time_process(command, directory)
