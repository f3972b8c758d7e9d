import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import (
    SPECIAL_NAMES,
    simulate_runs,
    write_report,
)

from apm.datasets.metadata import ColumnInfo, ColumnRole, ExcludedRows, Leak, LeakType
from apm.datasets.sources import FileSource
from apm.io.result_tables import read_csv
from apm.studies.evaluate.scoring import SCORINGS
from apm.studies.evaluate.tables import make_reliability_table, make_summary_table
from apm.utils.tasks import Task

# The page allows no script, so this one loads it in an iframe and reports its rendered state.
PROBE_PAGE = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe width="{width}" srcdoc="{page}" onload="
  const page = this.contentDocument;
  document.querySelector('pre').textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: page.scripts.length,
    images: [...page.images].map(image => image.naturalWidth > 0),
    text: page.body.innerText,
  }});
  this.remove();
"></iframe>"""


def simulate_market_and_forest(repetitions=30, split="random", **scores):
    methods = {"forest": {}, "market": scores}
    return pd.concat(
        simulate_runs("data", method, repetitions, split=split, **means)
        for method, means in methods.items()
    )


@pytest.fixture
def render_verdict(tmp_path):
    def write_verdict(scores, **options):
        write_report("evaluate", scores, tmp_path, writes_page=False, **options)
        return " ".join((tmp_path / "verdict.txt").read_text("utf-8").split())

    return write_verdict


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("a {path} with spaces")
    brier_scores = {"forest": 0.3, "=1+1": 0.1, "$x^$": 0.2, SPECIAL_NAMES[0]: 0.4}
    scores = pd.concat(
        simulate_runs(SPECIAL_NAMES[0], name, 10, brier=brier)
        for name, brier in brier_scores.items()
    )
    write_report(
        "evaluate",
        scores,
        directory,
        file_source=FileSource(file="my table.csv", target="long" * 30),
        target_column="long" * 30,
        credit=None,
        doi=None,
        licence=None,
        columns=[ColumnInfo(name, "text", ColumnRole.IGNORED) for name in SPECIAL_NAMES],
        leaks=[Leak(LeakType.TARGET_LEAK, SPECIAL_NAMES[0] + "long" * 30)],
        excluded_rows=[ExcludedRows("the label is empty", 7)],
    )
    return directory


def test_best_method_is_first(output_directory):
    assert list(read_csv(output_directory / "summary.csv")["brier"]) == pytest.approx(
        [0.1, 0.2, 0.3, 0.4]
    )
    assert re.search(
        r"^=1\+1 +20.00% +0.1000", (output_directory / "verdict.txt").read_text("utf-8"), re.M
    )


def test_page_has_best_snippet(output_directory):
    page = (output_directory / "report.html").read_text("utf-8")
    snippet = page.split('<pre id="best">')[1].split("</pre>")[0]
    assert "Model(name='=1+1')" in html.unescape(snippet)


@pytest.mark.parametrize("name", ["summary.csv", "tables/reliability.csv"])
def test_formulas_are_escaped(output_directory, name):
    methods = set(pd.read_csv(output_directory / name)["method"])
    assert "'=1+1" in methods
    assert "=1+1" not in methods


def test_corrected_test_rejects_noise(render_verdict):
    scores = simulate_market_and_forest(100, brier=0.2985, error=0.199)
    forest, market = (brier for _, brier in scores.groupby("method")["brier"])
    assert stats.ttest_rel(forest, market).pvalue < 0.01
    assert "nothing beat the forest" in render_verdict(scores)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"brier": 0.2}, "market beat the forest on probabilities, but not clearly on error rate"),
        ({"brier": 0.2, "error": 0.1}, "on probabilities and on error rate"),
        ({"brier": 0.4, "error": 0.1}, "on error rate, but lost on probabilities"),
        ({"brier": 0.4}, "Probabilities (Brier score): worse than the forest with market"),
        ({"brier": 0.2, "repetitions": 1}, "too few distinct runs to tell"),
        ({"status": "error"}, "market failed on 30 of 30 splits, where it is scored as guessing"),
        ({"brier": 0.24}, "Brier score of 0.2400, -20.0% on the forest's (95% interval: -2"),
        ({"brier": 0.1, "split": "time"}, "Verdict: cannot tell. Method"),
    ],
)
def test_verdict_text(scores, expected, render_verdict):
    assert expected in render_verdict(simulate_market_and_forest(**scores))


