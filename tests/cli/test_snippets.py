"""The report's Python snippets run, and fit the models that were evaluated."""

import re
from dataclasses import replace
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

from apm import TableEncoder
from apm.config.references import build_estimator
from apm.datasets.sources import DownloadOptions
from apm.datasets.user_file import read_table
from apm.studies.config import load_config
from apm.studies.evaluate.snippets import generate_snippet
from apm.studies.experiments import resolve_methods

IMPUTER = {"estimator": "sklearn.impute.SimpleImputer", "params": {"missing_values": np.nan}}
STEPS = [["fill", IMPUTER], ["it's", {"estimator": "sklearn.naive_bayes.GaussianNB"}]]
PIPELINE = {
    "estimator": "sklearn.pipeline.Pipeline",
    "params": {"steps": STEPS, "fill__strategy": "median"},
}
CUSTOM_MARKET = {"betting": {"function": "naive.compute_custom_bet"}, "epochs": 1}
CONFIG = load_config({"markets": {"MB": CUSTOM_MARKET}, "methods": {"nested": PIPELINE}})


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / 'it\'s "{a}"\\.csv'
    indices = np.arange(60)
    columns = {
        "x": np.where(indices % 11, indices % 2 * 5 + indices % 3, np.nan),
        "town": np.resize(["Bern", "Lyon", "Oslo"], 60),
        "leak'": indices % 2,
        "subject": indices // 4,
        "y": np.resize(["a", "b"], 60),
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return read_table(path, "y", ignore=["leak'"], group="subject")


def run_snippet(method_name, config, table, table_path=None):
    """Check the snippet's table and accuracy, and return its model without any encoder."""
    specs = resolve_methods(config, config.method_names)
    (spec,) = (spec for spec in specs if method_name in spec.names)
    interface = spec.create_method().check()
    namespace = {}
    exec(generate_snippet(spec, method_name, table.metadata, table_path, interface), namespace)
    model = namespace["model"]
    pd.testing.assert_frame_equal(namespace["table"].features, table.features)
    assert np.mean(model.predict(table.features) == table.labels) > 0.7
    return model[-1] if "features" in getattr(model, "named_steps", {}) else model


def format_without_addresses(model):
    return re.sub("0x[0-9A-Fa-f]+", "", repr(model))


@pytest.mark.parametrize("method_name", sorted(CONFIG.methods.keys() - {"quantile-forest"}))
def test_configured_method(method_name, table):
    method = CONFIG.methods[method_name]
    pytest.importorskip(method.requires or "apm")
    model = run_snippet(method_name, CONFIG, table)
    expected = build_estimator(method.estimator, method.params)
    expected.fit(TableEncoder().fit_transform(table.features), table.labels)
    assert format_without_addresses(model) == format_without_addresses(expected)


@pytest.mark.parametrize(
    ("market", "forest", "expected"),
    [
        ("RF", "apm", ("constant", 0, "ForestClassifier")),
        ("MB", "apm", (naive.compute_custom_bet, 1, "ForestClassifier")),
        ("LB", "scikit-learn", ("linear", 3, "RandomForestClassifier")),
    ],
)
def test_paper_market(market, forest, expected, table):
    model = run_snippet(market, CONFIG.apply_overrides({"forest": forest, "epochs": 3}), table)
    assert (model.betting, model.epochs, type(model.estimator).__name__) == expected


def test_workflow_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = CONFIG.get_source("iris").read(DownloadOptions(tmp_path))
    table.save("iris.parquet")
    assert run_snippet("forest", CONFIG, table, Path("iris.parquet")).n_classes_ == 3


@pytest.mark.parametrize("input_format", [None, "codes"])
def test_snippet_passes_groups(table, input_format):
    method = {"estimator": "apm.ForestClassifier", "input": input_format}
    config = CONFIG.apply_overrides({"methods": {"trees": method}})
    in_bag = run_snippet("trees", config, table).in_bag().reshape(-1, 15, 4)
    assert (in_bag.all(axis=2) == in_bag.any(axis=2)).all()


def test_snippet_sets_duplicates(table):
    source = table.metadata.file_source.model_copy(update={"copies": "ordinary"})
    table = replace(table, metadata=replace(table.metadata, file_source=source))
    assert run_snippet("market", CONFIG, table).duplicates == "independent"
