"""`apm evaluate` for a numeric target."""

import html
import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.cli.helpers import RENT_TABLE, format_csv, run_apm

# Whole numbers with this few values need --task, and an encoder could take them for classes.
TABLE = RENT_TABLE.assign(rent=RENT_TABLE["rent"].astype(int) // 40)
ARGUMENTS = "evaluate train.csv --target rent --task regression --out out"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("user")
    (directory / "train.csv").write_text(format_csv(TABLE), encoding="utf-8")
    options = "--methods auto-market linear --repetitions 4 --cores 1"
    command = [sys.executable, "-m", "apm", *ARGUMENTS.split(), *options.split()]
    subprocess.run(command, cwd=directory, capture_output=True, check=True)
    return directory


@pytest.fixture
def page(directory):
    return (directory / "out/report.html").read_text("utf-8")


def test_summary_ranks_by_rmse(directory):
    summary = pd.read_csv(directory / "out/summary.csv", index_col="method")
    scores = pd.read_csv(directory / "out/scores.csv")
    expected = scores.groupby("method")["rmse"].mean().sort_values()
    pd.testing.assert_series_equal(summary["rmse"], expected)
    assert set(summary["against_guessing"]) == {"better"}
    assert list(summary["crps"].dropna().index) == ["auto-market"]


def test_coverage_table_matches_scores(directory):
    summary = pd.read_csv(directory / "out/summary.csv", index_col="method")
    (row,) = (
        pd.read_csv(directory / "out/tables/coverage.csv")
        .query("quintile == 0 and nominal == 0.9")
        .itertuples()
    )
    assert row.coverage == pytest.approx(summary.loc[row.method, "coverage"])


def test_importances_rank_columns(directory):
    importances = pd.read_csv(directory / "out/tables/importances.csv")
    assert list(importances.query("method == 'linear'")["column"]) == ["price", "town", "day"]


def test_report_has_regression_figures(directory, page):
    names = {path.stem for path in (directory / "out/figures").iterdir()}
    assert names == {"differences", "residuals", "coverage"}
    assert page.count("<figure>") == 3


def test_report_mentions_no_class(directory, page):
    text = re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", page.split("<h2>This run")[0])
    text += (directory / "out/verdict.txt").read_text("utf-8")
    assert re.findall("(?i)class|brier|probabilit|log loss", text) == []


def test_snippets_fit_regressors(directory, page, monkeypatch):
    monkeypatch.chdir(directory)
    snippets = re.findall(r"(?s)<pre[^>]*>(from .*?)</pre>", page)
    assert len(snippets) == 3
    for snippet in snippets:
        namespace = {}
        exec(html.unescape(snippet), namespace)
        table = namespace["table"]
        assert table.task == "regression"
        assert namespace["model"].score(table.features, table.labels) > 0.9


def test_positive_class_rejected(directory, monkeypatch):
    monkeypatch.chdir(directory)
    with pytest.raises(SystemExit, match="got a numeric target"):
        run_apm(f"{ARGUMENTS} --positive-class 3")
