"""Which edits change the digest of a method's code."""

import shutil
import sys

import pytest
import yaml

from apm.engine.code_fingerprint import CodeIndex
from apm.utils.paths import PACKAGE_DIRECTORY

# An import statement of lab/model.py, and a module that it makes `lab.model` depend on.
IMPORTS = [
    ("import helper_module", "helper_module.py"),
    ("from . import helper", "lab/helper.py"),
    ("from .nested.helper import *", "lab/nested/helper.py"),
    ("def f():\n    import lab.nested.helper as h", "lab/nested/helper.py"),
    ("", "lab/__init__.py"),
]


def write_module(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)


def compute_digest(directory, import_path="lab.model.Model"):
    return CodeIndex(directory).compute_fingerprint([import_path]).digest


@pytest.fixture(params=[".", "src", "editable"])
def source_root(request, tmp_path, monkeypatch):
    (tmp_path / request.param).mkdir(exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "editable")])
    return tmp_path / request.param


@pytest.fixture(params=IMPORTS, ids=lambda pair: pair[0] or "package")
def imported_path(request, source_root):
    statement, relative_path = request.param
    write_module(source_root / "lab" / "model.py", statement)
    write_module(source_root / relative_path, "depth = 3")
    return source_root / relative_path


def test_imported_code_changes_digest(tmp_path, imported_path):
    digest = compute_digest(tmp_path)
    imported_path.write_text("depth = 4")
    assert compute_digest(tmp_path) != digest


def test_comments_and_formatting_ignored(tmp_path, imported_path):
    digest = compute_digest(tmp_path)
    imported_path.write_text('"""A docstring."""\n\ndepth = (3)  # a comment\n')
    assert compute_digest(tmp_path) == digest


def test_unrelated_module_ignored(tmp_path, imported_path):
    digest = compute_digest(tmp_path)
    write_module(tmp_path / "unrelated.py", "x = 1")
    assert compute_digest(tmp_path) == digest


def test_installed_package_version(tmp_path):
    write_module(tmp_path / "lab.py", "import yaml")
    fingerprint = CodeIndex(tmp_path).compute_fingerprint(["lab"])
    assert fingerprint.package_versions["yaml"] == yaml.__version__


@pytest.mark.parametrize(
    ("edited_file", "expected"),
    [
        ("estimators/market/inspection.py", {"apm.MarketClassifier", "whole.M", "dotted.M"}),
        ("estimators/voting/tally.py", {"apm.WeightedVoteClassifier", "whole.M", "dotted.M"}),
        ("report/plotting.py", set()),
    ],
)
def test_apm_edit_changes_importers(edited_file, expected, tmp_path):
    package_copy = tmp_path / "copy"
    shutil.copytree(PACKAGE_DIRECTORY, package_copy, ignore=shutil.ignore_patterns("__pycache__"))
    write_module(tmp_path / "whole.py", "import apm")
    write_module(tmp_path / "dotted.py", "import apm.errors")
    import_paths = ["apm.MarketClassifier", "apm.WeightedVoteClassifier", "whole.M", "dotted.M"]

    def compute_digests():
        index = CodeIndex(tmp_path)
        index._package_paths["apm"] = [package_copy]
        return {path: index.compute_fingerprint([path]).digest for path in import_paths}

    original_digests = compute_digests()
    edited_path = package_copy / edited_file
    edited_path.write_text(edited_path.read_text() + "EDITED = 1\n")
    digests = compute_digests()
    assert {path for path in import_paths if digests[path] != original_digests[path]} == expected
