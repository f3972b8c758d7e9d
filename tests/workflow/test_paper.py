"""The built-in studies from data to page, with the real Snakemake and a small config."""

import hashlib
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from custom_study import copy_project
from projects import Project, get_last_line

from apm import ForestClassifier
from apm.datasets.table import Table
from apm.engine.runs import make_method_inputs
from apm.evaluation.samplers import TableSampler
from apm.evaluation.splitters import HoldOut
from apm.studies.paper.definition import FIGURE_CAPTIONS
from apm.utils.paths import WORKFLOW_ROOT

PAPER_MARKETS = ["RF", "CB", "LB", "AB"]
EXTRA_MARKETS = {
    "MB": {"betting": {"function": "lab.compute_cautious_bet"}},
    "copy": {"betting": "constant"},
}
# The columns of release 0.1's Parquet files, with the kinds of their dtypes.
RELEASED_COLUMNS = {
    "dataset": "O", "bayes_error": "f", "repetition": "i", "seed": "i", "split": "O", "method": "O",
    "train_rows": "i", "test_rows": "i", "error": "f", "l2_error": "f", "brier": "f",
    "log_loss": "f", "calibration_error": "f", "bin_rows": "O", "bin_confidence": "O",
    "bin_correct": "O", "fit_seconds": "f", "predict_seconds": "f",
}  # fmt: skip


@pytest.fixture(scope="module")
def paper_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("paper"))
    project.run_workflow()
    return project


@pytest.fixture(scope="module")
def all_studies_project(paper_project, tmp_path_factory):
    project = copy_project(paper_project, tmp_path_factory.mktemp("all_studies"))
    for name in ("offline", "compare", "ablation"):
        project.run_study(name)
    return project


@pytest.fixture(scope="module")
def extra_markets_project(paper_project, tmp_path_factory):
    project = copy_project(paper_project, tmp_path_factory.mktemp("extra_markets"))
    project.run_study("paper", markets=EXTRA_MARKETS)
    return project


def read_runs(project, dataset, directory="paper/markets"):
    return pd.read_parquet(project / f"results/scores/{directory}/{dataset}.parquet")


def read_table(project, name, study=""):
    return pd.read_csv(project / "results" / study / f"tables/{name}.csv")


def hash_user_file(project):
    return hashlib.sha256(project.user_file.read_bytes()).hexdigest()


@pytest.mark.parametrize(("dataset", "repetition_count"), [("synthetic.0", 15), ("mine", 3)])
def test_each_market_scores_each_repetition(paper_project, dataset, repetition_count):
    methods_by_seed = read_runs(paper_project, dataset).groupby("seed")["method"].agg(list)
    assert list(methods_by_seed) == [PAPER_MARKETS] * repetition_count


@pytest.mark.parametrize("dataset", ["synthetic.0", "mine"])
def test_parquet_has_released_columns(paper_project, dataset):
    dtypes = read_runs(paper_project, dataset).dtypes
    assert [(name, dtype.kind) for name, dtype in dtypes.items()] == list(RELEASED_COLUMNS.items())


def test_rf_scores_match_forest(paper_project):
    tables = map(Table.load, paper_project.directory.glob("resources/tables/*/*.parquet"))
    (table,) = (table for table in tables if table.metadata.name == "fetched")
    sampler = TableSampler("fetched", 2010, HoldOut("random", 0.1), table_digest="")
    runs = read_runs(paper_project, "fetched").query("method == 'RF'")
    assert len(runs) == 3
    for run in runs.itertuples():
        split = sampler.draw_split(run.repetition, table)
        inputs = make_method_inputs(split)
        forest = ForestClassifier(20, random_state=inputs.seed).fit(inputs.X_train, inputs.y_train)
        residuals = forest.predict_proba(inputs.X_test) - np.eye(2)[split.y[split.test_indices]]
        assert run.brier == pytest.approx((residuals**2).sum(axis=1).mean())


@pytest.mark.parametrize("dataset", ["fetched", "mine"])
def test_table1_has_mean_errors(paper_project, dataset):
    errors = read_table(paper_project, "table1").set_index("dataset").loc[dataset, "error"]
    runs = read_runs(paper_project, dataset)
    expected = 100 * runs.groupby("method", sort=False)["error"].mean()
    assert list(errors) == pytest.approx(list(expected))


def test_table1_errors_are_plausible(paper_project):
    errors = read_table(paper_project, "table1").set_index("dataset")["error"]
    assert errors["mine"].max() < 5  # One threshold separates its classes.
    assert errors["fetched"].between(1, 30).all()  # Its Bayes error is 10%.


def test_training_benefit_depends_on_noise(paper_project):
    figure4 = read_table(paper_project, "figure4")
    l2_errors = figure4.pivot(index="bayes_error", columns="market", values="l2_error")
    assert list(l2_errors.index) == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert l2_errors.loc[0.1, "CB"] < 0.8 * l2_errors.loc[0.1, "RF"]
    assert l2_errors.loc[0.5, "CB"] > l2_errors.loc[0.5, "RF"]


def test_provenance_records_inputs(paper_project):
    record = json.loads((paper_project / "results/run.json").read_text())
    assert record["data"]["mine"] == {paper_project.user_file.name: hash_user_file(paper_project)}
    assert record["config"]["real"]["trees"] == 20
    assert record["config"]["datasets"]["mine"]["target"] == "y"
    assert record["packages"]["numpy"] == np.__version__


