import pytest
from custom_study import copy_project
from projects import Project


@pytest.fixture(scope="session")
def completed_project(tmp_path_factory):
    """A project in which the study `custom` has run. Tests must not change it."""
    project = Project(tmp_path_factory.mktemp("completed"))
    project.run_study()
    assert len(project.pop_fit_log()) == 6
    return project


@pytest.fixture
def project_copy(completed_project, tmp_path):
    return copy_project(completed_project, tmp_path)
