"""Reading a finished study with `apm.read_study`."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score

import apm
from apm.errors import UserError

FORMAT_1_DIRECTORY = Path(__file__).with_name("study_format_1") / "results" / "mine"


@pytest.fixture
def results(completed_project):
    return completed_project.read_results("custom")


def test_predictions_identify_rows(results):
    predictions = results.predictions("iris", "tree")
    iris = load_iris()
    assert sorted(predictions["row"]) == list(range(150))
    assert list(predictions["label"]) == list(iris.target_names[iris.target[predictions["row"]]])


def test_predictions_reproduce_scores(results):
    predictions = results.predictions("iris", "tree")
    for run in results.scores.query("dataset == 'iris'").itertuples():
        fold = predictions[predictions["repetition"] == run.repetition]
        expected = roc_auc_score(fold["label"], fold.filter(like="p_"), multi_class="ovr")
        assert run.status == "ok"
        assert run.roc_auc == pytest.approx(expected)


def test_unknown_method_gets_suggestion(results):
    with pytest.raises(UserError, match="Did you mean 'tree'"):
        results.predictions("iris", "trees")


def test_missing_study_is_rejected(tmp_path):
    with pytest.raises(UserError, match="no finished study"):
        apm.read_study(tmp_path / "results/other")


def test_release_0_2_results_load():
    results = apm.read_study(FORMAT_1_DIRECTORY)
    assert len(results.scores) == 8
    assert results.failures.empty
    for run in results.scores.itertuples():
        predictions = results.predictions(run.dataset, run.method)
        fold = predictions[predictions["repetition"] == run.repetition]
        probabilities = fold.filter(regex="^p_").to_numpy()
        true_probabilities = fold.filter(regex="^true_").to_numpy()
        one_hot_labels = pd.get_dummies(fold["label"]).to_numpy()
        brier = ((probabilities - one_hot_labels) ** 2).sum(axis=1).mean()
        l2_error = ((probabilities - true_probabilities) ** 2).sum(axis=1).mean() / 2
        assert brier == pytest.approx(run.brier)
        assert l2_error == pytest.approx(run.l2_error)