@pytest.mark.parametrize("file_name", ["run.json", "report.html"])
def test_provenance_omits_directories(paper_project, file_name):
    text = (paper_project / "results" / file_name).read_text("utf-8")
    assert hash_user_file(paper_project) in text
    assert str(paper_project.directory) not in text
    assert f"{WORKFLOW_ROOT}/" not in text


def test_second_run_does_nothing(paper_project):
    assert "Nothing to be done" in paper_project.run_workflow()


@pytest.mark.slow
def test_snakemake_report_has_figures(paper_project):
    paper_project.run_workflow("--report", "report.zip")
    with zipfile.ZipFile(paper_project / "report.zip") as archive:
        page = archive.read("report/report.html").decode()
    json_start = re.search(r"var results = (?={)", page).end()
    entries, _ = json.JSONDecoder().raw_decode(page, json_start)
    file_names = {entry["name"] for entry in entries.values()}
    assert file_names == {"report.html", *(f"{name}.png" for name in FIGURE_CAPTIONS)}


@pytest.mark.slow
@pytest.mark.parametrize("directory", ["compare/markets", "ablation/reconstruction"])
def test_studies_reuse_paper_runs(all_studies_project, directory):
    fit_seconds = read_runs(all_studies_project, "mine", directory)["fit_seconds"]
    expected = read_runs(all_studies_project, "mine")["fit_seconds"]
    assert list(fit_seconds[:8]) == list(expected[:8])


@pytest.mark.slow
def test_offline_reproduces_figure4(all_studies_project):
    expected = (all_studies_project / "results/tables/figure4.csv").read_text()
    assert (all_studies_project / "results/offline/tables/figure4.csv").read_text() == expected


@pytest.mark.slow
def test_offline_uses_bundled_data(all_studies_project):
    table = read_table(all_studies_project, "table1", "offline")
    assert set(table["dataset"]) == {"iris"}
    assert table["error"].max() < 20


@pytest.mark.slow
def test_compare_averages_paper_runs(all_studies_project):
    table = read_table(all_studies_project, "datasets", "compare")
    means = table.query("dataset == 'mine'").set_index("method")
    assert set(means.index) == {*PAPER_MARKETS, "market", "forest"}
    runs = read_runs(all_studies_project, "mine").query("method == 'CB' and repetition < 2")
    assert means.loc["CB", "brier"] == pytest.approx(runs["brier"].mean())


@pytest.mark.slow
def test_untrained_variant_equals_forest(all_studies_project):
    table = read_table(all_studies_project, "figure4", "ablation")
    l2_errors = table.pivot(index=["variant", "bayes_error"], columns="market", values="l2_error")
    forest_errors = l2_errors.loc["reconstruction", "RF"]
    assert (l2_errors.loc["untrained", "CB"] == forest_errors).all()
    assert (l2_errors.loc["reconstruction", "CB"] != forest_errors).all()


@pytest.mark.slow
def test_verify_detects_changed_reference(all_studies_project, tmp_path):
    project = copy_project(all_studies_project, tmp_path)
    project.run_workflow("update_reference")
    assert "table1.csv: agrees (8 rows compared)" in project.run_workflow("verify")
    path = project / "results/reference/tables/table1.csv"
    pd.read_csv(path).eval("error = error + 1").to_csv(path, index=False)
    output = project.run_workflow("verify", should_fail=True)
    assert "error: 8 of 8 rows, by up to 1 " in output
    assert "results/tables/table1.csv" in get_last_line(output)


@pytest.mark.slow
def test_page_shows_tutorial(paper_project, tmp_path):
    project = copy_project(paper_project, tmp_path)
    project.run_study("paper", tutorial={"dataset": "wdbc", "seeds": 5})
    table = read_table(project, "tutorial")
    assert table["accuracy"].max() > 0.85
    page = (project / "results/report.html").read_text("utf-8")
    assert all(method in page for method in table["method"])


@pytest.mark.slow
def test_only_extra_markets_are_fitted(paper_project, tmp_path):
    pairs = copy_project(paper_project, tmp_path).list_pending_pairs("paper", markets=EXTRA_MARKETS)
    assert {method for _, method in pairs} == set(EXTRA_MARKETS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "index", "metric"),
    [("figure4", "bayes_error", "l2_error"), ("table1", "dataset", "brier")],
)
def test_extra_markets_share_forests(extra_markets_project, name, index, metric):
    table = read_table(extra_markets_project, name)
    scores = table.pivot(index=index, columns="market", values=metric)
    assert list(scores["copy"]) == pytest.approx(list(scores["CB"]))
    assert (scores["MB"] != scores["CB"]).all()


@pytest.mark.slow
def test_extra_markets_are_compared(extra_markets_project):
    table = read_table(extra_markets_project, "extra_markets")
    assert set(table.query("market == 'MB'")["baseline"]) == set(PAPER_MARKETS)
    assert set(table.query("market == 'copy' and baseline == 'CB'")["outcome"]) == {"identical"}


@pytest.mark.slow
def test_report_shows_extra_markets(extra_markets_project):
    directory = extra_markets_project / "results"
    assert "| AB | MB | copy |" in (directory / "tables/table1.md").read_text("utf-8")
    assert "Your markets against" in (directory / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_extra_markets_preserve_claims(extra_markets_project, paper_project):
    claims = read_table(extra_markets_project, "claims")
    pd.testing.assert_frame_equal(claims, read_table(paper_project, "claims"))


@pytest.mark.slow
def test_removing_markets_removes_table(extra_markets_project, tmp_path):
    project = copy_project(extra_markets_project, tmp_path)
    project.run_study("paper")
    assert not (project / "results/tables/extra_markets.csv").exists()
