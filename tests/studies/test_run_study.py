import gc
import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import apm
from apm.errors import UserError

THREE_FOLDS = {"kind": "k-fold", "folds": 3}
NOTEBOOK_CELL = """
import numpy as np

class Constant:
    fit_count = 0

    def fit(self, X, y):
        type(self).fit_count += 1
        with open("fits.txt", "a") as file:
            print(self.fit_count, file=file)

    def predict_proba(self, X):
        return np.tile([0.25, 0.75], (len(X), 1))
"""


def make_data(row_count=90):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(size=row_count),
            "plan": rng.choice(["basic", "plus", "pro"], row_count),
        },
        index=rng.permutation(row_count),
    )
    has_left = X["age"] + (X["plan"] == "pro") + rng.normal(size=row_count) > 0
    return X, has_left.map({True: "yes", False: "no"})


def run_quickly(datasets, methods, **settings):
    settings = {"splits": THREE_FOLDS, "n_jobs": 1, "report": False} | settings
    return apm.run_study(datasets, methods, **settings)


def define_in_notebook(source, name):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace[name]


def get_scores(results, method, dataset="churn"):
    scores = results.scores
    is_selected = (scores["method"] == method) & (scores["dataset"] == dataset)
    assert set(scores.loc[is_selected, "status"]) == {"ok"}
    return scores.loc[is_selected, "log_loss"].tolist()


def capture_process_state():
    return {
        "directory": Path.cwd(),
        "environment": dict(os.environ),
        "path": list(sys.path),
        "handlers": list(logging.root.handlers),
        "numpy": np.random.get_state()[1].tolist(),  # noqa: NPY002
        "children": psutil.Process().children(),
    }


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("results") / "mine"


@pytest.fixture(scope="module")
def results(output_directory):
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    return apm.run_study(
        datasets={"churn": make_data()},
        methods={
            "instance": DecisionTreeClassifier(max_depth=2),
            "entry": {
                "estimator": "sklearn.tree.DecisionTreeClassifier",
                "params": {"max_depth": 2},
            },
            "grid": {"estimator": DecisionTreeClassifier(), "grid": {"max_depth": np.arange(1, 3)}},
            "class": GaussianNB,
            "pipeline": make_pipeline(encoder, LogisticRegression()),
            "alias": "linear",
        },
        splits=THREE_FOLDS,
        metrics=[
            "log_loss",
            {"function": lambda y, p: p[:, 1].mean(), "direction": "lower", "name": "mean_p"},
        ],
        output_directory=output_directory,
        n_jobs=2,
    )


def test_all_method_forms_run(results):
    assert results.failures.empty
    assert results.scores["method"].value_counts(sort=False).to_dict() == dict.fromkeys(
        [
            "instance",
            "entry",
            "grid[max_depth=1]",
            "grid[max_depth=2]",
            "class",
            "pipeline",
            "alias",
        ],
        3,
    )


@pytest.mark.parametrize("method", ["entry", "grid[max_depth=2]"])
def test_instance_equals_config_entry(results, method):
    assert get_scores(results, method) == get_scores(results, "instance")


def test_predictions_match_direct_fit(results):
    X, y = make_data()
    fold = results.predictions("churn", "pipeline").query("repetition == 0")
    is_test = np.isin(np.arange(len(X)), fold["row"])
    encoded = pd.get_dummies(X)
    model = LogisticRegression().fit(encoded[~is_test], y[~is_test])
    assert fold["label"].tolist() == y[is_test].tolist()
    expected = model.predict_proba(encoded[is_test])
    np.testing.assert_allclose(fold[["p_no", "p_yes"]], expected, atol=1e-4)
    assert get_scores(results, "pipeline")[0] == pytest.approx(log_loss(y[is_test], expected), 1e-3)


def test_inline_metric(results):
    expected = results.predictions("churn", "class").groupby("repetition")["p_yes"].mean()
    np.testing.assert_allclose(results.scores.query("method == 'class'")["mean_p"], expected)


@pytest.mark.usefixtures("results")
def test_report_describes_instance(output_directory):
    page = (output_directory / "report.html").read_text("utf-8")
    assert "DecisionTreeClassifier(max_depth=2)" in page


def test_read_study_opens_results(results, output_directory):
    pd.testing.assert_frame_equal(apm.read_study(output_directory).scores, results.scores)


@pytest.mark.usefixtures("results")
def test_no_table_copy_remains(output_directory):
    assert not list(output_directory.rglob("*.parquet"))


def test_frame_equals_file(results):
    X, y = make_data()
    X.assign(left=y).to_csv("other name.csv", index=False)
    from_file = run_quickly({"churn": Path("other name.csv")}, [GaussianNB()], target="left")
    assert get_scores(from_file, "GaussianNB") == pytest.approx(get_scores(results, "class"))


