"""The protocol of a method."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from apm.evaluation.inputs import MethodInputs
from apm.evaluation.method_spec import FitInterface
from apm.utils.duration import Duration
from apm.utils.tasks import Task


class MethodOutput(NamedTuple):
    # The class of each column of `predictions`. None if no class can be absent, as in regression.
    classes: np.ndarray | None
    predictions: np.ndarray  # of the test rows; see `apm.evaluation.scoring_inputs`
    fit_time: Duration
    predict_time: Duration
    # For rows like `X_test`, it returns their probabilities, or a vector of predicted values.
    predict: Callable[[Any], np.ndarray] | None = None


class Method(Protocol):
    """One estimator, or several that share work."""

    def check(self) -> FitInterface:
        """Build the model without fitting it, and raise if its settings are invalid."""

    def prepare(self) -> None:
        """Load compiled code, so that no timing includes that."""

    def fit_predict(self, inputs: MethodInputs) -> Iterable[MethodOutput]:
        """Yield an output for each of the `names` in its `FittedSpec`."""


def warm_up(method: Method, task: Task = Task.CLASSIFICATION) -> None:
    """Run on two small tables, since columns with few and with many values use other kernels."""
    for row_count in (60, 300):
        row_indices = np.arange(row_count)
        X = np.column_stack([row_indices % 6, np.sin(row_indices)])
        X[-1] = X[0]  # A duplicate row loads one more kernel.
        y = row_indices // 5 % 2 if task is Task.CLASSIFICATION else X[:, 0] + np.cos(row_indices)
        list(method.fit_predict(MethodInputs(X, y, X, seed=0, task=task)))
