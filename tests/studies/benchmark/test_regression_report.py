import numpy as np
import pandas as pd
import pytest
from simulated import simulate_runs, write_report

from apm.io.result_tables import read_csv, read_tables
from apm.studies.config import load_config
from apm.utils.tasks import Task

# On the largest scale `market` is a little worse than `forest`, and on all others much better.
SCALES = [1e-200, 1e-20, 1e-3, 1, 1e3, 1e20, 1e200]
RMSE_RATIOS = [0.5, 0.51, 0.52, 0.53, 0.54, 0.55, 1.01]
COVERAGES = {"forest": np.nan, "market": 0.89, "auto-market": 0.99}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """`forest` has no quantiles."""
    tables = []
    for scale, market_ratio in zip(SCALES, RMSE_RATIOS, strict=True):
        for power, (method, coverage) in enumerate(COVERAGES.items(), start=1):
            ratio = {"forest": 1, "market": market_ratio, "auto-market": 2}[method]
            noise = np.linspace(-1, 1, 5) ** (2 * power - 1) / 1000
            rmse = scale * (ratio + noise)
            crps = rmse / 2 if method != "forest" else np.nan
            columns = {"rmse": rmse, "crps": crps, "coverage": coverage + noise}
            tables.append(simulate_runs(f"scale {scale}", method, 5, task="regression", **columns))
    section = {
        "datasets": ["iris"],
        "methods": list(COVERAGES),
        "baselines": ["forest", "market"],
        "metrics": ["rmse", "crps", "coverage"],
    }
    config = load_config({"studies": {"mine": section}})
    directory = tmp_path_factory.mktemp("mine")
    metadata = {"task": Task.REGRESSION, "class_count": 0}
    write_report("mine", pd.concat(tables), directory, config, prior_scores={}, **metadata)
    return directory


@pytest.fixture(scope="module")
def summary(output_directory):
    return read_csv(output_directory / "summary.csv").set_index("method")


def select_rows(output_directory, table_name, **values):
    table = read_tables(output_directory)[table_name]
    return table[(table[list(values)] == list(values.values())).all(axis="columns")]


def test_errors_are_pooled_as_ratios(summary, output_directory):
    expected = np.exp(np.log(RMSE_RATIOS).mean())
    assert summary.loc["market", "rmse_ratio"] == pytest.approx(expected)
    keys = {"baseline": "forest", "metric": "rmse", "method": "market"}
    (row,) = select_rows(output_directory, "ratios", **keys).itertuples()
    assert (row.ratio, row.worst) == pytest.approx((expected, 1.01))


def test_comparisons_do_not_depend_on_scale(summary, output_directory):
    assert summary.loc["market", "rmse_rank"] == pytest.approx(8 / 7)
    keys = {"baseline": "forest", "metric": "rmse", "method": "market"}
    assert select_rows(output_directory, "wilcoxon", **keys)["p"].item() == pytest.approx(4 / 2**7)
    outcomes = select_rows(output_directory, "tests", **keys)["outcome_holm"]
    assert outcomes.tolist() == ["better"] * 6 + ["worse"]


def test_method_without_quantiles_is_not_ranked(summary):
    assert summary.loc["forest"].filter(regex="crps|coverage").isna().all()
    assert summary.loc["market", ["crps_ratio", "crps_elo"]].tolist() == [1, 1000]


def test_coverage_is_ranked_by_distance_from_nominal(summary, output_directory):
    assert summary["coverage_rank"].dropna().to_dict() == {"market": 1, "auto-market": 2}
    tests = select_rows(output_directory, "tests", metric="coverage")
    assert set(tests["outcome_holm"]) == {"worse"}
    assert "**0.890 (1.0)**" in (output_directory / "summary.md").read_text("utf-8")


def test_number_format_follows_scale(output_directory):
    markdown = (output_directory / "tables/rmse.md").read_text("utf-8")
    assert "| 1.00e-200 ± 7.91e-204 |" in markdown
    assert "| 1000 ± 1 |" in markdown
