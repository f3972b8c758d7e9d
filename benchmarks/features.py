"""What `FeatureExtractor` adds to `AutoMarketClassifier`, beside skrub's `TableVectorizer`.

    python -m benchmarks.features TABLES

TABLES is a directory of Parquet files, each with two classes in the column `y`. The first 70% of a
table's rows train, and the others test.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from skrub import DatetimeEncoder, TableVectorizer
from threadpoolctl import threadpool_limits

from apm import AutoMarketClassifier
from benchmarks.timing import print_table

TRAIN_FRACTION = 0.7
SEED_COUNT = 3


def make_models(seed: int) -> dict[str, Any]:
    dates = DatetimeEncoder(add_weekday=True, add_day_of_year=True)
    return {
        "No features": AutoMarketClassifier(feature_extractor=None, random_state=seed),
        "skrub": make_pipeline(
            TableVectorizer(datetime=dates),
            AutoMarketClassifier(feature_extractor=None, random_state=seed),
        ),
        "Default": AutoMarketClassifier(random_state=seed),
    }


def iter_rows(tables_directory: Path) -> Iterator[list[Any]]:
    for path in sorted(tables_directory.glob("*.parquet")):
        X = pd.read_parquet(path)
        y = pd.factorize(X.pop("y"), sort=True)[0]
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, train_size=TRAIN_FRACTION, shuffle=False
        )
        scores = [
            [
                roc_auc_score(y_test, model.fit(X_train, y_train).predict_proba(X_test)[:, 1])
                for model in make_models(seed).values()
            ]
            for seed in range(SEED_COUNT)
        ]
        yield [path.stem, *np.mean(scores, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    with threadpool_limits(1):
        print_table("AUC", ["Table", *make_models(0)], iter_rows(parser.parse_args().tables))


if __name__ == "__main__":
    main()
