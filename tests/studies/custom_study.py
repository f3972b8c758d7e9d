"""Helpers for the tests that change the study `custom` and run it again."""

import copy
import shutil

CONFIDENCE_METRIC = {"function": "lab.compute_confidence", "direction": "higher"}


def override_study(**section):
    return {"studies": {"custom": section}}


def copy_project(project, directory):
    """Copy a project's files. The copy's config still refers to the original's `user_file`."""
    shutil.copytree(project.directory, directory, dirs_exist_ok=True)
    project_copy = copy.copy(project)
    project_copy.directory = directory
    return project_copy
