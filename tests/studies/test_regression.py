"""Studies of numeric targets, alone and beside classification."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.metrics import max_error, root_mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import apm
from apm.errors import UserError
from apm.io.result_tables import read_csv

OFFSET = 1e12
ROW_COUNT = 240
COMBINERS = ["log-market", "market", "greedy", "mean"]
DERIVED_METHODS = {
    "tuned": {"base": "linear", "search": {"trials": 2}},
    **{
        f"by-{name}": {"ensemble": {"members": ["tree", "tuned"], "combiner": name}}
        for name in COMBINERS
    },
}
TREE = DecisionTreeRegressor(max_depth=2)


def make_interval_model():
    class Intervals(BayesianRidge):
        def predict_quantiles(self, X, levels):
            return self.predict(X)[:, None] + (levels - 0.5)

    return make_pipeline(StandardScaler(), Intervals())


def make_data(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROW_COUNT, 3))
    return X, 2 * X[:, 0] + X[:, 1] + rng.uniform(-0.5, 0.5, ROW_COUNT)


def run_study(datasets, methods, **settings):
    settings = {"splits": {"folds": 2}, "validation": {"folds": 2}} | settings
    return apm.run_study(datasets, methods, n_jobs=1, **settings)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("both")


@pytest.fixture(scope="module")
def arguments(directory):
    X, y = make_data()
    return {
        "datasets": {"shifted": (X, OFFSET + y), "plain": (X, y), "classes": (X, y > 0)},
        "methods": {
            "linear": "linear",
            "tree": TREE,
            "bayes": GaussianNB(),
            "intervals": make_interval_model(),
            **DERIVED_METHODS,
        },
        "output_directory": directory,
    }


@pytest.fixture(scope="module")
def results(arguments):
    return run_study(**arguments)


def test_methods_run_on_their_tasks(results, directory):
    assert results.failures.empty
    tasks = results.scores.groupby("method")["task"].agg(set)
    assert tasks["linear"] == tasks["by-mean"] == {"classification", "regression"}
    assert tasks["tree"] == {"regression"}
    assert tasks["bayes"] == {"classification"}
    page = (directory / "regression/report.html").read_text("utf-8")
    assert "bayes does not support regression" in page


def test_tasks_have_separate_reports(results, directory):
    for name, datasets, column in (
        (".", {"classes"}, "log_loss"),
        ("regression", {"plain", "shifted"}, "rmse_ratio"),
    ):
        assert set(read_csv(directory / name / "tables/datasets.csv")["dataset"]) == datasets
        assert read_csv(directory / name / "summary.csv").columns[3] == column


def test_large_offset_loses_no_precision(results):
    scores = results.scores.query("task == 'regression' and method != 'tree'")
    assert scores.loc[scores["method"] != "by-mean", "rmse"].max() < 0.6
    predictions = results.predictions("shifted", "intervals")
    np.testing.assert_array_equal(
        predictions["target"], OFFSET + make_data()[1][predictions["row"]]
    )
    np.testing.assert_allclose(predictions["q_0.95"] - predictions["prediction"], 0.45, atol=1e-3)


def test_validation_predictions_reproduce_score(results):
    for trial in results.trials.query("dataset == 'shifted'").itertuples():
        predictions = results.predictions("shifted", "tuned", trial=trial.trial, validation=True)
        rows = predictions[predictions["repetition"] == trial.repetition]
        rmse = root_mean_squared_error(rows["target"], rows["prediction"])
        assert rmse == pytest.approx(trial.validation_score)


def test_only_methods_with_quantiles_have_coverage(results):
    coverage = results.scores.groupby("method")["coverage"].mean().dropna()
    assert set(coverage.index) == {"intervals", "by-log-market", "by-market", "by-greedy"}
    assert coverage.between(0.82, 0.97).all()


@pytest.mark.slow
def test_new_metric_is_scored_from_stored_predictions(results, arguments, tmp_path):
    output_directory = arguments["output_directory"].copy(tmp_path / "copy")
    metric = {"function": max_error, "direction": "lower", "task": "regression"}
    overrides = {"output_directory": output_directory, "metrics": [metric], "report": False}
    scores = run_study(**arguments | overrides).scores
    pd.testing.assert_series_equal(scores["fit_seconds"], results.scores["fit_seconds"])
    rows = results.predictions("shifted", "tree").query("repetition == 0")
    actual = scores.query("dataset == 'shifted' and method == 'tree'")["max_error"].iloc[0]
    assert actual == pytest.approx(max_error(rows["target"], rows["prediction"]))


@pytest.mark.slow
def test_test_rows_change_no_selection_or_weight(tmp_path):
    """The training rows are also sampled, by the quantile ranges of their target."""
    is_test = np.arange(ROW_COUNT) >= 160
    outcomes = []
    for seed in (0, 1):
        frame = pd.DataFrame(np.column_stack(make_data()), columns=list("abcy"))
        frame[is_test] = 100**seed * np.column_stack(make_data(seed))[is_test]
        frame["fold"] = np.where(is_test, "test", "train")
        datasets = {"table": {"data": frame, "target": "y", "fold": "fold"}}
        methods = {"tree": TREE, **DERIVED_METHODS}
        outcomes.append(run_study(datasets, methods, splits={}, max_train_rows=120))
    first, second = outcomes
    assert (first.scores["rmse"] < second.scores["rmse"]).all()
    pd.testing.assert_frame_equal(first.ensembles, second.ensembles)
    columns = ["selected", "validation_score"]
    pd.testing.assert_frame_equal(first.trials[columns], second.trials[columns])


@pytest.mark.slow
def test_failed_run_gets_no_quantile_scores(tmp_path):
    def generate_rows(row_count, rng):
        X = rng.normal(size=(row_count, 2))
        return X, 1e200 * (X[:, 0] + rng.normal(size=row_count))

    source = {"generator": generate_rows, "task": "regression", "train_rows": 50, "test_rows": 50}
    methods = {"linear": "linear", "invalid": Ridge(alpha=-1)}
    settings = {"splits": {"repeats": 3}, "train_fractions": [0.5], "output_directory": tmp_path}
    run_study({"generated": source}, methods, **settings)
    table = read_csv(tmp_path / "tables/datasets.csv")
    assert table["failed"].tolist() == [0, 3]
    assert table["crps"].isna().all()
    assert table[["rmse", "rmse_sd"]].stack().between(1e197, 1e201).all()


@pytest.mark.slow
def test_every_split_is_reported_on_quantile_metrics(tmp_path):
    """The baseline has no quantiles, and the rows have weights."""
    row_indices = np.arange(ROW_COUNT)
    frame = pd.DataFrame(np.column_stack(make_data()), columns=list("abcy"))
    frame["w"] = 1 + row_indices % 3
    structures = {
        "group": row_indices // 10,
        "time": row_indices,
        "fold": np.where(row_indices < 160, "train", "test"),
    }
    datasets = {
        key: {"data": frame.assign(unit=values), "target": "y", "weight": "w", key: "unit"}
        for key, values in structures.items()
    }
    methods = {
        "linear": "linear",
        "intervals": make_interval_model(),
        "pooled": {"ensemble": {"members": ["linear", "intervals"]}},
    }
    settings = {"metrics": ["coverage", "crps"], "baselines": ["linear", "pooled"]}
    splits = {"repeats": 3, "test_fraction": 0.2}
    results = run_study(datasets, methods, splits=splits, output_directory=tmp_path, **settings)
    assert results.failures.empty
    assert set(results.scores["split"]) == {"grouped", "time", "fixed"}
    tests = read_csv(tmp_path / "tables/tests.csv")
    assert set(tests["method"]) == {"intervals"}
    assert tests.query("dataset == 'fold'")["p_corrected"].notna().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("methods", "settings", "message"),
    [
        ({"bayes": GaussianNB()}, {}, "bayes does not support regression"),
        (
            {"vote": {"ensemble": {"members": ["linear"], "combiner": "vote"}}},
            {},
            "vote does not support regression",
        ),
        (["linear"], {"metrics": ["roc_auc"]}, "roc_auc in metrics is for classification"),
    ],
)
def test_setting_of_other_task_is_refused(methods, settings, message):
    with pytest.raises(UserError, match=message):
        run_study({"table": make_data()}, methods, **settings)


@pytest.mark.slow
def test_builtin_study_refuses_regression(project):
    overrides = {
        "datasets": {"numeric": {"sklearn": "load_diabetes"}},
        "offline": {"run": ["numeric"]},
    }
    with pytest.raises(UserError, match=r"'offline' does not support regression.*'numeric'"):
        project.run_study("offline", **overrides)
