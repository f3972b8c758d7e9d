"""Searches and ensembles in a study."""

import numpy as np
import pandas as pd
import pytest
from custom_study import copy_project
from projects import Project
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import apm
from apm.errors import UserError
from apm.io.result_tables import read_csv

FOLD_COUNT = 3
SPLIT_COUNT = 2
MEMBERS = ["bayes", "tuned"]
COMBINERS = {
    "pooled": {},
    "greedy": {"combiner": "greedy"},
    "mean": {"combiner": "mean"},
    "traded": {"combiner": "market", "betting": {"function": "lab.compute_cautious_bet"}},
    "local": {"combiner": "vote", "weights": "local-accuracy"},
}
METHODS = {
    "bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"},
    "tuned": {
        "estimator": "lab.Tree",
        "label": "Tree & depth (tuned)",
        "search": {"trials": 3, "space": {"depth": {"int_uniform": [1, 9]}}},
    },
    **{name: {"ensemble": {"members": MEMBERS, **keys}} for name, keys in COMBINERS.items()},
}
STUDY = {
    "datasets": ["fetched", "iris"],
    "methods": list(METHODS),
    "splits": {"folds": SPLIT_COUNT},
    "validation": {"folds": FOLD_COUNT},
    "metrics": ["brier", "roc_auc"],
}
FITS_PER_TRIAL = 2 * SPLIT_COUNT * (FOLD_COUNT + 1)


@pytest.fixture(scope="module")
def tuned_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned"))
    project.config |= {"methods": METHODS, "studies": {"custom": STUDY}}
    project.run_study()
    assert len(project.pop_fit_log()) == 3 * FITS_PER_TRIAL
    return project


@pytest.fixture(scope="module")
def results(tuned_project):
    return tuned_project.read_results("custom")


@pytest.fixture
def tuned_copy(tuned_project, tmp_path):
    return copy_project(tuned_project, tmp_path)


def select_runs(table, method):
    return table[table["method"] == method].set_index(["dataset", "repetition"])


def test_each_method_has_one_result(results):
    assert results.failures.empty
    assert results.scores.groupby("method", sort=False).size().to_dict() == dict.fromkeys(
        METHODS, 4
    )


def test_search_reports_best_validated_trial(results):
    trials = select_runs(results.trials, "tuned").sort_values(["validation_score", "trial"])
    best = trials[~trials.index.duplicated()].sort_index()
    assert best["selected"].all()
    assert trials["selected"].sum() == 4
    pd.testing.assert_series_equal(select_runs(results.scores, "tuned")["brier"], best["brier"])


def test_validation_metric_selects_without_fits(tuned_copy):
    overrides = {"studies": {"custom": {"validation": {"metric": "roc_auc"}}}}
    trials = tuned_copy.score_study(**overrides).trials
    best_scores = trials.groupby(["dataset", "repetition"])["validation_score"].max()
    assert list(trials.loc[trials["selected"], "validation_score"]) == list(best_scores)
    assert best_scores.min() > 0.5
    assert tuned_copy.pop_fit_log() == []


def test_validation_predictions_reproduce_score(results):
    for trial in results.trials.query("dataset == 'iris'").itertuples():
        predictions = results.predictions("iris", "tuned", trial=trial.trial, validation=True)
        rows = predictions[predictions["repetition"] == trial.repetition]
        residuals = rows.filter(like="p_").to_numpy() - pd.get_dummies(rows["label"]).to_numpy()
        assert (residuals**2).sum(axis=1).mean() == pytest.approx(trial.validation_score)


def test_validation_rows_are_training_rows(results):
    validation, test = (
        results.predictions("iris", "bayes", validation=is_validation).query("repetition == 0")
        for is_validation in (True, False)
    )
    assert sorted([*validation["row"], *test["row"]]) == list(range(150))


def test_mean_averages_all_trials(results):
    members = [results.predictions("iris", "tuned", trial=trial) for trial in range(3)]
    members.append(results.predictions("iris", "bayes"))
    expected = sum(member.filter(like="p_") for member in members) / 4
    pd.testing.assert_frame_equal(results.predictions("iris", "mean").filter(like="p_"), expected)


def test_weights_reproduce_greedy_ensemble(results):
    weights = results.ensembles.query(
        "dataset == 'iris' and method == 'greedy' and repetition == 0"
    )
    assert list(weights["member"]) == ["bayes", *(f"tuned[trial={index}]" for index in range(3))]
    members = [results.predictions("iris", "bayes")]
    members += [results.predictions("iris", "tuned", trial=trial) for trial in range(3)]
    actual, *probabilities = (
        item.query("repetition == 0").filter(like="p_")
        for item in [results.predictions("iris", "greedy"), *members]
    )
    np.testing.assert_allclose(actual, np.tensordot(weights["weight"], probabilities, 1))


