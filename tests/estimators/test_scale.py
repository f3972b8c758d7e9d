"""Memory use on large inputs, and behavior in a new interpreter."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from market_problems import make_market
from sklearn.frozen import FrozenEstimator

import apm
from apm import ForestClassifier, MarketClassifier


def measure_peak_memory(function, *arguments):
    """Return the result of `function(*arguments)` and its peak memory in megabytes."""
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_five_thousand_features():
    y = np.arange(200) % 2
    X = np.random.default_rng(0).random((200, 5000))
    X[:, ::20] += y[:, None]
    assert make_market().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("betting", ["constant", "aggressive"])
def test_many_classes_predict_memory(betting):
    y = np.arange(8000) % 1000
    model = make_market(betting=betting, epochs=1).fit(y[:, None], y)
    y_test = np.tile(y, 8)
    predicted, peak_megabytes = measure_peak_memory(model.predict, y_test[:, None])
    assert np.mean(predicted == y_test) > 0.95
    assert peak_megabytes < 200  # The full probability matrix would take 512 MB.


def test_many_classes_fit_memory():
    """`fit` must not allocate a dense array of shape (leaves, classes)."""
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    y = np.arange(3000) % 1000
    forest = ForestClassifier(150, min_samples_split=2, random_state=0).fit(X, y)
    model = MarketClassifier(FrozenEstimator(forest), random_state=0).fit(X[:50], y[:50])
    model, peak_megabytes = measure_peak_memory(model.fit, X, y)
    assert peak_megabytes < len(model.budgets_) * 1000 / 1e6 / 2


def test_million_rows_predict_memory():
    X = np.random.default_rng(0).random((1_000_000, 2), np.float32)
    y = X[:, 0] > 0.5
    model = make_market(nodes="all", epochs=1).fit(X[:500], y[:500])
    probabilities, peak_megabytes = measure_peak_memory(model.predict_proba, X)
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.98
    assert peak_megabytes < 2 * probabilities.nbytes / 1e6


def test_library_avoids_heavy_imports(tmp_path):
    (tmp_path / "pandas.py").write_text("raise ImportError")
    script = """
import sys
sys.path.insert(0, sys.argv[1])
import apm
assert not {"sklearn", "numba"} & set(sys.modules)
from apm import *
X = [[index % 5, "ab"[index % 2]] for index in range(40)]
y = [0, 1] * 20
assert MarketClassifier(random_state=0).fit(X, y).predict(X).tolist() == y
forbidden_modules = ["dask", "distributed", "matplotlib", "pandas", "snakemake"]
for package in ("datasets", "evaluation", "report", "studies", "engine"):
    forbidden_modules.append(f"apm.{package}")
assert not set(forbidden_modules) & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], check=True, cwd=Path(apm.__file__).parents[1]
    )


def test_runs_without_writable_cache(tmp_path):
    package = tmp_path / "apm"
    shutil.copytree(Path(apm.__file__).parent, package, ignore=shutil.ignore_patterns("__pyc*"))
    # Root ignores permissions, so block each cache directory with a regular file of its name.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    unwritable_path = str(package / "__pycache__" / "home")
    environment = os.environ | {
        "HOME": unwritable_path,
        "XDG_CACHE_HOME": unwritable_path,
        "NUMBA_CACHE_DIR": "",
    }
    script = "import apm; print(apm.__file__, apm.equilibrium_price([9, 1], [[1, 0], [0, 1]]))"
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(2)]
    for process in processes:
        assert process.communicate()[0].strip() == f"{package / '__init__.py'} [0.75 0.25]"
    assert not list(tmp_path.rglob("*.nbi"))
