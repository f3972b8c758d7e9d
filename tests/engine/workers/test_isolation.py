"""A run of a user's method sees no state of another run or method."""

import pytest

MODULES = {
    "stateful": """
from sklearn.dummy import DummyClassifier

FITTED = []

class Stateful(DummyClassifier):
    def fit(self, X, y):
        FITTED.append(self)
        assert len(FITTED) == 1
        return super().fit(X, y)
""",
    "stateless": """
import os
from sklearn.dummy import DummyClassifier

class Stateless(DummyClassifier):
    def fit(self, X, y):
        with open("pids", "a") as file:
            print(os.getpid(), file=file)
        return super().fit(X, y)
""",
    "threaded": """
from concurrent.futures import ThreadPoolExecutor
from stateful import Stateful

POOL = ThreadPoolExecutor(1)
POOL.submit(int).result()

class Threaded(Stateful):
    def fit(self, X, y):
        return POOL.submit(super().fit, X, y).result(timeout=5)
""",
    "configuring": """
import sklearn
from sklearn.dummy import DummyClassifier

sklearn.set_config(transform_output="pandas")

class Configuring(DummyClassifier):
    def fit(self, X, y):
        assert sklearn.get_config()["transform_output"] == "pandas"
        return super().fit(X, y)
""",
    "others": """
import sys
from pathlib import Path

import sklearn
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

from apm import ForestClassifier
from apm.native.compilation import list_loaded_kernels

class DefaultConfig(DummyClassifier):
    def fit(self, X, y):
        assert sklearn.get_config()["transform_output"] == "default"
        return super().fit(X, y)

class WithProcesses(DummyClassifier):
    def fit(self, X, y):
        assert Parallel(2)(delayed(abs)(value) for value in (-1, -2)) == [1, 2]
        return super().fit(X, y)

class FourColumns(DecisionTreeClassifier):
    def fit(self, X, y):
        self.max_features = X.shape[1] - 3
        return super().fit(X, y)

class Lazy(ForestClassifier):
    def fit(self, X, y):
        with Path("preloaded").open("a") as file:
            print("wave" in sys.modules, bool(list_loaded_kernels()), file=file)
        import wave
        return super().fit(X, y)
""",
}
METHODS = {
    "configuring": "configuring.Configuring",
    "default-config": "others.DefaultConfig",
    "stateful": "stateful.Stateful",
    "threaded": "threaded.Threaded",
    "with-processes": "others.WithProcesses",
    "four-columns": "others.FourColumns",
}


def run_methods(project, methods, **section):
    for name, source in MODULES.items():
        (project / f"{name}.py").write_text(source)
    method_configs = {name: {"estimator": path} for name, path in methods.items()}
    study = {"methods": list(methods), "splits": {"folds": 3}} | section
    return project.run_study(methods=method_configs, studies={"custom": study})


@pytest.fixture(scope="module")
def statuses(module_project):
    scores = run_methods(module_project, METHODS).scores
    return scores.groupby(["method", "dataset"])["status"].agg(set)


@pytest.mark.parametrize(
    "method", ["configuring", "default-config", "stateful", "threaded", "with-processes"]
)
def test_isolated_runs_succeed(statuses, method):
    assert statuses[method].tolist() == [{"ok"}, {"ok"}]


def test_error_affects_one_dataset(statuses):
    assert statuses["four-columns"].to_dict() == {"iris": {"ok"}, "mine": {"error"}}


def test_lazy_imports_are_preloaded(project):
    run_methods(project, {"lazy": "others.Lazy"}, datasets=["iris"])
    lines = (project / "preloaded").read_text().splitlines()
    assert lines == ["False False", "True True", "True True"]


def test_stateless_method_reuses_process(project):
    run_methods(project, {"stateless": "stateless.Stateless"})
    assert len(set((project / "pids").read_text().split()[1:])) == 1
