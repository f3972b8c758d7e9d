"""Precision and recall against the decision threshold, for two classes."""

import numpy as np
import pandas as pd

from apm.engine.score_table import THRESHOLD_COUNTS_COLUMN
from apm.errors import UserError
from apm.evaluation.thresholds import THRESHOLDS
from apm.io.category_matching import find_class_index

_COLUMNS = [
    "method",
    "positive_class",
    "threshold",
    "predicted_fraction",
    "precision",
    "recall",
    "f1",
]
_SHOWN_RECALLS = (0.95, 0.9, 0.75, 0.5, 0.25, 0.1)


def check_positive_class(name: str, class_names: list[str]) -> int:
    """Return the index of the class that a user has named."""
    if len(class_names) != 2:
        actual = f"{len(class_names):,}" if class_names else "a numeric target"
        raise UserError(f"A positive class needs a target with 2 classes; got {actual}.")
    return find_class_index(name, class_names)


def make_threshold_table(
    scores: pd.DataFrame, class_names: list[str], positive_class: str | None
) -> pd.DataFrame:
    """Return a row for each method and threshold, pooled over runs. Empty unless two classes."""
    runs = scores.reindex(columns=["method", THRESHOLD_COUNTS_COLUMN]).dropna()
    if runs.empty:
        return pd.DataFrame(columns=_COLUMNS)
    counts_by_method = {
        method: np.sum(list(counts), axis=0)
        for method, counts in runs.groupby("method")[THRESHOLD_COUNTS_COLUMN]
    }
    if positive_class is None:
        class_totals = next(iter(counts_by_method.values()))[0, :, 0]
        positive_index = int(class_totals[1] <= class_totals[0])
    else:
        positive_index = check_positive_class(positive_class, class_names)
    tables = [
        _compute_rates(counts[positive_index], positive_index).assign(method=method)
        for method, counts in counts_by_method.items()
    ]
    return pd.concat(tables).assign(positive_class=class_names[positive_index])[_COLUMNS]


def select_shown_thresholds(rows: pd.DataFrame) -> pd.DataFrame:
    """Select from one method's rows the highest threshold for each of some recalls, and 0.5."""
    highest = [rows["threshold"][rows["recall"] >= recall].max() for recall in _SHOWN_RECALLS]
    return rows[rows["threshold"].isin([*highest, 0.5])]


def _compute_rates(counts: np.ndarray, positive_index: int) -> pd.DataFrame:
    """`counts` has the shape (true classes, 1 + thresholds)."""
    totals = counts[:, 0]
    true_positives = counts[positive_index, 1:]
    predicted = counts[:, 1:].sum(axis=0)
    with np.errstate(invalid="ignore"):  # Precision is undefined where no row is predicted.
        return pd.DataFrame(
            {
                "threshold": THRESHOLDS,
                "predicted_fraction": predicted / totals.sum(),
                "precision": true_positives / predicted,
                "recall": true_positives / totals[positive_index],
                "f1": 2 * true_positives / (predicted + totals[positive_index]),
            }
        )
