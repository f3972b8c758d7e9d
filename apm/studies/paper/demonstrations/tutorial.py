"""Three classifiers fitted on six rows, and ensembles of them that are fitted on 63 more."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from apm import MarketClassifier, WeightedVoteClassifier
from apm.datasets.table import Table
from apm.utils.seeding import derive_seed

_TRAIN_ROW_COUNT = 6
_VALIDATION_ROW_COUNT = 63


def run_tutorial(table: Table, seed_count: int, base_seed: int) -> pd.DataFrame:
    """Return each method's mean accuracy over the seeds whose training rows have both classes."""
    X = table.features.to_numpy(float)
    y = table.y
    boundaries = [_TRAIN_ROW_COUNT, _TRAIN_ROW_COUNT + _VALIDATION_ROW_COUNT]
    accuracies = []
    for repetition in range(seed_count):
        rng = np.random.default_rng(derive_seed(base_seed, "tutorial", repetition))
        train, validation, test = np.split(rng.permutation(len(y)), boundaries)
        if len(np.unique(y[train])) > 1:
            accuracies.append(_compute_accuracies(X, y, train, validation, test))
    summary = pd.DataFrame(accuracies).agg(["mean", "sem", "count"]).T.reset_index()
    summary.columns = pd.Index(["method", "accuracy", "standard_error", "seeds"])
    return summary.astype({"seeds": int}).round(4)


def _compute_accuracies(
    X: np.ndarray, y: np.ndarray, train: np.ndarray, validation: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    """`train`, `validation` and `test` are row indices."""
    labelled = np.concatenate([train, validation])
    X = SimpleImputer(strategy="median").fit(X[labelled]).transform(X)
    members = {"k-NN": KNeighborsClassifier(), "SVM": SVC(), "logistic": LogisticRegression()}
    frozen_members = [
        (name, FrozenEstimator(member.fit(X[train], y[train]))) for name, member in members.items()
    ]
    ensembles: dict[str, Any] = {
        f"{weights} vote": WeightedVoteClassifier(frozen_members, weights=weights)
        for weights in ("majority", "log-odds", "local-accuracy")
    }
    ensembles["market"] = MarketClassifier(frozen_members, random_state=0)
    for ensemble in ensembles.values():
        ensemble.fit(X[validation], y[validation])
    baseline = {"5-NN on all labelled rows": KNeighborsClassifier().fit(X[labelled], y[labelled])}
    models = {f"{name} member": member for name, member in members.items()} | ensembles | baseline
    return {name: np.mean(model.predict(X[test]) == y[test]) for name, model in models.items()}
