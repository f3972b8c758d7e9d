"""A change refits exactly the runs that depend on it."""

import shutil

import pytest
from custom_study import override_study

pytestmark = pytest.mark.slow

ALL_PAIRS = {("mine", "tree"), ("iris", "tree")}
HIDDEN_IMPORT = "import sys; sys.path.append('extra'); import hidden_helper"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"eta": 0.2, "mirror": "elsewhere", **override_study(datasets=["iris", "mine"])}, set()),
        ({"seed": 1}, ALL_PAIRS),
        ({"methods": {"tree": {"params": {"depth": 4}}}}, ALL_PAIRS),
        ({"datasets": {"mine": {"ignore": ["c"]}}}, {("mine", "tree")}),
        ({"datasets": {"mine": {"credit": "Us"}}}, set()),
    ],
    ids=["unrelated", "seed", "parameter", "ignored column", "credit"],
)
def test_setting_refits_dependent_runs(project_copy, overrides, expected):
    assert project_copy.list_pending_pairs(**overrides) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [("# a comment\n", set()), ("EDITED = 1\n", ALL_PAIRS)]
)
def test_code_edit_refits_method(project_copy, line, expected):
    with (project_copy / "lab.py").open("a") as file:
        file.write(line)
    assert project_copy.list_pending_pairs() == expected


def test_only_file_content_matters(project_copy):
    moved_path = shutil.copy(project_copy.user_file, project_copy / "moved.csv")
    datasets = {"mine": {"file": str(moved_path)}}
    assert project_copy.list_pending_pairs(datasets=datasets) == set()
    moved_path.write_text(moved_path.read_text() + "0,1,0,up\n")
    assert project_copy.list_pending_pairs(datasets=datasets) == {("mine", "tree")}


@pytest.mark.parametrize("imports_in_fit", [False, True])
def test_hidden_import_is_tracked(project_copy, imports_in_fit):
    class_body = HIDDEN_IMPORT
    if imports_in_fit:
        class_body = f"def fit(self, X, y):\n        {HIDDEN_IMPORT}\n        super().fit(X, y)"
    source = f"from lab import Tree\nclass DynamicTree(Tree):\n    {class_body}\n"
    (project_copy / "dynamic.py").write_text(source)
    helper_path = project_copy / "extra/hidden_helper.py"
    helper_path.parent.mkdir()
    helper_path.write_text("DEPTH = 1\n")
    methods = {"tree": {"estimator": "dynamic.DynamicTree"}}

    assert set(project_copy.run_study(methods=methods).scores["status"]) == {"ok"}
    if not imports_in_fit:  # An import in `fit` is found only after the runs have their keys.
        assert project_copy.list_pending_pairs(methods=methods) == set()
    helper_path.write_text("DEPTH = 22\n")
    assert project_copy.list_pending_pairs(methods=methods) == ALL_PAIRS
