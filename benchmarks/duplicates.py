"""The time to detect duplicate rows, as a fraction of a default forest's fit."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from apm import ForestClassifier
from apm.estimators.training_data import TrainingData
from benchmarks.data import BenchmarkContext, LabeledData, generate_data, iter_other_shapes
from benchmarks.timing import print_table, time_call

HEADER = ["Data", "Duplicates", "Detection, ms", "Fit, ms", "Detection, % of the fit"]


def run(context: BenchmarkContext) -> None:
    print_table("Duplicate detection in a fit of 100 trees", HEADER, _measure_detection(context))


def _iter_tables(context: BenchmarkContext) -> Iterator[tuple[str, LabeledData]]:
    yield from context.iter_training_sets()
    yield from iter_other_shapes()
    X, y = generate_data(4000, 10)
    yield "snapshots: 4,000 x 10, six times", (np.tile(X, (6, 1)), np.tile(y, 6))
    X, y = generate_data(5000, 10)
    yield "chance collisions: 5,000 x 10 bits", ((X > 0).astype(np.float32), y)


def _measure_detection(context: BenchmarkContext) -> Iterator[list[Any]]:
    for name, (X, y) in _iter_tables(context):
        forest = ForestClassifier(2).fit(X, y)  # This loads the kernels.
        detection_ms = 1e3 * time_call(partial(TrainingData(X, y, None).group_duplicates, "auto"))
        fit_ms = 1e3 * time_call(partial(ForestClassifier().fit, X, y))
        yield [name, forest.n_duplicates_, detection_ms, fit_ms, 100 * detection_ms / fit_ms]
