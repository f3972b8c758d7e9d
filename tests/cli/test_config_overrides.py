"""The config that `apm evaluate` derives from its options and from the table's size."""

import pytest
import yaml

from apm.cli.arguments import parse_arguments
from apm.cli.config_overrides import (
    DATASET_NAME,
    format_fit_command,
    make_evaluate_config,
)
from apm.config.methods import EstimatorConfig
from apm.datasets.metadata import DatasetMetadata
from apm.datasets.sources import FileSource
from apm.studies.evaluate.large_tables import (
    limit_repetition_count,
    list_baseline_notes,
    select_fast_baseline,
)
from apm.utils.paths import DEFAULT_CONFIG_PATH
from apm.utils.tasks import Task

EVALUATE = ["evaluate", "a.csv", "--target", "label", "--out", "out"]
DEFAULT_OPTIONS = parse_arguments(EVALUATE)


def make_metadata(row_count, task=Task.CLASSIFICATION):
    return DatasetMetadata(name="a", row_count=row_count, feature_count=1, class_count=2, task=task)


def make_config(*arguments):
    return make_evaluate_config(parse_arguments([*EVALUATE, *map(str, arguments)]))


def test_default_config_file_changes_nothing():
    assert make_config("--configfile", DEFAULT_CONFIG_PATH) == make_config()


def test_options_override_config_file(tmp_path):
    path = tmp_path / "my.yaml"
    overrides = {"seed": 5, "evaluate": {"repetitions": 4, "test_fraction": 0.5}}
    path.write_text(yaml.safe_dump(overrides))
    config = make_config("--configfile", path, "--seed", 0, "--repetitions", 3)
    assert config.seed == 0
    assert config.evaluate.repetitions == 3
    assert config.evaluate.test_fraction == 0.5


def test_options_define_file_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = FileSource(file=str(tmp_path / "a.csv"), target="label", ignore=["a,b"])
    assert make_config("--ignore", "a,b").datasets[DATASET_NAME] == expected


def test_methods_accept_import_paths():
    config = make_config("--methods", "market,a.Model", "b.Model", "c.market")
    assert config.evaluate.methods == ["forest", "market", "Model", "b-Model", "c-market"]
    assert config.methods["b-Model"] == EstimatorConfig(estimator="b.Model")
    assert config.methods["market"].estimator == "apm.MarketClassifier"


@pytest.mark.parametrize(
    ("row_count", "expected"), [(50, 10), (50_000, 10), (10**5, 5), (10**6, 4)]
)
def test_large_table_limits_repetitions(row_count, expected):
    for requested_count, expected_count in [(10, expected), (2, 2)]:
        config = limit_repetition_count(make_config("--repetitions", requested_count), row_count)
        assert config.evaluate.repetitions == expected_count


@pytest.mark.parametrize(
    ("row_count", "overrides", "expected"),
    [
        (200_000, {}, "forest"),
        (10**6, {}, "apm.ForestClassifier"),
        (10**6, {"params": {"a": 1}}, "forest"),
    ],
)
def test_large_table_replaces_default_baseline(row_count, overrides, expected):
    config = make_config().apply_overrides({"methods": {"forest": overrides}})
    metadata = make_metadata(row_count)
    config = select_fast_baseline(config, metadata)
    assert f"--method {expected} " in format_fit_command(DEFAULT_OPTIONS, "forest", config)
    assert bool(list_baseline_notes(config, metadata)) == (expected != "forest")


def test_large_regression_keeps_baseline():
    config = make_config()
    assert select_fast_baseline(config, make_metadata(10**6, Task.REGRESSION)) == config


def test_fit_command_repeats_task():
    options = parse_arguments([*EVALUATE, "--task", "regression"])
    assert "--task regression" in format_fit_command(options, "forest", make_config())


def test_fit_command_names_customized_forest():
    method = {"estimator": "apm.ForestClassifier", "input": "one-hot"}
    config = make_config().apply_overrides({"methods": {"custom": method}})
    assert "--method custom " in format_fit_command(DEFAULT_OPTIONS, "custom", config)
