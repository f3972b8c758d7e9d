"""A change to anything that a method depends on refits it."""

import os
import py_compile

import pytest

from apm.engine import run_keys
from apm.errors import UserError

MODULE = """
import importlib.util
import runpy
from pathlib import Path

import numpy as np

PROBABILITY = 0.1

class Constant:
    def __init__(self, source="constant", options=None):
        self.source = source

    def fit(self, X, y):
        if self.source == "spec":
            spec = importlib.util.spec_from_file_location("plugin", "plugin.py")
            spec.loader.exec_module(importlib.util.module_from_spec(spec))
        elif self.source == "runpy":
            runpy.run_path("plugin.py")

    def predict_proba(self, X):
        return np.tile([1 - PROBABILITY, PROBABILITY], (len(X), 1))
"""


@pytest.fixture(autouse=True)
def write_sources(project):
    (project / "constant.py").write_text(MODULE)
    (project / "plugin.py").write_text("VALUE = 1\n")
    (project / "weights" / "nested").mkdir(parents=True)
    (project / "weights" / "nested" / "a.txt").write_text("1")


def make_overrides(**method_config):
    return {
        "methods": {"constant": {"estimator": "constant.Constant", **method_config}},
        "studies": {"custom": {"datasets": ["mine"], "methods": ["constant"]}},
    }


def compute_key(project, **method_config):
    (group,) = project.make_plan(**make_overrides(**method_config)).run_groups
    return group.key


@pytest.mark.parametrize("pattern", ["weights", "weights/**/*.txt"])
@pytest.mark.parametrize("file_name", ["a.txt", "added.txt"])
def test_declared_files(project, pattern, file_name):
    key = compute_key(project, files=[pattern])
    (project / "weights" / "nested" / file_name).write_text("2")
    assert compute_key(project, files=[pattern]) != key


def test_declared_file_missing(project):
    with pytest.raises(UserError, match="no file matches 'wieghts'"):
        compute_key(project, files=["wieghts"])


def test_mapping_order(project):
    key = compute_key(project, params={"options": {"a": 1, "b": 2}})
    assert compute_key(project, params={"options": {"b": 2, "a": 1}}) != key


def test_config_key_order(project):
    key = compute_key(project, input="codes", files=["plugin.py"])
    assert compute_key(project, files=["plugin.py"], input="codes") == key


@pytest.mark.slow
@pytest.mark.parametrize("source", ["spec", "runpy"])
def test_module_loaded_by_path(project, source):
    overrides = make_overrides(params={"source": source})
    project.run_study(**overrides)
    project.run_study(**overrides)
    assert project.list_pending_pairs(**overrides) == set()
    (project / "plugin.py").write_text("VALUE = 2\n")
    assert project.list_pending_pairs(**overrides) == {("mine", "constant")}


def test_stale_bytecode(project):
    path = project / "constant.py"
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    modified_ns = path.stat().st_mtime_ns
    path.write_text(MODULE.replace("0.1", "0.5"))
    os.utime(path, ns=(modified_ns, modified_ns))
    assert project.run_study(**make_overrides()).scores["brier"].tolist() == [0.5] * 3


def test_key_includes_engine_version(project, monkeypatch):
    key = compute_key(project)
    monkeypatch.setattr(run_keys, "ENGINE_VERSION", run_keys.ENGINE_VERSION + 1)
    assert compute_key(project) != key