@pytest.mark.parametrize("clock", ["seconds", "wall_seconds"])
def test_times_include_members(results, clock):
    column = f"fit_{clock}"
    trials = select_runs(results.trials, "tuned")
    totals = trials.groupby(level=[0, 1])[[column, f"validation_{clock}"]].sum()
    times = {name: select_runs(results.scores, name)[column] for name in METHODS}
    expected = totals[f"validation_{clock}"] + trials.loc[trials["selected"], column]
    np.testing.assert_allclose(times["tuned"], expected, rtol=1e-6)
    assert (times["pooled"] > totals.sum(axis=1) + times["bayes"]).all()
    assert (times["mean"] > totals[column] + times["bayes"]).all()


def test_more_trials_fit_only_new_ones(tuned_copy, results):
    updated = tuned_copy.score_study(methods={"tuned": {"search": {"trials": 4}}})
    assert len(tuned_copy.pop_fit_log()) == FITS_PER_TRIAL
    assert len(updated.ensembles) == len(results.ensembles) * 5 / 4


def test_new_ensemble_fits_no_member(tuned_copy):
    overrides = {
        "methods": {"new": {"ensemble": {"members": ["tuned"], "combiner": "market"}}},
        "studies": {"custom": {"methods": ["new"]}},
    }
    assert tuned_copy.list_pending_pairs(**overrides) == set()
    assert list(tuned_copy.score_study(**overrides).scores["status"]) == ["ok"] * 4
    assert tuned_copy.pop_fit_log() == []


def test_ensembles_are_stored(tuned_copy, results):
    """The times would differ if a combiner had been fitted again."""
    pd.testing.assert_frame_equal(tuned_copy.score_study().scores, results.scores)


def test_failed_member_is_left_out_until_fixed(tuned_copy, results):
    """The member fails on `fetched` only."""
    overrides = {
        "methods": {
            "faulty": {"estimator": "lab.Faulty", "params": {"fault": "raises"}},
            "pooled": {"ensemble": {"members": [*MEMBERS, "faulty"]}},
        },
        "studies": {"custom": {"methods": ["pooled"]}},
    }
    partial = tuned_copy.score_study(**overrides)
    expected = select_runs(results.scores, "pooled").loc["fetched", "brier"]
    runs = select_runs(partial.scores, "pooled")
    assert list(runs.loc["fetched", "brier"]) == list(expected)
    assert list(runs["cause"].dropna()) == ["Failed members were left out: faulty."] * 2
    assert set(partial.failures["dataset"]) == {"fetched"}
    assert set(zip(partial.failures["method"], partial.failures["status"], strict=True)) == {
        ("faulty", "error"),
        ("pooled", "member"),
    }
    assert partial.ensembles["weight"].isna().sum() == 2

    (tuned_copy / "fixed").touch()
    complete = tuned_copy.score_study(**overrides)
    assert complete.failures.empty
    assert complete.ensembles["weight"].notna().all()


def test_search_curve_ends_at_result(tuned_project):
    directory = tuned_project / "results/custom"
    curve = read_csv(directory / "tables/search_curves.csv")
    summary = read_csv(directory / "summary.csv").set_index("method")
    assert list(curve["trials"]) == [1, 2, 3]
    assert curve["mean"].iloc[-1] == pytest.approx(summary.loc["tuned", "brier"])
    assert curve["elo"].iloc[-1] == pytest.approx(summary.loc["tuned", "brier_elo"])
    assert (directory / "figures/search_curves.pdf").exists()


def test_label_is_shown(tuned_project):
    directory = tuned_project / "results/custom"
    assert r"Tree \& depth (tuned)" in (directory / "summary.tex").read_text("utf-8")
    assert "Tree &amp; depth (tuned)" in (directory / "report.html").read_text("utf-8")


def test_ensemble_has_no_validation_predictions(results):
    with pytest.raises(UserError, match="has no validation predictions"):
        results.predictions("iris", "pooled", validation=True)


def run_quickly(datasets, methods, **settings):
    return apm.run_study(datasets, methods, n_jobs=1, report=False, **settings)


