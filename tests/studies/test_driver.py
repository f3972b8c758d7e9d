"""A user's study, run in this process: what it fits, stores and writes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from custom_study import CONFIDENCE_METRIC, copy_project, override_study
from projects import Project
from sklearn.metrics import log_loss

from apm.errors import UserError

EXTENSION_FILES = ("figures/sensitivity_deep.pdf", "tables/compute_confidence.tex")


@pytest.fixture(scope="module")
def extended_project(completed_project, tmp_path_factory):
    """The completed study, run again with more repeats, methods, data sets and metrics."""
    project = copy_project(completed_project, tmp_path_factory.mktemp("extended"))
    failing_metric = {"function": "lab.raise_key_error", "direction": "lower"}
    overrides = override_study(
        splits={"repeats": 2},
        methods=["tree", "deep"],
        datasets=["iris", "wine"],
        metrics=["error", CONFIDENCE_METRIC, failing_metric],
    )
    methods = {"deep": {"estimator": "lab.Tree", "grid": {"depth": [5, 6]}}}
    project.run_study(methods=methods, **overrides)
    return project


def select_original_runs(results):
    return results.scores.query("dataset == 'iris' and method == 'tree' and repetition < 3")


def test_extension_fits_only_new_runs(extended_project):
    expected = ["Tree 3"] * 9 + ["Tree 5"] * 12 + ["Tree 6"] * 12
    assert sorted((extended_project / "fits").read_text().splitlines()) == expected


def test_extension_keeps_old_scores(extended_project, completed_project):
    scores = select_original_runs(extended_project.read_results("custom"))
    expected = select_original_runs(completed_project.read_results("custom"))
    assert list(scores["error"]) == list(expected["error"])


def test_new_metric_scores_stored_predictions(extended_project):
    results = extended_project.read_results("custom")
    predictions = results.predictions("iris", "tree").query("repetition == 0")
    expected = predictions.filter(like="p_").max(axis=1).mean()
    assert select_original_runs(results)["compute_confidence"].iloc[0] == pytest.approx(expected)


def test_failing_metric_fails_no_run(extended_project):
    results = extended_project.read_results("custom")
    assert set(results.scores["status"]) == {"ok"}
    assert set(results.failures["cause"]) == {"raise_key_error: KeyError: 'absent'"}


@pytest.mark.parametrize("file_name", EXTENSION_FILES)
def test_extension_adds_files(extended_project, file_name):
    assert (extended_project / "results/custom" / file_name).exists()


def test_protocol_states_repeats(extended_project):
    protocol = (extended_project / "results/custom/protocol.md").read_text("utf-8")
    assert "repeated 2 times" in protocol


def test_reverting_removes_obsolete_files(extended_project, tmp_path):
    project = copy_project(extended_project, tmp_path)
    project.pop_fit_log()
    project.run_study()
    assert project.pop_fit_log() == []
    for file_name in EXTENSION_FILES:
        assert not (project / "results/custom" / file_name).exists()


def test_log_loss_clip(project_copy):
    results = project_copy.run_study(**override_study(log_loss_clip=np.finfo(float).eps.item()))
    assert project_copy.pop_fit_log() == []
    predictions = results.predictions("iris", "tree")
    for run in results.scores.query("dataset == 'iris'").itertuples():
        fold = predictions[predictions["repetition"] == run.repetition]
        assert run.log_loss == pytest.approx(log_loss(fold["label"], fold.filter(like="p_")))
    default_scores = project_copy.run_study().scores
    assert (results.scores["log_loss"] != default_scores["log_loss"]).any()


@pytest.mark.parametrize(
    ("suffix", "corrupt"),
    [
        ("arrays", lambda content: content[:-1] + b"x"),
        ("arrays", lambda content: b""),
        ("runs", lambda content: content[: len(content) // 2]),
    ],
    ids=["altered", "emptied", "index truncated"],
)
def test_rerun_repairs_store(project_copy, suffix, corrupt):
    expected = project_copy.read_results("custom").predictions("iris", "tree")
    (path,) = project_copy.directory.glob(f"resources/runs/*/*.{suffix}")
    with project_copy.open_driver() as driver:
        assert driver.build.is_complete()
    path.write_bytes(corrupt(path.read_bytes()))
    with project_copy.open_driver() as driver:
        assert not driver.build.path.exists()
    pd.testing.assert_frame_equal(project_copy.run_study().predictions("iris", "tree"), expected)
    assert project_copy.pop_fit_log()


@pytest.mark.slow
def test_job_count_preserves_scores(project_copy, completed_project):
    shutil.rmtree(project_copy / "resources")
    with project_copy.open_driver(runs_per_job=2) as driver:
        jobs = driver.plan(core_count=1, max_job_count=5)
        for job_index in range(len(jobs)):
            driver.execute(job_index, thread_count=1)
        driver.report(Path("results/custom"))
    assert len(list(project_copy.directory.glob("resources/runs/*/*.runs"))) == 3
    project_copy.assert_same_scores(completed_project, "custom")


@pytest.mark.slow
class TestPredictionLimit:
    LIMIT_MB = 0.009  # enough for iris, but not also for the larger data set `mine`

    @pytest.fixture(scope="class")
    @classmethod
    def limited_project(cls, tmp_path_factory):
        project = Project(tmp_path_factory.mktemp("limited"))
        project.run_study(seed=1, **override_study(predictions_mb=cls.LIMIT_MB))
        return project

    def test_largest_dataset_loses_predictions(self, limited_project):
        results = limited_project.read_results("custom")
        assert len(results.predictions("iris", "tree")) == 150
        with pytest.raises(UserError, match="predictions_mb"):
            results.predictions("mine", "tree")

    @pytest.mark.parametrize(
        ("section", "expected"),
        [
            ({"metrics": ["average_precision"]}, set()),
            ({"metrics": [CONFIDENCE_METRIC]}, {("mine", "tree")}),
            ({"predictions_mb": 1}, {("mine", "tree")}),
        ],
        ids=["built-in metric", "user metric", "higher limit"],
    )
    def test_missing_predictions_require_refit(self, limited_project, section, expected):
        overrides = override_study(**{"predictions_mb": self.LIMIT_MB, **section})
        assert limited_project.list_pending_pairs(seed=1, **overrides) == expected


@pytest.fixture(scope="module")
def generator_results(module_project):
    generator = {
        "generator": "lab.make_blobs",
        "params": {"classes": 4},
        "train_rows": 60,
        "test_rows": 30,
    }
    params = {"transform": {"function": "numpy.zeros_like"}}
    return module_project.run_study(
        methods={"flat": {"estimator": "lab.Tree", "params": params}},
        **override_study(datasets=[generator], methods=["linear", "flat"], metrics=["l2_error"]),
    )


@pytest.mark.slow
def test_multiclass_generator_l2_error(generator_results):
    predictions = generator_results.predictions("make_blobs", "linear").query("repetition == 9")
    probabilities = predictions.filter(like="p_").to_numpy()
    differences = probabilities - predictions.filter(like="true_").to_numpy()
    assert differences.shape == (30, 4)
    l2_errors = generator_results.scores.set_index(["method", "repetition"])["l2_error"]
    assert l2_errors["linear", 9] == pytest.approx(np.square(differences).sum(axis=1).mean() / 2)


@pytest.mark.slow
def test_function_parameter_reaches_method(generator_results):
    l2_errors = generator_results.scores.groupby("method")["l2_error"].mean()
    assert l2_errors["linear"] < l2_errors["flat"] / 3
