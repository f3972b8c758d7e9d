"""`AutoMarketClassifier` and its ablations, compared with CatBoost on practical tables.

    python -m benchmarks.practical TABLES WORK

TABLES holds `NAME.parquet` for each row of its `index.csv`, which has `name`, `target` and
`credit`. The study runs in the directory WORK, which can be given again to resume.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.model_selection import StratifiedKFold

from apm.estimators.auto.registry import BUILT_IN_PARTICIPANTS, FOREST_PARTICIPANTS
from apm.utils.tasks import Task
from benchmarks.timing import print_table

LOSS_COLUMNS = ["log_loss", "brier", "1 - AUC"]
TIME_COLUMNS = ["fit_seconds", "predict_seconds"]
# Tables with fewer rows are tested on all three folds, and the others only on the first.
SMALL_TABLE_ROW_LIMIT = 1500
LOSS_OFFSET = 0.01  # added to each loss, so that no ratio of near-zero losses dominates a mean
RIVALS = ["catboost", "chimeraboost", "lightgbm", "forest"]
ABLATIONS: dict[str, dict[str, object]] = {
    "equal-budgets": {"train_budgets": False},
    "only-forests": {"participants": list(FOREST_PARTICIPANTS)},
    "no-forests": {
        "participants": [
            name
            for name in BUILT_IN_PARTICIPANTS[Task.CLASSIFICATION]
            if name not in FOREST_PARTICIPANTS
        ]
    },
    **{
        f"no-{excluded_name}": {
            "participants": [
                name for name in BUILT_IN_PARTICIPANTS[Task.CLASSIFICATION] if name != excluded_name
            ]
        }
        for excluded_name in BUILT_IN_PARTICIPANTS[Task.CLASSIFICATION]
        if excluded_name not in FOREST_PARTICIPANTS
    },
}


def read_with_folds(path: Path, target: str) -> pd.DataFrame:
    table = pd.read_parquet(path)
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(table, table[target])
    fold_labels = np.full(len(table), "train", object)
    fold_count = 3 if len(table) < SMALL_TABLE_ROW_LIMIT else 1
    for fold_index, (_, test_indices) in enumerate(list(folds)[:fold_count]):
        fold_labels[test_indices] = str(fold_index)
    return table.assign(test_fold=fold_labels)


def write_config(tables_directory: Path, index: pd.DataFrame, working_directory: Path) -> None:
    datasets = []
    for row in index.itertuples():
        name = f"{row.name}.parquet"
        read_with_folds(tables_directory / name, row.target).to_parquet(working_directory / name)
        split = {"fold": "test_fold", "copies": "ordinary"}
        datasets.append({"file": name, "target": row.target, "credit": row.credit} | split)
    # `copies: ordinary` tests on every row of a fold. Setting `duplicates` keeps it from also
    # telling the methods that equal rows are independent, so that they run with their defaults.
    default_params = {"duplicates": "auto"}
    methods = {
        name: {"estimator": "apm.AutoMarketClassifier", "params": default_params | params}
        for name, params in {"auto-market": {}, **ABLATIONS}.items()
    }
    study = {
        "datasets": datasets,
        "methods": [*RIVALS, *methods],
        "splits": {"kind": "supplied", "repeats": 1},
    }
    rivals = {name: {"params": default_params} for name in ("chimeraboost", "lightgbm")}
    config = {"studies": {"practical": study}, "methods": methods | rivals}
    (working_directory / "practical.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")


def print_ratios(scores: pd.DataFrame, index: pd.DataFrame) -> None:
    scores = scores.assign(**{"1 - AUC": 1 - scores["roc_auc"]})
    means = scores.groupby(["method", "dataset"], sort=False)[LOSS_COLUMNS + TIME_COLUMNS].mean()
    means[LOSS_COLUMNS] += LOSS_OFFSET
    ratios = means.div(means.loc["catboost"], level="dataset")
    all_names = set(index["name"])
    holdout_names = set(index["name"][2::3])
    subsets = {"All": all_names, "Design": all_names - holdout_names, "Held back": holdout_names}
    for title, names in subsets.items():
        rows = []
        subset_ratios = ratios[ratios.index.isin(names, "dataset")]
        for method, method_ratios in subset_ratios.groupby("method", sort=False):
            geometric_means = np.exp(np.log(method_ratios).mean())
            loss_ratios = method_ratios["log_loss"]
            rows.append([method, *geometric_means, int((loss_ratios < 1).sum()), loss_ratios.max()])
        header = ["Method", *LOSS_COLUMNS, *TIME_COLUMNS, "Won", "Worst"]
        print_table(f"{title}: over CatBoost's", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    index = pd.read_csv(options.tables / "index.csv")
    options.work.mkdir(parents=True, exist_ok=True)
    write_config(options.tables, index, options.work)
    command = [sys.executable, "-m", "apm", "run", "practical", "--configfile", "practical.yaml"]
    subprocess.run(command, cwd=options.work, check=True)
    print_ratios(pd.read_csv(options.work / "results" / "practical" / "scores.csv"), index)


if __name__ == "__main__":
    main()
