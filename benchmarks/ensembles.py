"""The time to compute one split's ensemble of 200 stored trials, including reading them."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.datasets import make_classification

from apm.engine.derived_runs import execute_ensemble_run
from apm.engine.record_collection import RecordCollector, list_member_runs
from apm.engine.run_store import RunStore
from apm.engine.workers.pool import WorkerPool
from apm.studies.config import load_config
from apm.studies.driver import StudyDriver
from apm.studies.registry import define_study
from apm.utils.workspace import Workspace
from benchmarks.timing import print_table

TRAIN_ROW_COUNT = 10_000
CLASS_COUNTS = (2, 10)
ROUND_COUNT = 3
COMBINERS = {
    **{name: {"combiner": name} for name in ("log-market", "market", "greedy", "mean")},
    "vote": {"combiner": "vote", "weights": "log-odds"},
}
SEARCH = {
    "trials": 200,
    "space": {"min_samples_leaf": {"int_uniform": [2, 60]}, "max_features": {"uniform": [0.2, 1]}},
}


def run(_: object) -> None:
    rows = [[f"{count} classes", *_time_combiners(count)] for count in CLASS_COUNTS]
    print_table("Seconds for one ensemble of 200 trials", ["Table", *COMBINERS], rows)


def _time_combiners(class_count: int) -> Iterator[float]:
    X, y = make_classification(
        TRAIN_ROW_COUNT * 5 // 4, 12, n_informative=8, n_classes=class_count, random_state=0
    )
    with tempfile.TemporaryDirectory() as directory, Workspace(Path(directory)) as workspace:
        path = workspace.root / "table.parquet"
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(path)
        methods = {
            "tuned": {
                "estimator": "sklearn.tree.DecisionTreeClassifier",
                "params": {"splitter": "random"},
                "search": SEARCH,
            },
        }
        for name, keys in COMBINERS.items():
            methods[f"timed-{name}"] = {"ensemble": {"members": ["tuned"], **keys}}
        section = {
            "datasets": [{"file": str(path), "target": "y"}],
            "methods": list(methods),
            "splits": {"test_fraction": 0.2, "repeats": 1},
        }
        study = define_study(
            load_config({"methods": methods, "studies": {"timed": section}}), "timed"
        )
        driver = StudyDriver(workspace, study)
        driver.run(workspace.results_directory, core_count=2, include_report=False)
        store = RunStore(workspace.store_directory)
        pool = workspace.register(WorkerPool(workspace.root))
        records = RecordCollector(study.spec, driver.read_plan(), store, pool).collect(1)
        for planned in records:
            if planned.method.title.startswith("timed-") and planned.group:
                members = list_member_runs(planned, records, 0)
                seconds = []
                for _ in range(ROUND_COUNT):
                    start_time = time.perf_counter()
                    execute_ensemble_run(planned.group, 0, members, store)
                    seconds.append(time.perf_counter() - start_time)
                yield median(seconds)