def test_no_winner_without_beating_prior(render_verdict):
    verdict = render_verdict(
        simulate_market_and_forest(brier=0.2), prior_scores={"brier": 0.2, "roc_auc": 0.8}
    )
    assert verdict.startswith("Verdict: nothing beat guessing")
    assert "beat the forest" not in verdict


def test_constant_gain_beats_prior(render_verdict):
    scores = simulate_market_and_forest().assign(error=0.0, brier=0.0, roc_auc=1.0)
    scores.loc[scores["method"] == "market", ["error", "brier", "roc_auc"]] = 0.5
    assert "guessing, so" not in render_verdict(scores)


def test_unconfirmed_large_gain(render_verdict):
    verdict = render_verdict(simulate_runs("data", "forest", 2, noise=0.2, roc_auc=[0.7, 0.9]))
    assert verdict.startswith("Verdict: cannot tell")


def test_leak_warnings_precede_verdict(render_verdict):
    leaks = [
        Leak(LeakType.TARGET_LEAK, "refund"),
        Leak(LeakType.REPEATED_ID, "who"),
        Leak(LeakType.DUPLICATE_ROWS, row_count=30),
    ]
    verdict = render_verdict(simulate_market_and_forest(), leaks=leaks)
    phrases = ["'refund' gives the answer", "'who' looks like an id", "30 rows of 1,000", "Verdict"]
    assert sorted(phrases, key=verdict.index) == phrases


def test_perfect_scores_are_identical(render_verdict):
    verdict = render_verdict(simulate_market_and_forest().assign(error=0.0, brier=0.0))
    assert "nothing beat the forest" in verdict
    assert "Error rate: identical to the forest with market" in verdict


@pytest.mark.parametrize("method", ["forest", "market"])
def test_single_run_has_no_verdict(method, tmp_path):
    write_report("evaluate", simulate_runs("data", method, 1), tmp_path)
    assert "Verdict: none" in (tmp_path / "report.html").read_text("utf-8")
    assert read_csv(tmp_path / "summary.csv")["error_low"].isna().all()


def test_intervals_allow_for_overlap():
    scores = simulate_runs("data", "forest", 10)
    (row,) = make_summary_table(scores, SCORINGS[Task.CLASSIFICATION]).itertuples()
    margin = stats.t.isf(0.025, 9) * scores["brier"].std() * np.sqrt(1 / 10 + 100 / 900)
    assert (row.brier_low, row.brier_high) == pytest.approx((0.3 - margin, 0.3 + margin))


def test_reliability_pools_nonempty_bins():
    bins = {
        "bin_rows": [[0, 1, 0], [0, 3, 2]],
        "bin_confidence": [[0, 0.4, 0], [0, 1.6, 1.8]],
        "bin_correct": [[0, 1, 0], [0, 0, 2]],
    }
    table = make_reliability_table(simulate_runs("data", "forest", 2, **bins))
    np.testing.assert_allclose(table.drop(columns="method"), [[1, 4, 0.5, 0.25], [2, 2, 0.9, 1]])


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [360, 1280])
def test_page_in_browser(output_directory, width, tmp_path):
    probe = tmp_path / "probe.html"
    source = html.escape((output_directory / "report.html").read_text("utf-8"))
    probe.write_text(PROBE_PAGE.format(width=width, page=source), encoding="utf-8")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *(f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", probe.as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120, text=True).stdout
    page_state = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert (page_state["overflow"], page_state["scripts"], page_state["images"]) == (
        0,
        0,
        [True, True],
    )
    for text in [*SPECIAL_NAMES, "Left out, 7 rows: the label is empty", "=1+1 beat the forest"]:
        assert text in page_state["text"]
