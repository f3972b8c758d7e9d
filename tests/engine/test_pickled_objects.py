"""An object's digest changes if and only if its behavior can."""

import os
import pickle
import subprocess
import sys

import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.tree import DecisionTreeClassifier

from apm.engine.pickled_objects import pickle_object

CELL = '''
import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

SMOOTHING = 1.0
UNUSED = 1
OPTIONS = {"first", "second", "third"}
WEIGHTS = pd.Series([1.0, 2.0])

@dataclass
class Settings:
    power: int = 1

@functools.cache
def get_offset():
    return 0.5

def count_classes(y):
    return np.bincount(y) + SMOOTHING + get_offset()

class Prior(ClassifierMixin, BaseEstimator):
    """Predicts the class frequencies."""

    floor = 0.01

    def __init__(self, scale=1):
        super().__init__()
        self.scale = scale

    @property
    def exponent(self):
        return Settings().power * len(OPTIONS) / WEIGHTS.sum()

    def fit(self, X, y):
        """Count the classes."""
        self.counts_ = count_classes(y) ** self.exponent
        return self

    def predict_proba(self, X):
        return np.array([[count + self.floor for count in self.counts_] for _ in X])

model = Prior()
'''


def run_cell(source, file_name="<cell 1>"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file_name, "exec"), namespace)
    return namespace["model"]


def compute_digest(source, file_name="<cell 1>"):
    return pickle_object(run_cell(source, file_name)).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import functools", "\n\n# A comment\nimport functools"),
        ("Predicts the class frequencies.", "Another docstring."),
        ('        """Count the classes."""\n', ""),
        ("np.bincount(y) + SMOOTHING", "np.bincount(\n y\n) + SMOOTHING"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("model = Prior()", "model = Prior().fit([[0], [1]], [0, 1])"),
    ],
)
def test_neutral_edit_keeps_digest(old, new):
    assert old in CELL
    assert compute_digest(CELL.replace(old, new), "<cell 2>") == compute_digest(CELL)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("** self.exponent", "* self.exponent"),
        ("count + self.floor", "count - self.floor"),
        ("floor = 0.01", "floor = 0.02"),
        ("SMOOTHING = 1.0", "SMOOTHING = 2.0"),
        ("np.bincount(y)", "np.bincount(y, minlength=2)"),
        ("return 0.5", "return 0.25"),
        ("power: int = 1", "power: int = 2"),
        ("* len(OPTIONS)", "* len(OPTIONS) * 2"),
        ('"third"', '"fourth"'),
        ("[1.0, 2.0]", "[1.0, 3.0]"),
        ("model = Prior()", "model = Prior(scale=2)"),
        ("(ClassifierMixin, BaseEstimator)", "(BaseEstimator)"),
    ],
)
def test_behavioral_edit_changes_digest(old, new):
    assert old in CELL
    assert compute_digest(CELL.replace(old, new)) != compute_digest(CELL)


def test_digest_is_equal_across_processes():
    script = f"{CELL}\nimport apm.engine.pickled_objects as m\nprint(m.pickle_object(model).digest)"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == compute_digest(CELL)


def test_payload_includes_cached_function():
    model = pickle.loads(pickle_object(run_cell(CELL)).payload)
    assert model.fit([[0], [1]], [0, 1]).counts_.tolist() == [2.5, 2.5]


def test_inline_class_lists_libraries():
    pickled = pickle_object(run_cell(CELL))
    assert pickled.has_inline_code
    assert {path.partition(".")[0] for path in pickled.import_paths} == {
        "numpy",
        "pandas",
        "sklearn",
    }


def test_local_import_is_listed():
    pickled = pickle_object(run_cell("def model():\n    import joblib, not_installed"))
    assert pickled.import_paths == ("joblib",)


def test_library_estimator_is_not_inline():
    assert not pickle_object(BaggingClassifier(DecisionTreeClassifier())).has_inline_code


def test_fitted_state_is_dropped():
    fitted = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert not hasattr(pickle.loads(pickle_object(fitted).payload), "tree_")


def test_description_lists_changed_parameters():
    model = BaggingClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=3)
    expected = "BaggingClassifier(estimator=DecisionTreeClassifier(max_depth=2),n_estimators=3)"
    assert str(pickle_object(model)) == expected


def test_description_redacts_secrets():
    model = run_cell(CELL.replace("scale", "api_key").replace("Prior()", "Prior('s3cr3t')"))
    assert str(pickle_object(model)) == "Prior(api_key='REDACTED')"
