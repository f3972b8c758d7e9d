"""Simulated inputs for the reports."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from apm.config.methods import EstimatorConfig
from apm.config.studies import SplitsConfig
from apm.datasets.metadata import ColumnInfo, ColumnRole, DatasetMetadata
from apm.engine.failure_table import make_failure_table
from apm.engine.score_table import PRIOR_BASELINE
from apm.engine.study_spec import Experiment
from apm.evaluation.method_spec import EstimatorSpec
from apm.stats.paired_tests import get_blocks_column
from apm.studies.config import SYNTHETIC, load_config
from apm.studies.provenance import Hardware, Provenance
from apm.studies.registry import define_study
from apm.studies.report_context import ReportContext
from apm.studies.study import COMMON_FILES
from apm.utils.paths import PUBLISHED_DIRECTORY

CONFIG = load_config({"evaluate": {"dataset": "iris"}})
# Names that HTML, block_factorssheets, LaTeX, Matplotlib or a CSV parser could misinterpret.
SPECIAL_NAMES = ["<script>alert(1)</script>", "=1+1", "50%_a", "$x^$", "NA", "01"]
PRIOR_SCORES = {"error": 0.5, "brier": 0.5, "roc_auc": 0.5, "fit_seconds": np.nan}


def simulate_runs(dataset, method, repetitions, noise=0.01, **columns):
    """Return scores with exactly the means in `columns`, and a relative deviation of `noise`."""
    scores = {"error": 0.2, "brier": 0.3, "log_loss": 0.5, "calibration_error": 0.05}
    scores |= {"l2_error": np.nan, "fit_seconds": 0.5, "predict_seconds": 0.01}
    table = pd.DataFrame(
        {
            "dataset": dataset,
            "bayes_error": np.nan,
            "method": method,
            "repetition": range(repetitions),
            "seed": range(repetitions),
            "split": "random",
            "status": "ok",
            "cause": None,
            "train_fraction": 1.0,
            "fit_wall_seconds": 0.6,
            "predict_wall_seconds": 0.02,
            "peak_memory_mb": 300.0,
            "train_rows": 900,
            "test_rows": 100,
            "bin_rows": [[0] * 5 + [20] * 5] * repetitions,
            "bin_confidence": [[0] * 5 + [11, 13, 15, 17, 19]] * repetitions,
            "bin_correct": [[0] * 5 + [10, 14, 16, 18, 20]] * repetitions,
        }
        | scores
        | columns
    )
    rng = np.random.default_rng(list(f"{dataset}{method}{columns}".encode()))
    perturbations = rng.normal(0, noise, (repetitions, len(scores)))
    table[list(scores)] *= 1 + perturbations - perturbations.mean(axis=0)
    table["roc_auc"] = table.get("roc_auc", 1 - table["error"])
    if columns.get("split") == "fixed":
        for metric in ("error", "brier", "log_loss"):
            block_factors = 1 + 0.1 * np.linspace(-1, 1, 50)
            table[get_blocks_column(metric)] = list(np.outer(table[metric], block_factors))
    return table


def simulate_synthetic_runs(bayes_error, method, repetitions, **columns):
    return simulate_runs(
        SYNTHETIC, method, repetitions, bayes_error=bayes_error, split="independent", **columns
    )


def simulate_published_runs(repetitions, bayes_errors, datasets, noise=0.01):
    """Return scores whose means are the published numbers."""
    figure4 = pd.read_csv(PUBLISHED_DIRECTORY / "figure4.csv").query("bayes_error in @bayes_errors")
    table1 = pd.read_csv(PUBLISHED_DIRECTORY / "table1.csv").query("market not in ['ADB', 'RFB']")
    tables = [
        simulate_synthetic_runs(
            bayes_error, market, repetitions, noise=noise, l2_error=l2, error=bayes_error + excess
        )
        for bayes_error, market, l2, excess in figure4.itertuples(index=False)
    ]
    for row in table1[table1["dataset"].isin(datasets)].itertuples():
        split = "fixed" if row.dataset in ("poker", "satimage") else "random"
        error = row.error / 100
        tables.append(
            simulate_runs(row.dataset, row.market, repetitions, noise, error=error, split=split)
        )
    return pd.concat(tables, ignore_index=True)


def make_metadata(name, **fields):
    metadata = DatasetMetadata(
        name=name,
        row_count=1000,
        feature_count=9,
        class_count=2,
        credit="The donor",
        doi="10.24432/C5HP4Z",
        licence="CC BY 4.0",
        note="Run on 100,000 test rows." if name == "poker" else None,
        file_hashes={"data.csv": "ab" * 32},
        columns=[ColumnInfo("age", "number", ColumnRole.FEATURE)],
        split_description="some splits",
    )
    return replace(metadata, **fields)


def write_report(
    study_name,
    scores,
    output_directory,
    config=CONFIG,
    writes_page=True,
    triangle_accuracy=1.0,
    prior_scores=PRIOR_SCORES,
    **metadata_fields,
):
    """Write a study's tables and, if `writes_page`, check and return its page."""
    scores = scores.reset_index(drop=True)
    study = define_study(config, study_name)
    if study_name == "evaluate":  # Its page has a snippet for each method.
        methods = list(map(_make_method_spec, scores["method"].unique()))
        study.spec = replace(study.spec, experiments=[Experiment([], methods, SplitsConfig())])
    splits = scores.drop_duplicates(["dataset", "repetition"])
    hardware = Hardware("A processor", 2, 8.0, "Linux")
    context = ReportContext(
        study=study,
        scores=scores,
        prior_scores=splits.assign(method=PRIOR_BASELINE, **prior_scores),
        failures=make_failure_table({}, scores),
        metadata={
            name: make_metadata(name, **metadata_fields)
            for name in scores["dataset"].unique()
            if name != SYNTHETIC
        },
        provenance=Provenance(config.to_raw(), "1.2.3", None, {"numpy": "2.0"}, {}, hardware, {}),
        output_directory=output_directory,
    )
    with patch(
        "apm.studies.paper.tables.write_demonstrations",
        lambda _: _write_demonstration_tables(output_directory, triangle_accuracy),
    ):
        if not writes_page:
            with patch.object(ReportContext, "write_page"):
                study.write_report(context)
            return None
        study.write_report(context)
    expected_files = set(study.list_outputs().list_all_files()).difference(COMMON_FILES)
    assert [file for file in expected_files if not (output_directory / file).is_file()] == []
    page = (output_directory / "report.html").read_text("utf-8")
    _check_page(page.split("<h2>This run")[0])
    return page


