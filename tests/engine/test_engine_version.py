"""`ENGINE_VERSION` changes whenever the outputs that it stands for do.

A run's key has that version instead of a hash of the code that splits, seeds, encodes and scores.
engine_outputs.json records those outputs. To update it, after incrementing the version or adding a
case, run `python tests/engine/test_engine_version.py`. A case that is not recorded is not checked.
"""

import json
import random
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from apm.config.methods import EstimatorConfig
from apm.datasets.sources import GaussianSource, GeneratorSource
from apm.datasets.table import Table
from apm.engine.run_keys import ENGINE_VERSION
from apm.engine.runs import make_method_inputs
from apm.evaluation.method_spec import EstimatorSpec
from apm.evaluation.metrics import METRICS
from apm.evaluation.samplers import (
    GaussianSampler,
    GeneratorSampler,
    TableSampler,
    TrainingSize,
    draw_seeded_split,
)
from apm.evaluation.scoring import compute_scores
from apm.evaluation.scoring_inputs import ClassificationInput, RegressionInput
from apm.evaluation.splitters import HoldOut, KFold, PredefinedSplit, TimeOrdered
from apm.evaluation.validation import make_inner_folds
from apm.utils.tasks import Task

RECORD_PATH = Path(__file__).with_name("engine_outputs.json")
RECORDED = json.loads(RECORD_PATH.read_text())
UPDATE_COMMAND = "python tests/engine/test_engine_version.py"
# Floats are recorded to this many digits, and compared more loosely, since platforms round
# differently and some of the data is float32. Integers and strings are compared exactly.
SIGNIFICANT_DIGITS = 8
TOLERANCE = 1e-5
ROW_COUNT = 24
REPETITIONS = (0, 1, 2, 3, 4)  # more than the folds of one repeat


class RecordingClassifier(BaseEstimator):
    """Records all that a run passes to a model."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, groups=None):
        self.classes_ = np.unique(y)
        RecordingClassifier.inputs = {
            "X_train": X,
            "y_train": y,
            "groups": groups,
            "random_state": self.random_state,
            "global_draws": [random.random(), np.random.random()],  # noqa: NPY002
        }
        return self

    def predict_proba(self, X):
        RecordingClassifier.inputs["X_test"] = X
        return np.tile([0.5, 0.3, 0.2], (len(X), 1))


def generate_rows(row_count, rng):
    X = rng.random((row_count, 2))
    return X, np.arange(row_count) % 2, np.column_stack([X[:, 0], 1 - X[:, 0]])


def make_table(**fields):
    """Both columns have missing values. The last rows hold a category that the others lack."""
    row_indices = np.arange(ROW_COUNT)
    features = {
        "number": np.where(row_indices % 7 == 0, np.nan, row_indices / 3),
        "category": pd.Categorical(["b", "a", None, "c"] * 5 + ["new", None, "a", "new"]),
    }
    labels = pd.Categorical(np.array(list("xyzxx"))[row_indices % 5])
    return Table(pd.DataFrame(features), **{"labels": labels, **fields})


def draw_table_splits(splitter, **fields):
    sampler = TableSampler("table", 7, splitter, table_digest="")
    splits = [sampler.draw_split(repetition, make_table(**fields)) for repetition in REPETITIONS]
    names = ("train_indices", "test_indices", "seed", "model_seed", "blocks")
    return {name: [getattr(split, name) for split in splits] for name in names}


def draw_inner_folds(splitter, **fields):
    """The training rows are also reduced to a sample."""
    sampler = TableSampler("table", 7, splitter, "", training_size=TrainingSize(16, 0.8))
    split = sampler.draw_split(0, make_table(**fields))
    return list(
        map(list, make_inner_folds(split.y, split.train_indices, split.structure, 3, split.task))
    )


def draw_generated_split(sampler):
    split = sampler.draw_split(1)
    names = ("X", "y", "train_indices", "test_indices", "seed", "model_seed", "true_probabilities")
    return {name: getattr(split, name) for name in names}


def record_model_inputs(input_format, columns):
    row_indices = np.arange(ROW_COUNT)
    table = make_table(is_test=row_indices >= 18, groups=row_indices // 2)
    table = replace(table, features=table.features[columns])
    sampler = TableSampler("table", 7, PredefinedSplit(1, 1, 0.25), table_digest="")
    config = EstimatorConfig(estimator=f"{__name__}.RecordingClassifier", input=input_format)
    method = EstimatorSpec(names=("recording",), config=config).create_method()
    (output,) = method.fit_predict(make_method_inputs(draw_seeded_split(sampler, 1, table)))
    return RecordingClassifier.inputs | {"probabilities": output.predictions}


def score_predictions(metric, class_count):
    """The probabilities include ties, zeros, and values on the calibration bins' edges."""
    rng = np.random.RandomState(0)  # Unlike `Generator`, its stream is the same in every NumPy.
    row_count = 60
    probabilities = rng.multinomial(8, [1 / class_count] * class_count, row_count) / 8
    labels = rng.randint(class_count, size=row_count)
    probabilities[0] = np.eye(class_count)[labels[0] - 1]
    scoring_input = ClassificationInput(
        labels,
        probabilities,
        list("xyz"[:class_count]),
        true_probabilities=rng.dirichlet(np.ones(class_count), row_count),
        blocks=np.arange(row_count) % ROW_COUNT,
    )
    return vars(compute_scores(scoring_input, {"metric": metric}))


