"""The data that a run gives to a method, and what the method cannot learn from it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from apm.config.methods import EstimatorConfig
from apm.datasets.table import Table
from apm.engine.code_fingerprint import CodeFingerprint
from apm.engine.run_group import RunGroup
from apm.engine.runs import execute_run, make_method_inputs
from apm.evaluation.method_spec import EstimatorSpec
from apm.evaluation.metrics import METRICS
from apm.evaluation.samplers import TableSampler
from apm.evaluation.splitters import PredefinedSplit
from apm.studies.config import load_config
from apm.studies.experiments import resolve_methods
from apm.studies.paper.markets import make_paper_markets_spec


class RecordingClassifier:
    """Records the arguments of the last run."""

    def fit(self, X, y):
        RecordingClassifier.X_train = X
        RecordingClassifier.y_train = y

    def predict_proba(self, X):
        RecordingClassifier.X_test = X
        return np.full((len(X), 2), 0.5)


def make_spec(input_format=None, estimator="sklearn.tree.DecisionTreeClassifier"):
    config = EstimatorConfig(estimator=estimator, input=input_format)
    return EstimatorSpec(names=(f"tree-{input_format}",), config=config)


CONFIG = load_config({"epochs": 2})
SKLEARN_CONFIG = CONFIG.apply_overrides({"forest": "scikit-learn", "categories": "one-hot"})
SAMPLER = TableSampler("toy", 1, PredefinedSplit(1, 1, 0), table_digest="")
METHODS = [
    make_paper_markets_spec(CONFIG, 5),
    make_paper_markets_spec(SKLEARN_CONFIG, 5),
    *resolve_methods(CONFIG, CONFIG.evaluate.methods),
    make_spec("one-hot"),
]


def make_table(train_row_count=60, class_b_rows=slice(0)):
    """The column `x` determines the classes `a` and `c`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    features = {
        "x": x,
        "incomplete": np.where(rng.random(80) < 0.2, np.nan, rng.normal(size=80)),
        "town": pd.Categorical(rng.choice(["Bern", "Lyon", "Oslo"], 80)),
    }
    labels = np.where(x > 0, "a", "c")
    labels[class_b_rows] = "b"
    is_test = np.arange(80) >= train_row_count
    return Table(pd.DataFrame(features), pd.Categorical(labels), is_test=is_test)


def predict_test_rows(table, spec):
    inputs = make_method_inputs(SAMPLER.draw_split(0, table))
    return np.array([output.predictions for output in spec.create_method().fit_predict(inputs)])


def score_test_rows(table, spec):
    group = RunGroup(
        key="key",
        sampler=SAMPLER,
        table_path=None,
        method=spec,
        code=CodeFingerprint("", {}, {}),
        repetition_count=1,
        metrics={name: item for name, item in METRICS.items() if item.task is table.task},
    )
    record = execute_run(group, spec.create_method(), 0, table).record
    return pd.DataFrame(output.scores.values for output in record.outputs)


def record_model_inputs(input_format):
    """The last test row has a category that no training row has."""
    table = make_table()
    table.features["town"] = table.features["town"].cat.add_categories("Aarau")
    table.features.loc[79, "town"] = "Aarau"
    predict_test_rows(table, make_spec(input_format, f"{__name__}.RecordingClassifier"))
    return RecordingClassifier


@pytest.mark.parametrize("input_format", ["codes", "one-hot", "frame"])
def test_rows_align_with_labels(input_format):
    inputs = record_model_inputs(input_format)
    x = inputs.X_train["x"] if input_format == "frame" else inputs.X_train[:, 0]
    np.testing.assert_array_equal(inputs.y_train, x <= 0)


@pytest.mark.parametrize(
    ("input_format", "expected"), [("codes", [np.nan]), ("one-hot", [0, 0, 0])]
)
def test_unseen_category_encoding(input_format, expected):
    np.testing.assert_array_equal(record_model_inputs(input_format).X_test[-1, 2:], expected)


def test_frame_has_training_categories():
    towns = record_model_inputs("frame").X_test["town"]
    assert list(towns.cat.categories) == ["Bern", "Lyon", "Oslo"]


@pytest.fixture(scope="module", params=METHODS, ids=lambda spec: spec.title)
def spec(request):
    return request.param


@pytest.fixture(scope="module")
def original_predictions(spec):
    return predict_test_rows(make_table(), spec)


def test_predictions_ignore_test_labels(spec, original_predictions):
    table = make_table()
    labels = table.labels.copy()
    labels[60:] = np.random.default_rng(0).permutation(labels[60:])
    assert (labels != table.labels).any()
    predictions = predict_test_rows(replace(table, labels=labels), spec)
    np.testing.assert_array_equal(predictions, original_predictions)


def test_predictions_ignore_other_test_rows(spec, original_predictions):
    table = make_table()
    features = table.features
    features["town"] = features["town"].cat.set_categories(["Aarau", "Bern", "Lyon", "Oslo"])
    features.loc[70:, ["x", "incomplete", "town"]] = 1e6, -1e6, "Aarau"
    predictions = predict_test_rows(table, spec)
    np.testing.assert_array_equal(predictions[:, :10], original_predictions[:, :10])


def test_unseen_class_has_zero_probability(spec):
    scores = score_test_rows(make_table(75, class_b_rows=slice(75, None)), spec)
    assert set(scores["error"]) == {1}
    np.testing.assert_allclose(scores["log_loss"], -np.log(1e-4))


def test_unseen_class_keeps_column_order():
    scores = score_test_rows(make_table(class_b_rows=79), make_spec())
    assert scores["error"].item() <= 0.1
