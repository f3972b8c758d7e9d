"""The verdict and the tables of a regression's evaluation."""

import numpy as np
import pandas as pd
import pytest
from simulated import simulate_runs, write_report

from apm.studies.evaluate.residuals import make_coverage_table, make_residual_table
from apm.utils.tasks import Task


def render_verdict(directory, market_rmse, prior_rmse=9.0, scale=1.0):
    tables = []
    for method, rmse in {"forest": 3.0, "market": market_rmse}.items():
        runs = simulate_runs("data", method, 30, brier=rmse, error=2.0, task="regression")
        tables.append(runs.assign(rmse=scale * runs["brier"], mae=scale * runs["error"]))
    scores = pd.concat(tables).assign(r2=0.5, crps=np.nan, coverage=np.nan)
    prior_scores = {"rmse": scale * prior_rmse, "mae": scale * 7}
    write_report(
        "evaluate",
        scores,
        directory,
        writes_page=False,
        prior_scores=prior_scores,
        task=Task.REGRESSION,
        class_count=0,
    )
    return " ".join((directory / "verdict.txt").read_text("utf-8").split())


@pytest.mark.parametrize(
    ("scale", "text"), [(1, "2.400"), (1e5, "240,000"), (1e-15, "2.4e-15"), (1e200, "2.4e+200")]
)
def test_win_at_any_scale(tmp_path, scale, text):
    verdict = render_verdict(tmp_path, 2.4, scale=scale)
    assert "market beat the forest on RMSE, but not clearly on MAE" in verdict
    assert f"market has an RMSE of {text}, -20.0% on the forest's" in verdict


def test_no_winner_without_beating_mean(tmp_path):
    verdict = render_verdict(tmp_path, 2.4, prior_rmse=2.4)
    assert verdict.startswith("Verdict: nothing beat guessing")
    assert "Always giving the mean target has an RMSE of 2.400" in verdict


def test_residual_is_target_minus_prediction():
    rows = pd.DataFrame({"prediction": np.arange(3000.0), "target": 3 * np.arange(3000.0)})
    table = make_residual_table({"a": rows})
    assert len(table) == 2000
    np.testing.assert_array_equal(table["residual"], 2 * table["prediction"])


def test_coverage_by_quintile():
    rows = pd.DataFrame({"prediction": range(10), "target": range(10)})
    quantiles = {"q_0.05": 0, "q_0.25": 3, "q_0.5": 4, "q_0.75": 5, "q_0.95": 8}
    table = make_coverage_table({"points": rows, "intervals": rows.assign(**quantiles)})
    assert set(table["method"]) == {"intervals"}
    columns = ["nominal", "rows", "coverage", "mean_width"]
    assert table.query("quintile == 0")[columns].to_numpy().tolist() == [
        [0.5, 10, 0.3, 2],
        [0.9, 10, 0.9, 8],
    ]
    assert list(table.query("quintile > 0 and nominal == 0.9")["coverage"]) == [1, 1, 1, 1, 0.5]
