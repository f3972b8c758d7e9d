import numpy as np
import pandas as pd
import pytest
from simulated import (
    SPECIAL_NAMES,
    simulate_published_runs,
    simulate_runs,
    simulate_synthetic_runs,
    write_report,
)

from apm.io.result_tables import read_csv, read_tables
from apm.studies.paper.claims import Evidence, choose_verdict
from apm.studies.paper.markets import MARKETS
from apm.utils.paths import PUBLISHED_DIRECTORY

BAYES_ERRORS = [0.05, 0.28, 0.3, 0.4]
DATASETS = ["cancer", "sonar", "car", "poker"]


def write_paper_report(scores, output_directory, **options):
    write_report("paper", scores, output_directory, **options)
    return read_csv(output_directory / "tables" / "claims.csv").set_index("claim")


@pytest.fixture(scope="module")
def scores():
    return simulate_published_runs(20, BAYES_ERRORS, DATASETS, noise=0.005)


@pytest.fixture(scope="module")
def output_directory(scores, tmp_path_factory):
    directory = tmp_path_factory.mktemp("paper")
    (directory / "tables").mkdir()
    tutorial = "method,accuracy,standard_error,seeds\nmajority,0.761,0.01,94\n"
    (directory / "tables" / "tutorial.csv").write_text(tutorial)
    write_paper_report(scores, directory)
    return directory


def test_tutorial_table_is_shown(output_directory):
    assert "0.761" in (output_directory / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "key", "values"),
    [
        ("table1.csv", "dataset", ["error"]),
        ("figure4.csv", "bayes_error", ["l2_error", "excess_error"]),
    ],
)
def test_tables_match_published_format(output_directory, name, key, values):
    actual = pd.read_csv(output_directory / "tables" / name)
    published = pd.read_csv(PUBLISHED_DIRECTORY / name)
    assert list(actual.columns[: published.shape[1]]) == list(published.columns)
    matched = actual[[key, "market"]].merge(published)
    np.testing.assert_allclose(actual[values], matched[values])
    np.testing.assert_allclose(actual[[f"published_{value}" for value in values]], matched[values])


def test_table1_marks_outcomes(output_directory):
    markdown = (output_directory / "tables" / "table1.md").read_text("utf-8")
    assert "| 3.2 | 2.9 | *3.0* (3.0) | 2.9 •• (2.9) |" in markdown
    assert "| 15.6 | 15.9 | **14.8** (14.8) |" in markdown


@pytest.mark.parametrize("name", ["table1.csv", "table1.md", "table1.tex", "../report.html"])
def test_notes_in_every_format(output_directory, name):
    text = (output_directory / "tables" / name).read_text("utf-8")
    assert "100,000 test rows" in text
    assert "fixed" in text.lower()


def test_published_numbers_support_claims(output_directory):
    claims = read_csv(output_directory / "tables" / "claims.csv").set_index("claim")
    assert set(claims["verdict"].drop(4)) == {"holds"}
    assert list(claims["tested"]) == [2, 1, 1, 4, 6, 4, 2000]


def test_page_states_partial_coverage(output_directory):
    assert "tests only 2 of the claim's 28 levels" in (output_directory / "report.html").read_text(
        "utf-8"
    )


@pytest.fixture(scope="module")
def worse_market_tables(scores, tmp_path_factory):
    """Every trained market has 1.5 times RF's errors."""
    rf = scores[scores["method"] == "RF"]
    worse = rf.assign(error=rf["error"] * 1.5, l2_error=rf["l2_error"] * 1.5)
    scores = pd.concat([rf, *(worse.assign(method=market) for market in MARKETS[1:])])
    directory = tmp_path_factory.mktemp("worse")
    write_paper_report(scores, directory, writes_page=False, triangle_accuracy=0.9995)
    return read_tables(directory)


def test_worse_markets_fail_claims(worse_market_tables):
    claims = worse_market_tables["claims"].set_index("claim")
    assert set(claims["verdict"]) == {"fails"}
    assert "CB, LB, AB on sonar" in claims["detail"][6]


def test_gaps_of_worse_markets(worse_market_tables):
    gaps = worse_market_tables["gaps"].set_index("market").loc["CB"]
    errors = np.array([3.0, 14.8, 2.4, 38.0])
    published_errors = np.array([2.9, 14.1, 1.2, 35.7])
    l2 = np.array([0.0741, 0.0401, 0.0363, 0.0181])
    published_l2 = [0.0289, 0.0371, 0.0372, 0.0315]
    assert gaps["table1_gap"] == pytest.approx(np.mean(1.5 * errors - published_errors))
    assert gaps["figure4_gap"] == pytest.approx(np.mean(abs(1.5 * l2 - published_l2)))
    assert gaps["error_ratio"] == pytest.approx(1.5)
    assert gaps["published_error_ratio"] == pytest.approx(
        np.prod(published_errors / errors) ** 0.25
    )


@pytest.mark.parametrize(
    ("agreeing", "expected"), [(9, "holds"), (8, "partly"), (5, "partly"), (4, "fails")]
)
def test_verdict_thresholds(agreeing, expected):
    assert choose_verdict(Evidence(agreeing, 10)) == expected


@pytest.fixture(scope="module")
def user_data_directory(tmp_path_factory):
    """The report of two runs on data that have no published values."""
    runs = [simulate_synthetic_runs(0.125, market, 2, l2_error=0.05) for market in MARKETS]
    runs += [
        simulate_runs(name, market, 2, error=0.0) for name in SPECIAL_NAMES for market in MARKETS
    ]
    directory = tmp_path_factory.mktemp("user_data")
    write_paper_report(pd.concat(runs), directory)
    return directory


def test_unmeasured_claims_are_untested(user_data_directory):
    claims = read_csv(user_data_directory / "tables" / "claims.csv").set_index("claim")
    assert set(claims["verdict"][[2, 3, 5, 6]]) == {"not tested"}


def test_unpublished_data_have_no_gaps(user_data_directory):
    gaps = read_csv(user_data_directory / "tables" / "gaps.csv")
    assert gaps[["figure4_gap", "table1_gap", "error_ratio"]].isna().all(axis=None)


def test_zero_errors_are_identical(user_data_directory):
    table1 = read_csv(user_data_directory / "tables" / "table1.csv")
    assert set(table1["outcome"].dropna()) == {"identical"}


def test_dataset_names_round_trip(user_data_directory):
    table1 = read_csv(user_data_directory / "tables" / "table1.csv")
    assert set(table1["dataset"]) == set(SPECIAL_NAMES)


def test_dataset_names_are_escaped(user_data_directory):
    tables_directory = user_data_directory / "tables"
    assert "\n'=1+1,RF," in (tables_directory / "table1.csv").read_text("utf-8")
    latex = (tables_directory / "table1.tex").read_text("utf-8")
    assert r"50\%\_a" in latex
    assert r"\$x\textasciicircum{}\$" in latex
    assert r"| \<script\>" in (tables_directory / "table1.md").read_text("utf-8")
    assert "<script" not in (user_data_directory / "report.html").read_text("utf-8")


def test_no_real_data(tmp_path):
    claims = write_paper_report(simulate_published_runs(1, [0.1], []), tmp_path)
    assert set(claims["verdict"].drop(7)) == {"not tested"}


def test_figure4_ignores_real_data(scores, output_directory, tmp_path):
    write_paper_report(scores[scores["dataset"] == "synthetic"], tmp_path)
    for name in ("tables/figure4.csv", "figures/figure4.pdf", "figures/figure4.png"):
        assert (tmp_path / name).read_bytes() == (output_directory / name).read_bytes()
