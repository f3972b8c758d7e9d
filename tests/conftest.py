import shutil

import pytest
from projects import Project

from apm.utils.paths import WORKFLOW_ROOT


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def reference_project(tmp_path_factory):
    """A project in which the study `gated` has run on one core, without any fault."""
    project = Project(tmp_path_factory.mktemp("reference"))
    project.run_study("gated")
    return project


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the code, which tests may edit."""
    directory = tmp_path_factory.mktemp("checkout")
    shutil.copy(WORKFLOW_ROOT / "Snakefile", directory)
    for name in ("apm", "config", "envs", "profiles", "workflow"):
        shutil.copytree(WORKFLOW_ROOT / name, directory / name)
    return directory
