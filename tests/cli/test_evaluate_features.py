"""`apm evaluate` with extracted features, weights and a positive class, in this process."""

import html
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from apm.datasets import file_reading
from tests.cli.helpers import run_apm


def generate_table():
    """A loan is bad if it was taken on a Sunday. Each bad one has the weight of six others."""
    rng = np.random.default_rng(0)
    taken = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(35_000, size=350), "h")
    is_bad = taken.day_of_week == 6
    return pd.DataFrame(
        {
            "taken": taken,
            "note": [f"call {row % 17} of {row}" for row in range(350)],
            "amount": np.where(is_bad, 6, 1),
            "status": np.where(is_bad, "bad", "good"),
        }
    )


@pytest.fixture(scope="module", autouse=True)
def read_paths(tmp_path_factory):
    """The files that the command has parsed."""
    paths = []
    read_raw_table = file_reading.read_raw_table

    def record_read(file):
        paths.append(file.path.name)
        return read_raw_table(file)

    with chdir(tmp_path_factory.mktemp("user")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_reading, "read_raw_table", record_read)
        generate_table().to_csv("loans.csv", index=False)
        options = "--methods market boosting --repetitions 2 --cores 1 --weight amount"
        run_apm(f"evaluate loans.csv --target status --out out {options}")
        yield list(paths)


def test_file_is_read_once(read_paths):
    assert read_paths == ["loans.csv"]


def test_every_method_gets_features():
    assert (pd.read_csv("out/summary.csv")["roc_auc"] > 0.97).all()


def test_scores_are_weighted():
    assert pd.read_csv("out/tables/guessing.csv")["brier"].item() == pytest.approx(0.5, abs=0.02)


def test_importances_by_original_column():
    importances = pd.read_csv("out/tables/importances.csv")
    assert importances.groupby("method")["column"].agg(list).tolist() == [["taken", "note"]] * 3


def test_report_shows_thresholds():
    assert set(pd.read_csv("out/tables/thresholds.csv")["positive_class"]) == {"bad"}
    assert "<h2>Precision and recall</h2>" in Path("out/report.html").read_text()


def test_snippets_run():
    snippets = re.findall(r"(?s)<pre[^>]*>(from apm.*?)</pre>", Path("out/report.html").read_text())
    assert len(snippets) == 3
    for snippet in snippets:
        variables = {}
        exec(html.unescape(snippet), variables)
        table = variables["table"]
        assert "sample_weight" in snippet
        assert variables["model"].score(table.features, table.labels) > 0.95


def test_unknown_positive_class_rejected():
    with pytest.raises(SystemExit, match="Did you mean 'bad'"):
        run_apm("evaluate loans.csv --target status --out out --positive-class bads")
