import numpy as np
import pandas as pd
import pytest
from simulated import (
    simulate_runs,
    simulate_synthetic_runs,
    write_report,
)

from apm.io.result_tables import read_tables


def write_compare_report(scores, output_directory):
    page = write_report("compare", scores, output_directory)
    return read_tables(output_directory), page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    brier_scores = {"forest": (0.2, 0.4), "auto-market": (0.05, 0.6), "lightgbm": (0.1, 0.2)}
    real_runs = [
        simulate_runs(dataset, method, 10, brier=brier, split=split)
        for method, method_briers in brier_scores.items()
        for dataset, split, brier in zip(
            ("01", "02"), ("random", "fixed"), method_briers, strict=True
        )
    ]
    l2_errors = [(0.1, "RF", 0.08), (0.4, "RF", 0.02), (0.1, "$x^$", 0.02), (0.4, "$x^$", 0.03)]
    synthetic_runs = [
        simulate_synthetic_runs(level, method, 10, l2_error=l2) for level, method, l2 in l2_errors
    ]
    return write_compare_report(
        pd.concat(real_runs + synthetic_runs), tmp_path_factory.mktemp("compare")
    )


@pytest.mark.parametrize(
    ("baseline", "ratios"), [("forest", [0.25, 1.5]), ("lightgbm", [0.5, 3.0])]
)
def test_summary_against_each_baseline(report, baseline, ratios):
    tables, _ = report
    summary = tables["summary"].set_index(["baseline", "method", "metric"])
    row = summary.loc[baseline, "auto-market", "brier"]
    assert row["ratio"] == pytest.approx(np.sqrt(np.prod(ratios)))
    assert (row["better"], row["worse"], row["worst_dataset"]) == (1, 1, "02")
    assert row["worst_ratio"] == pytest.approx(ratios[1])


@pytest.mark.parametrize(
    "text",
    [
        "1 won",
        "1 lost",
        "▲0.600",
        "▼0.050",
        "Fixed test sets (02)",
        "10 of each data set",
        "sklearn.ensemble.RandomForestClassifier()",
    ],
)
def test_page_text(report, text):
    _, page = report
    assert text in page


def test_synthetic_error_against_rf(report):
    tables, _ = report
    row = tables["synthetic_summary"].set_index("method").loc["$x^$"]
    assert list(row[["ratio", "above_rf", "better", "worse"]]) == pytest.approx([0.5, 1, 1, 1])


@pytest.fixture(scope="module")
def single_run_report(tmp_path_factory):
    runs = [simulate_runs("wine", "forest", 1, error=0.0), simulate_runs("wine", "market", 1)]
    return write_compare_report(pd.concat(runs), tmp_path_factory.mktemp("single_run"))


def test_baseline_with_zero_error(single_run_report):
    tables, _ = single_run_report
    row = tables["summary"].set_index(["method", "metric"]).loc["market", "error"]
    assert np.isnan(row["ratio"])
    assert (row["datasets"], row["tested"], row["worst_ratio"]) == (0, 0, np.inf)


def test_absent_second_baseline(single_run_report):
    _, page = single_run_report
    assert "LightGBM" not in page.split("<h2>This run")[0]


def test_only_synthetic_problems(tmp_path):
    scores = pd.concat(
        simulate_synthetic_runs(0.1, method, 2, l2_error=0.05) for method in ("RF", "market")
    )
    assert "ran on no real data set" in write_compare_report(scores, tmp_path)[1]