def _make_method_spec(name):
    config = EstimatorConfig(estimator="a.Model", params={"name": name})
    return EstimatorSpec(names=(name,), config=config)


def _write_demonstration_tables(output_directory, triangle_accuracy):
    """Write the tables of Figures 2 and 3, which do not depend on the scores."""
    directory = output_directory / "tables"
    directory.mkdir(parents=True, exist_ok=True)
    price = np.linspace(0, 1, 201)
    bets = {
        "constant": (0.2, 0.8),
        "linear": (0.2 * (1 - price), 0.8 * price),
        "aggressive": (np.clip((0.2 - price) * 100, 0, 1), np.clip((price - 0.2) * 100, 0, 1)),
    }
    pd.concat(
        pd.DataFrame({"betting": name, "price": price, "bet_on_1": bet_on_1, "bet_on_0": bet_on_0})
        for name, (bet_on_1, bet_on_0) in bets.items()
    ).to_csv(directory / "betting.csv", index=False)
    stages = {"stage": ["before", "after"], "accuracy": [0.55, triangle_accuracy], "points": 2000}
    pd.DataFrame(stages).to_csv(directory / "triangle.csv", index=False)
    x, y = np.random.default_rng(0).random((2, 2000))
    is_inside = (y > 0.1) & (y < 0.9 - 2 * abs(x - 0.5))
    prices = {"price_before": (2 + is_inside) / 3, "price_after": 0.1 + 0.9 * is_inside}
    points = pd.DataFrame({"x": x, "y": y, "inside": is_inside} | prices)
    points.to_csv(directory / "triangle_points.csv", index=False)


def _check_page(page):
    """Check the invariants of every page, whichever runs it reports."""
    figure_numbers = re.findall(r"<b>Figure (\d+)\.", page)
    assert figure_numbers == [str(index + 1) for index in range(page.count("<figure"))]
    assert not re.search(r"</h2>\s*(<h2|$)", page), "A section is empty."
    assert not re.search(r"\b0 (data set|level|run)s", page)
    assert '<h2 id="terms">' in page
