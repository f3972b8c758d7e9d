"""A failed method or an unreadable data set affects only its own runs."""

import io
from contextlib import redirect_stderr
from pathlib import Path

import pandas as pd
import pytest
from custom_study import copy_project, override_study

FAULT_STATUSES = {
    "raises": "error",
    "crashes": "crashed",
    "is-killed": "crashed",
    "hangs": "timeout",
}
METHODS = {
    **{name: {"estimator": "lab.Faulty", "params": {"fault": name}} for name in FAULT_STATUSES},
    "misspelt": {"estimator": "lab.Tree", "params": {"deep": 1}},
    "invalid": {"estimator": "sklearn.svm.SVC", "params": {"kernel": "round"}},
}
SECTION = {
    "datasets": ["mine", "iris", "absent.csv"],
    "target": "y",
    "methods": ["tree", *METHODS],
    "splits": {"folds": 2},
    "time_limit": 1,
}


@pytest.fixture(scope="module")
def stderr_text(module_project):
    with redirect_stderr(io.StringIO()) as stream:
        module_project.run_study(methods=METHODS, **override_study(**SECTION))
    module_project.pop_fit_log()
    return stream.getvalue()


@pytest.fixture(scope="module")
def failed_project(module_project, stderr_text):
    return module_project


@pytest.fixture(scope="module")
def statuses(failed_project):
    return failed_project.read_scores("custom").groupby(["dataset", "method"])["status"].agg(set)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["misspelt", "'round'", "absent is left out"])
def test_failure_is_printed_once(stderr_text, text):
    assert stderr_text.count(text) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("method", "expected"), FAULT_STATUSES.items())
def test_fault_marks_only_its_runs(statuses, method, expected):
    assert statuses["mine", method] == {expected}
    assert statuses["iris", method] == {"ok"}
    assert statuses["mine", "tree"] == {"ok"}


@pytest.mark.slow
def test_invalid_parameter_is_error(statuses):
    assert statuses["iris", "misspelt"] == {"error"}
    assert statuses["mine", "invalid"] == {"error"}


@pytest.mark.slow
def test_missing_file_is_unreadable(statuses):
    assert statuses["absent", "tree"] == {"unreadable"}


@pytest.mark.slow
def test_failed_runs_have_no_scores(failed_project):
    assert failed_project.read_scores("custom").query("status != 'ok'")["brier"].isna().all()


@pytest.mark.slow
def test_tables_substitute_prior_scores(failed_project):
    means = pd.read_csv(failed_project / "results/custom/tables/datasets.csv", index_col=[0, 1])
    values = means.loc[("iris", "invalid"), ["brier", "roc_auc", "failed"]]
    assert list(values) == pytest.approx([2 / 3, 0.5, 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "&lt;b&gt;fit&lt;/b&gt; failed",
        "SIGABRT",
        "lack of memory",
        "time limit of 1 s",
        "scored as guessing",
        "Cannot read absent.csv",
    ],
)
def test_page_explains_failures(failed_project, text):
    assert text in (failed_project / "results/custom/report.html").read_text("utf-8")


@pytest.mark.slow
def test_rerun_retries_all_but_timeouts(failed_project, tmp_path):
    project = copy_project(failed_project, tmp_path)
    (project / "fixed").touch()
    project.run_study(methods=METHODS, **override_study(**SECTION))
    assert set(project.pop_fit_log()) == {"raises", "crashes", "is-killed", "Faulty 3"}


@pytest.mark.slow
def test_higher_limit_retries_timeouts(failed_project, tmp_path):
    project = copy_project(failed_project, tmp_path)
    overrides = override_study(**{**SECTION, "methods": ["hangs"], "time_limit": 2})
    assert project.list_pending_pairs(methods=METHODS, **overrides) == {("mine", "hangs")}


def test_report_omits_cell_text(project_copy, capsys):
    (project_copy / "ragged.csv").write_text("a,y\n1,u\n2,v\n3,u,private note\n4,v\n5,u\n")
    results = project_copy.run_study(**override_study(datasets=["iris", "ragged.csv"], target="y"))
    assert "on line 4" in results.failures["cause"].item()
    assert "private note" in capsys.readouterr().err
    paths = filter(Path.is_file, (project_copy / "results").rglob("*"))
    assert [path for path in paths if b"private note" in path.read_bytes()] == []
