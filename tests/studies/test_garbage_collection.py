"""Studies share the run store, and pruning deletes only what none of them uses."""

import shutil

import pandas as pd
import pytest
from custom_study import copy_project

from apm.studies.garbage_collection import prune_workspace
from apm.utils.workspace import Workspace

pytestmark = pytest.mark.slow

OTHER_STUDY = {
    "methods": {"renamed": {"estimator": "lab.Tree"}},
    "studies": {
        "other": {"datasets": ["iris", "wine"], "methods": ["renamed"], "splits": {"folds": 3}}
    },
}


@pytest.fixture(scope="module")
def two_study_project(completed_project, tmp_path_factory):
    project = copy_project(completed_project, tmp_path_factory.mktemp("two_studies"))
    project.run_study("other", **OTHER_STUDY)
    return project


@pytest.fixture
def project(two_study_project, tmp_path):
    """A copy in which the results of the study `other` have been deleted."""
    project = copy_project(two_study_project, tmp_path)
    shutil.rmtree(project / "results/other")
    return project


def prune_project(project, dry_run):
    with Workspace(project.directory) as workspace:
        return prune_workspace(workspace, dry_run)


def test_studies_share_runs(two_study_project):
    assert len(two_study_project.pop_fit_log()) == 3


def test_dry_run_deletes_nothing(project):
    assert prune_project(project, dry_run=True) == "Would drop 3 runs and 1 table, and keep 6 runs."
    assert project.list_pending_pairs("other", **OTHER_STUDY) == set()


def test_prune_drops_unused_runs(project):
    assert prune_project(project, dry_run=False) == "Dropped 3 runs and 1 table, and kept 6 runs."
    assert project.list_pending_pairs("other", **OTHER_STUDY) == {("wine", "renamed")}


def test_prune_keeps_used_predictions(project):
    expected = project.read_results("custom").predictions("iris", "tree")
    prune_project(project, dry_run=False)
    predictions = project.read_results("custom").predictions("iris", "tree")
    pd.testing.assert_frame_equal(predictions, expected)
