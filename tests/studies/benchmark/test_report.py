import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from simulated import (
    SPECIAL_NAMES,
    simulate_runs,
    write_report,
)

from apm.datasets.metadata import ColumnInfo, ColumnRole
from apm.errors import UserError
from apm.io.result_tables import read_csv, read_tables
from apm.studies.config import load_config
from apm.studies.registry import define_study

GRID = {"estimator": "a.Model", "grid": {"depth": [1, 2], "rate": [0.1, "$x^$"]}}
GRID_POINTS = [f"grid[depth={depth},rate={rate}]" for depth in (1, 2) for rate in (0.1, "$x^$")]


def make_config(methods, **overrides):
    section = {
        "datasets": ["iris"],
        "methods": methods,
        "metrics": ["roc_auc", "brier"],
    } | overrides
    return load_config({"methods": {"grid": GRID}, "studies": {"mine": section}})


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """`market` is best on ROC AUC and worst on the Brier score, on each of eight data sets."""
    mean_scores = {"forest": 0.7, "market": 0.9} | dict(
        zip(GRID_POINTS, [0.5, 0.55, 0.6, 0.65], strict=True)
    )
    scores = pd.concat(
        simulate_runs(
            dataset, method, 5, brier=mean / 2, roc_auc=mean + np.arange(5) ** (1 + mean) / 1000
        )
        for dataset in [*SPECIAL_NAMES, "g", "h"]
        for method, mean in mean_scores.items()
    )
    directory = tmp_path_factory.mktemp("mine")
    config = make_config(["forest", "market", "grid"], baselines=["forest", GRID_POINTS[0]])
    write_report("mine", scores, directory, config)
    return directory


@pytest.mark.parametrize(
    ("metric", "outcome", "rank", "wins"), [("roc_auc", "better", 1, 8), ("brier", "worse", 6, 0)]
)
def test_tables_follow_metric_direction(output_directory, metric, outcome, rank, wins):
    tables = {
        name: table.query(f"metric == {metric!r} and method == 'market'")
        for name, table in read_tables(output_directory).items()
        if "metric" in table
    }
    assert list(tables["wilcoxon"]["outcome_holm"]) == [outcome] * 2
    assert list(tables["wilcoxon"]["p_holm"]) == pytest.approx([5 * 2 / 2**8] * 2)
    assert set(tables["tests"]["outcome_holm"]) == {outcome}
    assert tables["ranks"][["mean_rank", "low", "high"]].to_numpy().tolist() == [[rank] * 3]
    assert list(tables["wins"]["wins"]) == [wins] * 5


def test_summary_is_sorted_by_rank(output_directory):
    summary = read_csv(output_directory / "summary.csv")
    assert list(summary["method"][:2]) == ["market", "forest"]
    assert list(summary["brier"][:2]) == pytest.approx([0.45, 0.35])


def test_best_mean_is_bold(output_directory):
    markdown = (output_directory / "tables/roc_auc.md").read_text("utf-8")
    assert "| g | 0.704 ± 0.004 | **0.905 ± 0.006**⁺ |" in markdown
    assert r"\bfseries 0.250 $\pm$ " in (output_directory / "tables/brier.tex").read_text("utf-8")


def test_latex_summary_has_labels_ranks_and_marks(output_directory):
    rows = (output_directory / "summary.tex").read_text("utf-8").split("\\midrule\n")[1].split("\n")
    label, rating, roc_auc, brier, _ = rows[0].split(" & ")
    assert label == "Market"
    assert re.fullmatch(r"\\bfseries \d+ \(\d+, \d+\)", rating)
    assert roc_auc == r"\bfseries 0.905 (1.0)\rlap{\smash{$^{+}$}}"
    assert brier == r"0.450 (6.0)\rlap{\smash{$^{-}$}}"
    assert rows[1].startswith("Random forest & 1000 (")