def score_numbers(metric):
    """The targets include some that equal a quantile."""
    rng = np.random.RandomState(0)
    targets = rng.randint(20, size=60).astype(float)
    quantiles = np.sort(rng.randint(20, size=(60, 19))).astype(float)
    scoring_input = RegressionInput(
        targets, quantiles.mean(axis=1), quantiles, blocks=np.arange(60) % 6
    )
    return vars(compute_scores(scoring_input, {"metric": metric}))


def list_cases():
    """Return, by name, the functions that compute the outputs."""
    row_indices = np.arange(ROW_COUNT)
    groups = row_indices // 3
    duplicate_ids = np.where(row_indices % 5 == 4, row_indices - 4, row_indices)
    splits = {
        "time": (TimeOrdered(0.2), {"times": row_indices[::-1] // 2}),
        "fixed": (PredefinedSplit(1, 1, 0.25), {"is_test": row_indices >= 18}),
        "fixed with groups": (
            PredefinedSplit(1, 1, 0.25),
            {"is_test": row_indices >= 18, "groups": groups},
        ),
        "supplied": (
            PredefinedSplit(3, 2, 0.3),
            {"folds": np.column_stack([row_indices % 4 - 1, groups % 3])},
        ),
    }
    for strategy in ("random", "stratified", "grouped"):
        splits[f"{strategy} hold-out"] = HoldOut(strategy, 0.3), {"groups": groups}
        splits[f"{strategy} k-fold"] = KFold(strategy, 3), {"groups": groups}

    cases = {}
    for name, (splitter, fields) in splits.items():
        draw = partial(draw_table_splits, splitter, **fields)
        cases[f"split {name}"] = draw
        cases[f"split {name}, duplicates"] = partial(draw, duplicate_group_ids=duplicate_ids)
        cases[f"inner folds {name}"] = partial(
            draw_inner_folds, splitter, duplicate_group_ids=duplicate_ids, **fields
        )
    numeric = {"labels": np.sin(row_indices)}
    cases["split regression"] = partial(draw_table_splits, KFold("stratified", 3), **numeric)
    sizes = {"name": "generated", "train_rows": 6, "test_rows": 4}
    generator = GeneratorSource(generator=f"{__name__}.generate_rows", **sizes)
    cases["sampler generator"] = partial(draw_generated_split, GeneratorSampler(generator, 7))
    for direction in ("angles", "sphere"):
        source = GaussianSource(bayes_errors=[0.2], dimensions=3, direction=direction, **sizes)
        sampler = GaussianSampler(source, 7, 0.2)
        cases[f"sampler {direction}"] = partial(draw_generated_split, sampler)
    for input_format in ("codes", "one-hot", "frame"):
        record = partial(record_model_inputs, input_format)
        cases[f"input {input_format}"] = partial(record, ["category", "number"])
        cases[f"input {input_format}, numeric"] = partial(record, ["number"])
    for name, metric in METRICS.items():
        if metric.task is Task.REGRESSION:
            cases[f"metric {name}"] = partial(score_numbers, metric)
            continue
        cases[f"metric {name}, binary"] = partial(score_predictions, metric, 2)
        cases[f"metric {name}, multiclass"] = partial(score_predictions, metric, 3)
    return cases


def convert_output(value):
    """Return `value` as JSON. NaN becomes null, and a matrix includes its type."""
    if isinstance(value, pd.DataFrame):
        return {name: convert_output(column) for name, column in value.items()}
    if isinstance(value, pd.Series) and value.dtype == "category":
        return {"categories": list(value.cat.categories), "codes": value.cat.codes.tolist()}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return {"dtype": value.dtype.name, "rows": convert_output(value.tolist())}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return convert_output(value.tolist())
    if isinstance(value, dict):
        return {key: convert_output(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(convert_output, value))
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return value


def allow_rounding(value):
    if isinstance(value, dict):
        return {key: allow_rounding(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(allow_rounding, value))
    return pytest.approx(value, rel=TOLERANCE, abs=TOLERANCE) if isinstance(value, float) else value


def describe_change(name):
    return (
        f"The output of {name!r} has changed, so stored runs are stale. If that is intended, "
        f"increment ENGINE_VERSION in apm/engine/run_keys.py, and run `{UPDATE_COMMAND}`."
    )


def record_outputs():
    """Write the outputs of all cases. Those of the current version are never overwritten."""
    outputs = RECORDED["outputs"] if RECORDED["engine_version"] == ENGINE_VERSION else {}
    for name, compute_output in list_cases().items():
        output = convert_output(compute_output())
        if output != allow_rounding(outputs.setdefault(name, output)):
            sys.exit(describe_change(name))
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(item)}" for name, item in outputs.items())
    RECORD_PATH.write_text(f'{{"engine_version": {ENGINE_VERSION}, "outputs": {{\n{lines}\n}}}}\n')


def test_version_is_recorded():
    assert RECORDED["engine_version"] == ENGINE_VERSION, f"Run `{UPDATE_COMMAND}`."


@pytest.mark.parametrize("name", RECORDED["outputs"])
def test_output_unchanged(name):
    output = convert_output(list_cases()[name]())
    assert output == allow_rounding(RECORDED["outputs"][name]), describe_change(name)


if __name__ == "__main__":
    record_outputs()
