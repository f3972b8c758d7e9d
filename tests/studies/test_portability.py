"""Results directories that are copied to another machine, and merged there."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from projects import Project

import apm
from apm.errors import UserError
from apm.studies.merging import merge_results
from apm.utils.workspace import Workspace

METHODS = {
    "bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"},
    "tuned": {"estimator": "lab.Tree", "search": {"space": {"depth": [1, 3]}}},
    "pooled": {"ensemble": {"members": ["bayes", "tuned"]}},
}
STUDY = {
    "datasets": ["fetched", "iris"],
    "methods": list(METHODS),
    "splits": {"folds": 2},
    "validation": {"folds": 2},
    "metrics": ["log_loss"],
}


def make_project(directory):
    project = Project(directory)
    project.config |= {"methods": METHODS, "studies": {"custom": STUDY}}
    return project


@pytest.fixture(scope="module")
def received_directory(tmp_path_factory):
    """A co-author's results directory, without the working directory that it came from."""
    project = make_project(tmp_path_factory.mktemp("coauthor"))
    project.score_study()
    directory = tmp_path_factory.mktemp("received") / "custom"
    (project / "results/custom").move(directory)
    shutil.rmtree(project.directory)
    return directory


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path)


def merge(directory, project):
    with Workspace(project.directory) as workspace:
        return list(merge_results(directory, workspace))


def read_method_codes(directory):
    return json.loads((directory / "run.json").read_text("utf-8"))["methods"]


@pytest.mark.parametrize("method", METHODS)
def test_copy_has_predictions(received_directory, method):
    predictions = apm.read_study(received_directory).predictions("iris", method)
    assert sorted(predictions["row"]) == list(range(150))


def test_merged_runs_are_not_refitted(received_directory, project):
    command = [sys.executable, "-m", "apm", "merge", received_directory]
    output = subprocess.check_output(command, cwd=project.directory, text=True)
    assert output.startswith("Added 28 runs from")
    expected = apm.read_study(received_directory).scores
    pd.testing.assert_frame_equal(project.score_study().scores, expected)
    assert project.pop_fit_log() == []


def test_merged_learning_curves_are_not_refitted(project, tmp_path_factory):
    overrides = {"studies": {"custom": {"datasets": ["iris"], "train_fractions": [0.5]}}}
    coauthor = make_project(tmp_path_factory.mktemp("curves"))
    coauthor.score_study(**overrides)
    merge(coauthor / "results/custom", project)
    assert project.list_pending_pairs(**overrides) == set()


def test_second_merge_adds_nothing(received_directory, project):
    merge(received_directory, project)
    (line,) = merge(received_directory, project)
    assert line.startswith("Added 0 runs")
    assert line.endswith("28 were here already.")


def test_runs_count_without_their_module(received_directory, project, capsys):
    (project / "lab.py").unlink()
    merge(received_directory, project)
    results = project.run_study(methods={"pooled": {"ensemble": {"combiner": "greedy"}}})
    assert results.failures.empty
    expected = apm.read_study(received_directory).scores.query("method == 'tuned'")
    pd.testing.assert_frame_equal(results.scores.query("method == 'tuned'"), expected)
    assert "tuned cannot be imported here" in capsys.readouterr().err
    assert "were not checked" in (project / "results/custom/report.html").read_text("utf-8")
    expected_code = read_method_codes(received_directory)["tuned"]["code"]
    codes = read_method_codes(project / "results/custom")
    assert codes["tuned"] == {"code": expected_code, "checked": False}
    assert codes["bayes"]["checked"]


def test_broken_edit_revives_no_runs(received_directory, project):
    merge(received_directory, project)
    with (project / "lab.py").open("a") as file:
        file.write("import absent_package\n")
    scores = project.score_study().scores.query("method == 'tuned'")
    assert scores["cause"].str.contains("absent_package").tolist() == [True] * 4