def test_wide_latex_table_is_split(output_directory):
    latex = (output_directory / "tables/brier.tex").read_text("utf-8")
    assert latex.count(r"\begin{table*}") == latex.count("Mean rank") == 2
    assert latex.count(r"$\pm$ 0.0") == 8 * 6


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_fits_an_article(output_directory, tmp_path):
    names = ("summary", "tables/brier", "tables/roc_auc")
    inputs = "".join((output_directory / f"{name}.tex").read_text("utf-8") for name in names)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{inputs}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    assert "Overfull" not in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
def test_each_metric_has_rank_diagram(output_directory, metric):
    assert (output_directory / f"figures/critical_difference_{metric}.pdf").exists()


def test_elo_follows_metric_direction(output_directory):
    summary = read_csv(output_directory / "summary.csv").set_index("method")
    assert summary.loc["forest", ["roc_auc_elo", "brier_elo"]].tolist() == [1000, 1000]
    assert summary.loc["market", "brier_elo"] < 1000 < summary.loc["market", "roc_auc_elo"]


def test_duplicate_labels_are_rejected():
    methods = {"market": {"label": "Random forest"}}
    section = {"datasets": ["iris"], "methods": ["forest", "market"]}
    study = define_study(load_config({"methods": methods, "studies": {"mine": section}}), "mine")
    with pytest.raises(UserError, match="shown as 'Random forest'"):
        _ = study.spec


def test_grid_has_sensitivity_figure(output_directory):
    assert (output_directory / "figures/sensitivity_grid.pdf").exists()


def test_names_are_escaped(output_directory):
    assert "\n'=1+1," in (output_directory / "tables/brier.csv").read_text("utf-8")
    assert r"50\%\_a" in (output_directory / "tables/brier.tex").read_text("utf-8")
    assert r"\<script\>" in (output_directory / "tables/brier.md").read_text("utf-8")
    assert "<script" not in (output_directory / "report.html").read_text("utf-8")


def test_single_run_with_undefined_metric(tmp_path):
    scores = simulate_runs("only", "forest", 1, roc_auc=np.nan)
    page = write_report("mine", scores, tmp_path, make_config(["forest"]))
    assert "1 method on 1 data set" in page
    assert "nan" not in page.split("<h2>Summary")[1].split("<figure")[0]


def write_small_report(output_directory, dataset_count, methods, **metadata_fields):
    scores = pd.concat(
        simulate_runs(f"set{index}", method, 3, brier=0.1 * rank + np.arange(3) ** rank / 1000)
        for index in range(dataset_count)
        for rank, method in enumerate(methods, 1)
    )
    config = make_config(methods, metrics=["brier", "log_loss"], log_loss_clip=1e-15)
    return write_report("mine", scores, output_directory, config, **metadata_fields)


@pytest.mark.parametrize(("dataset_count", "expected"), [(6, True), (7, False)])
def test_unattainable_significance_notice(tmp_path, dataset_count, expected):
    page = write_small_report(tmp_path, dataset_count, ["forest", "market", "linear", "boosting"])
    assert ("cannot find any difference" in page) == expected


@pytest.mark.parametrize(
    ("dataset_count", "methods", "expected"),
    [
        (1, ["forest"], set()),
        (1, ["forest", "market"], {"t-test"}),
        (2, ["forest", "market"], {"t-test", "Wilcoxon", "bootstrap"}),
        (2, ["forest", "market", "linear"], {"t-test", "Wilcoxon", "bootstrap", "Friedman"}),
    ],
)
def test_protocol_names_computed_tests(tmp_path, dataset_count, methods, expected):
    write_small_report(tmp_path, dataset_count, methods)
    protocol = (tmp_path / "protocol.md").read_text("utf-8").replace("\\", "")
    names = {"t-test", "Wilcoxon", "bootstrap", "Friedman"}
    assert {name for name in names if name in protocol} == expected
    assert "clipped at 1e-15" in protocol


def test_protocol_names_excluded_columns(tmp_path):
    columns = [ColumnInfo("ticket", "identifier", ColumnRole.UNUSED)]
    write_small_report(tmp_path, 1, ["forest"], columns=columns)
    assert "'ticket'" in (tmp_path / "protocol.md").read_text("utf-8").replace("\\", "")