def test_groups_stay_together():
    X, y = make_data()
    frame = X.assign(left=y, customer=np.arange(len(X)) // 3)
    entry = {"data": frame, "target": "left", "group": "customer"}
    predictions = run_quickly({"churn": entry}, [GaussianNB()]).predictions("churn", "GaussianNB")
    assert predictions.groupby(predictions["row"] // 3)["repetition"].nunique().max() == 1


def test_many_integer_classes():
    X = np.random.default_rng(0).normal(size=(150, 2))
    scores = run_quickly(
        {"churn": (X, np.arange(150) % 25)}, [GaussianNB()], task="classification"
    ).scores
    assert scores["status"].tolist() == ["ok"] * 3


def test_only_edited_class_is_refitted():
    def run_cell(source):
        Path("fits.txt").write_text("")
        model = define_in_notebook(source, "Constant")()
        results = run_quickly({"churn": make_data()}, {"mine": model}, output_directory="out")
        return Path("fits.txt").read_text().split(), results.predictions("churn", "mine")["p_yes"]

    fit_counts, _ = run_cell(NOTEBOOK_CELL)
    assert fit_counts == ["1"] * 3  # No run sees the class attribute that another has changed.
    fit_counts, probabilities = run_cell("# Run again\n" + NOTEBOOK_CELL)
    assert (fit_counts, set(probabilities)) == ([], {0.75})
    fit_counts, probabilities = run_cell(NOTEBOOK_CELL.replace("0.25, 0.75", "0.5, 0.5"))
    assert (len(fit_counts), set(probabilities)) == (3, {0.5})


@pytest.mark.usefixtures("results")  # Importing a library can change the environment.
def test_process_state_is_unchanged():
    def draw_rows(row_count, rng):
        return rng.normal(size=(row_count, 2)), np.arange(row_count) % 2

    state = capture_process_state()
    datasets = {"churn": make_data(), "drawn": {"generator": draw_rows}}
    results = run_quickly(datasets, [GaussianNB()], output_directory="out", report=True)
    assert results.failures.empty
    assert capture_process_state() == state


def test_temporary_directory_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    results = run_quickly(["iris"], [GaussianNB()])
    assert len(results.predictions("iris", "GaussianNB")) == 150
    assert list(tmp_path.glob("apm-*"))
    del results
    gc.collect()
    assert not list(tmp_path.glob("apm-*"))


def test_identifier_column_is_reported(capfd):
    X, y = make_data()
    run_quickly({"churn": (X.assign(customer_id=np.arange(len(X))), y)}, [GaussianNB()])
    assert "'customer_id' (identifier) is not a feature" in capfd.readouterr().err


def test_no_successful_run_raises():
    with pytest.raises(UserError, match="'max_depth' parameter"):
        run_quickly(["iris"], [DecisionTreeClassifier(max_depth=-1)], output_directory="out")
    assert not Path("out/scores.csv").exists()


def test_user_files_are_not_overwritten():
    Path("scores.csv").write_text("mine")
    with pytest.raises(UserError, match=r"would overwrite scores\.csv"):
        run_quickly(["iris"], ["forest"], output_directory=".")
    assert list(Path().iterdir()) == [Path("scores.csv")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": {}}, "no argument 'split'. Did you mean 'splits'"),
        ({"splits": {"folds": 1}}, "splits.folds: should be greater than or equal to 2; got 1"),
        ({"methods": ["forrest"]}, "Did you mean 'forest'"),
        ({"methods": {"RF": GaussianNB()}}, "'RF' is taken"),
        ({"methods": [GaussianNB(), GaussianNB()]}, "'GaussianNB' is listed twice"),
        ({"methods": GaussianNB()}, "`methods` must be a dict or a list"),
        ({"datasets": [make_data()]}, "Name a data set"),
        ({"datasets": {"a": make_data()[0]}}, "'a' is a DataFrame without a `target`"),
        ({"datasets": {"a": (np.eye(4), [0, 1])}}, r"must have shape \(4,\); got \(2,\)"),
        ({"datasets": {"a": (sparse.eye(2), [0, 1])}}, "DataFrame or a dense 2D array"),
        ({"datasets": {"a": (pd.DataFrame({"b": [1, "c"]}), [0, 1])}}, "one type in each column"),
        ({"datasets": {"a": (np.eye(50), np.arange(50.0))}}, "ambiguous"),
    ],
)
def test_invalid_argument(arguments, message):
    with pytest.raises(UserError, match=message):
        run_quickly(**{"datasets": ["iris"], "methods": ["forest"]} | arguments)
