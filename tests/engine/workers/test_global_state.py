"""The snapshot changes, or cannot be taken, whenever a call changes global state."""

import os
import sys
import threading
from types import ModuleType
from unittest.mock import patch

import pytest
import sklearn

from apm.engine.workers.global_state import take_snapshot

PREAMBLE = """
import dataclasses, enum, functools, logging, os, random, re, sys, threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline

X, y = np.eye(4), [0, 1, 0, 1]
"""
STATELESS = """
DIRECTORY = Path("data")
PATTERN = re.compile("a+")
TEMPLATE = ExtraTreesClassifier(2)
log = logging.getLogger(__name__)

@dataclasses.dataclass
class Options:
    depth: int = 1

class Pair(NamedTuple):
    first: int

class Kind(enum.Enum):
    ONE = 1

class Scaler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return expit(X)

class Model(ClassifierMixin, BaseEstimator):
    @property
    def depth(self):
        return Options().depth
    def fit(self, X, y, sample_weight=None):
        self.model_ = make_pipeline(Scaler(), clone(TEMPLATE)).fit(pd.DataFrame(X), y)
        return self

def run():
    Model().fit(X, y)
"""
STATEFUL = {
    "warm start": "MODEL = ExtraTreesClassifier(2, warm_start=True)\nrun = lambda: MODEL.fit(X, y)",
    "global": "count = 0\ndef run():\n    global count\n    count += 1",
    "array in place": "def run():\n    X[0, 0] = 2",
    "class attribute": "class Model:\n    rows = []\nrun = lambda: Model.rows.append(1)",
    "default argument": "def run(rows=[]):\n    rows.append(1)",
    "closure": "run = (lambda rows: lambda: rows.append(1))([])",
    "function attribute": "def run():\n    run.rows = X",
    "cache": "run = functools.cache(lambda: X)",
    "numpy generator": "RNG = np.random.default_rng(0)\nrun = lambda: RNG.random()",
    "Python generator": "RNG = random.Random(0)\nrun = lambda: RNG.random()",
    "iterator": "NUMBERS = (n for n in range(9))\nrun = lambda: next(NUMBERS)",
    "large array": "LARGE = np.zeros(1_000_000)\nrun = lambda: LARGE.fill(1)",
    "library setting": "def run():\n    import sklearn\n    sklearn.set_config(assume_finite=True)",
    "library attribute": "def run():\n    import wave\n    wave.rows = X",
    "library class": "def run():\n    ExtraTreesClassifier.rows = X",
    "environment": "def run():\n    os.environ['ROWS'] = '1'",
    "thread": "run = lambda: threading.Thread(target=sys.modules['test_stop_event'].wait).start()",
    "unknown package": "import yaml\nrun = lambda: None",
}


@pytest.fixture(autouse=True)
def restore_process_state():
    import wave

    stop_event = threading.Event()
    with patch.dict(os.environ), sklearn.config_context():
        sys.modules["test_stop_event"] = stop_event
        yield
    stop_event.set()
    for name in ("test_stop_event", "user_module"):
        del sys.modules[name]
    for owner in (wave, sklearn.ensemble.ExtraTreesClassifier):
        if "rows" in vars(owner):
            del owner.rows


def is_unchanged_by_run(source, warm_up=False):
    module = sys.modules["user_module"] = ModuleType("user_module")
    exec(PREAMBLE + source, vars(module))
    if warm_up:  # The first call imports modules, which counts as a change.
        module.run()
    snapshot = take_snapshot(["user_module"], [module.run])
    module.run()
    return snapshot is not None and take_snapshot(["user_module"], [module.run]) == snapshot


def test_stateless_module():
    assert is_unchanged_by_run(STATELESS, warm_up=True)


def test_preamble_is_stateless():
    assert is_unchanged_by_run("run = lambda: None")


@pytest.mark.parametrize("name", STATEFUL)
def test_state_detected(name):
    assert not is_unchanged_by_run(STATEFUL[name])
