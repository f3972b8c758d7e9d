import numpy as np
import pandas as pd
import pytest
from simulated import (
    simulate_published_runs,
    write_report,
)

from apm.io.result_tables import read_tables
from apm.studies.config import load_config


def write_ablation_report(runs_by_variant, output_directory):
    """Return CB's gaps by variant, and the page."""
    scores = pd.concat(runs.assign(variant=name) for name, runs in runs_by_variant.items())
    config = load_config({"ablation": {"variants": {"sphere": {"description": "About <sphere>"}}}})
    page = write_report("ablation", scores, output_directory, config)
    gaps = read_tables(output_directory)["gaps"]
    return gaps.query("market == 'CB'").set_index("variant"), page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    published = simulate_published_runs(2, [0.1, 0.2], ["car", "sonar"])
    car = published[published["dataset"] == "car"]
    synthetic = published[published["dataset"] == "synthetic"]
    offsets = published["dataset"].map({"car": 0.01, "sonar": 0.03, "synthetic": 0})
    runs_by_variant = {
        "sphere": synthetic.assign(l2_error=synthetic["l2_error"] - 0.002),
        "reconstruction": published.assign(error=published["error"] + offsets),
        "one-hot": car.assign(error=car["error"] + 0.015),
    }
    return write_ablation_report(runs_by_variant, tmp_path_factory.mktemp("ablation"))


def test_baseline_variant_is_first(report):
    gaps, _ = report
    assert list(gaps.index) == ["reconstruction", "sphere", "one-hot"]


def test_gaps_cover_each_variants_runs(report):
    gaps, _ = report
    np.testing.assert_allclose(gaps["figure4_gap"], [0, 0.002, np.nan], atol=1e-9)
    np.testing.assert_allclose(gaps["table1_gap"], [2, np.nan, 1.5])


def test_change_uses_shared_datasets(report):
    gaps, _ = report
    # Its gap is smaller than the baseline's only because it omits sonar. On car it is larger.
    assert gaps["table1_change"]["one-hot"] == pytest.approx(0.5)


def test_description_is_escaped(report):
    _, page = report
    assert "About &lt;sphere&gt;" in page


def test_no_published_values(tmp_path):
    wine = simulate_published_runs(2, [], ["car"]).assign(dataset="wine")
    gaps, page = write_ablation_report({"reconstruction": wine}, tmp_path)
    assert gaps[["figure4_gap", "table1_gap"]].isna().all(axis=None)
    assert "Gap on" not in page
    assert "<figure" not in page
