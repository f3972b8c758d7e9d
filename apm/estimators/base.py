"""The base classes of the classifiers and regressors, and progress output."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from apm.utils.dataframe import CHUNK_ELEMENT_COUNT, convert_table, iter_row_chunks
from apm.utils.estimator import Estimator
from apm.utils.tasks import Task
from apm.utils.validation import check_fitted


class TableEstimator(Estimator):
    """An estimator that accepts any table type."""

    task: ClassVar[Task]

    # Request `groups` by default under metadata routing, as scikit-learn's group splitters do.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    """A classifier that derives `predict` from `predict_proba`."""

    task = Task.CLASSIFICATION

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row. A tie goes to the first in `classes_`."""
        check_fitted(self, "classes_")
        X = X if hasattr(X, "columns") else convert_table(X)
        # With many classes, the full probability matrix would be far larger than the result.
        chunks = iter_row_chunks(X, CHUNK_ELEMENT_COUNT // len(self.classes_) + 1)
        class_indices = [self.predict_proba(chunk).argmax(axis=1) for chunk in chunks]
        return self.classes_[np.concatenate(class_indices)]


class TableRegressor(RegressorMixin, TableEstimator):
    task = Task.REGRESSION


def track_progress[Item](
    items: Iterable[Item], total: int, title: str, verbose: int
) -> Iterator[Item]:
    """Yield `items`. If `verbose`, print a counter on one line of standard error."""
    for completed_count, item in enumerate(items, 1):
        if verbose:
            line_end = "\n" if completed_count == total else ""
            print(f"\r{title}: {completed_count}/{total}", end=line_end, file=sys.stderr)
        yield item
