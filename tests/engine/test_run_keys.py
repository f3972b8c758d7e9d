"""Which edits to apm's own source change the keys of runs and metrics."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

OVERRIDES = {
    "methods": {
        "external": {"estimator": "sklearn.tree.DecisionTreeClassifier", "input": "one-hot"},
        "internal": {"estimator": "apm.ForestClassifier"},
    },
    "studies": {"custom": {"datasets": ["iris"], "methods": ["external", "internal"]}},
}
PRINT_KEYS = f"""
import json
from pathlib import Path
from projects import Project

groups = Project(Path.cwd()).make_plan(**{OVERRIDES!r}).run_groups
keys = {{group.method.title: group.key for group in groups}}
print(json.dumps(keys | {{"metrics": list(groups[0].metrics)}}))
"""
# Definitions in the code that splits, encodes, fits and scores.
RENAMED_DEFINITIONS = [
    *("execute_run", "draw_seeded_split", "compute_scores", "_compute_brier_score"),
    *("TableSampler", "KFold", "EstimatorSpec", "EstimatorMethod", "FrameEncoder"),
]


def compute_keys(checkout):
    """Plan the study in a new process that imports apm from `checkout`."""
    search_path = os.pathsep.join(map(str, [checkout, Path(__file__).parents[1]]))
    output = subprocess.check_output(
        [sys.executable, "-c", PRINT_KEYS],
        cwd=tempfile.mkdtemp(dir=checkout),
        env=os.environ | {"PYTHONPATH": search_path},
    )
    return json.loads(output)


@pytest.fixture(scope="module")
def original_keys(checkout):
    return compute_keys(checkout)


@pytest.fixture(scope="module")
def refactored_keys(checkout, original_keys):
    pattern = re.compile(rf"\b({'|'.join(RENAMED_DEFINITIONS)})\b")
    renamed = set()
    for package in ("engine", "evaluation", "studies"):
        for path in (checkout / "apm" / package).rglob("*.py"):
            source = path.read_text(encoding="utf-8")
            renamed.update(pattern.findall(source))
            path.write_text(pattern.sub(r"\1_renamed", source), encoding="utf-8")
    assert renamed == set(RENAMED_DEFINITIONS)
    return compute_keys(checkout)


@pytest.fixture(scope="module")
def edited_estimator_keys(checkout, refactored_keys):
    with (checkout / "apm" / "estimators" / "forest.py").open("a") as file:
        file.write("EDITED = 1\n")
    return compute_keys(checkout)


@pytest.mark.parametrize("name", ["external", "internal", "metrics"])
def test_refactoring_keeps_keys(original_keys, refactored_keys, name):
    assert refactored_keys[name] == original_keys[name]


def test_estimator_edit_changes_its_key(original_keys, edited_estimator_keys):
    assert edited_estimator_keys["internal"] != original_keys["internal"]


@pytest.mark.parametrize("name", ["external", "metrics"])
def test_estimator_edit_keeps_other_keys(original_keys, edited_estimator_keys, name):
    assert edited_estimator_keys[name] == original_keys[name]