def test_shared_module_may_lack_its_package(project, tmp_path_factory, monkeypatch):
    package_directory = tmp_path_factory.mktemp("package")
    (package_directory / "accelerated.py").touch()
    monkeypatch.syspath_prepend(package_directory)
    with (project / "lab.py").open("a") as file:
        file.write("import accelerated\n")
    overrides = {"studies": {"custom": {"datasets": ["iris"], "methods": ["tuned"]}}}
    expected = project.score_study(**overrides).scores
    shutil.rmtree(package_directory)
    pd.testing.assert_frame_equal(project.score_study(**overrides).scores, expected)
    assert not read_method_codes(project / "results/custom")["tuned"]["checked"]


def test_optional_method_returns_after_merge(received_directory, project):
    overrides = {"methods": {"tuned": {"requires": "absent_package"}}}
    assert set(project.run_study(**overrides).scores["method"]) == {"bayes", "pooled"}
    merge(received_directory, project)
    with project.open_driver(**overrides) as driver:
        assert not driver.build.is_complete()
    assert set(project.score_study(**overrides).scores["method"]) == set(METHODS)


def test_edited_code_is_refitted(received_directory, project):
    merge(received_directory, project)
    with (project / "lab.py").open("a") as file:
        file.write("EDITED = 1\n")
    assert {dataset for dataset, _ in project.list_pending_pairs()} == {"fetched", "iris"}
    project.score_study()
    received, local = map(read_method_codes, [received_directory, project / "results/custom"])
    assert local["tuned"]["modules"]["lab"] != received["tuned"]["modules"]["lab"]
    assert local["tuned"]["code"] != received["tuned"]["code"]
    assert local["bayes"] == received["bayes"]


def test_other_versions_are_named(received_directory, project):
    directory = received_directory.copy(project / "received")
    provenance = json.loads((directory / "run.json").read_text("utf-8"))
    for method in provenance["methods"].values():
        method["packages"]["numpy"] = "0.1"
    (directory / "run.json").write_text(json.dumps(provenance))
    assert "other versions: numpy 0.1, and here" in merge(directory, project)[1]


def test_limit_keeps_results_before_members(received_directory, project):
    merge(received_directory, project)
    results = project.score_study(studies={"custom": {"predictions_mb": 0.05}})
    assert (project / "results/custom/.runs/v1/results.arrays").stat().st_size <= 50_000
    assert [len(results.predictions("fetched", method)) for method in METHODS] == [200] * 3
    with pytest.raises(UserError, match="were not kept"):
        results.predictions("fetched", "bayes", validation=True)


def test_merge_into_python_study(tmp_path):
    arguments = {"datasets": ["iris"], "methods": ["forest"], "splits": {"folds": 2}}
    arguments |= {"n_jobs": 1, "report": False}
    received = apm.run_study(**arguments, output_directory=tmp_path / "received")
    shutil.rmtree(tmp_path / "received/.apm")
    command = [sys.executable, "-m", "apm", "merge", "received", "--into", "local"]
    subprocess.run(command, cwd=tmp_path, check=True)
    local = apm.run_study(**arguments, output_directory=tmp_path / "local")
    pd.testing.assert_frame_equal(local.scores, received.scores)


def test_other_directory_is_rejected(project):
    with pytest.raises(UserError, match="not a study's results directory"):
        merge(project / "mirror", project)


def test_damaged_index_is_named(received_directory, project):
    directory = received_directory.copy(project / "received")
    (directory / ".index.json").write_text('{"format": 1')
    with pytest.raises(UserError, match=r"index\.json is damaged"):
        merge(directory, project)


def test_received_index_deletes_nothing_outside(received_directory, project):
    (project / "results").mkdir()
    index_path = received_directory.copy(project / "results/custom") / ".index.json"
    index = json.loads(index_path.read_text("utf-8"))
    index["files"].append("../../lab.py")
    index_path.write_text(json.dumps(index))
    project.score_study(studies={"custom": {"methods": ["bayes"]}})
    assert (project / "lab.py").exists()
    assert not (project / "results/custom/trials.csv").exists()