def test_failed_trials_are_skipped():
    X, y = make_random_labels(60)
    space = {"n_neighbors": [1, 3, 1000]}
    methods = {
        "some": {"estimator": KNeighborsClassifier(), "search": {"space": space}},
        "none": {"estimator": KNeighborsClassifier(), "search": {"space": {"n_neighbors": (999,)}}},
        "pooled": {"ensemble": {"members": ["none"]}},
    }
    results = run_quickly({"random": (X, y)}, methods, splits={"folds": 2})
    assert list(results.scores["status"]) == ["ok"] * 2 + ["error"] * 4
    assert results.scores["cause"].iloc[2].startswith("Every trial failed. ValueError")
    failed_trials = results.trials.query("method == 'some' and status == 'error'")
    assert list(failed_trials["param_n_neighbors"]) == [1000] * 2
    assert results.failures["cause"].str.startswith("A trial failed on a validation fold.").any()


def make_random_labels(row_count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(row_count, 5))).add_prefix("x"), rng.integers(
        2, size=row_count
    )


@pytest.fixture(scope="module")
def random_label_results():
    """Two studies on the same training rows, whose test rows differ in all labels and features."""
    X, y = make_random_labels(600)
    frame = X.assign(y=y, fold=["train"] * 200 + ["test"] * 400)
    altered = frame.copy()
    altered.loc[200:, "y"] = 1 - y[200:]
    altered.loc[200:, X.columns] *= -1
    space = {"max_depth": {"int_uniform": [1, 30]}, "max_features": {"uniform": [0.2, 1]}}
    methods = {
        "tuned": {"estimator": DecisionTreeClassifier(), "search": {"trials": 30, "space": space}},
        **{
            combiner: {"ensemble": {"members": ["tuned"], "combiner": combiner}}
            for combiner in ("log-market", "market", "greedy")
        },
    }
    return [
        run_quickly({"random": {"data": data, "target": "y", "fold": "fold"}}, methods)
        for data in (frame, altered)
    ]


def test_test_rows_influence_no_choice(random_label_results):
    original, altered = random_label_results
    choices = ["trial", "selected", "validation_score"]
    pd.testing.assert_frame_equal(original.trials[choices], altered.trials[choices])
    pd.testing.assert_frame_equal(original.ensembles, altered.ensembles)
    assert (original.trials["log_loss"] != altered.trials["log_loss"]).all()


def test_random_labels_are_not_learned(random_label_results):
    results = random_label_results[0]
    assert results.scores["roc_auc"].between(0.42, 0.58).all()
    pooled = results.predictions("random", "log-market")
    assert log_loss(pooled["label"], pooled["p_1"]) == pytest.approx(np.log(2), abs=0.03)


def test_search_respects_groups():
    """Rows of one group are nearly equal, so ungrouped folds would select one neighbor."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 5)
    centers = rng.normal(size=(120, 5))
    frame = pd.DataFrame(centers[groups] + rng.normal(0, 0.05, (600, 5))).add_prefix("x")
    frame = frame.assign(subject=groups, y=(centers[:, 0] + rng.normal(size=120) > 0)[groups])
    search = {"space": {"n_neighbors": [1, 75]}}
    results = run_quickly(
        {"grouped": {"data": frame, "target": "y", "group": "subject"}},
        {"tuned": {"estimator": KNeighborsClassifier(), "search": search}},
        splits={"folds": 3},
    )
    assert list(results.trials.query("selected")["param_n_neighbors"]) == [75] * 3


def test_paper_markets_are_members(project):
    overrides = {
        "methods": {"pooled": {"ensemble": {"members": ["markets"]}}},
        "studies": {
            "custom": {
                "datasets": [{"generator": "lab.make_blobs", "train_rows": 60, "test_rows": 50}],
                "methods": ["pooled"],
                "splits": {"repeats": 1},
                "metrics": ["l2_error"],
            }
        },
    }
    results = project.score_study(**overrides)
    assert list(results.ensembles["member"]) == ["RF", "CB", "LB", "AB"]
    assert 0 < results.scores["l2_error"].item() < 0.2


def test_learning_curves(project):
    section = {"datasets": ["iris"], "max_train_rows": 80, "train_fractions": [0.5, 0.1]}
    results = project.run_study(studies={"custom": section})
    assert list(results.scores["train_rows"]) == [80] * 3
    assert len(results.predictions("iris", "tree")) == 150
    curves = read_csv(project / "results/custom/learning_curves.csv")
    assert curves.groupby("train_fraction")["train_rows"].mean().to_dict() == {
        0.1: 8,
        0.5: 40,
        1: 80,
    }
    assert curves["test_rows"].eq(50).all()
    assert (project / "results/custom/figures/learning_curves.pdf").exists()
