"""Loading the whole config, and the checks between its sections."""

from pathlib import Path

import pytest
import yaml

from apm.config.merging import read_config_file
from apm.errors import UserError
from apm.studies.config import load_config
from apm.studies.registry import define_study, list_study_names
from apm.utils.paths import WORKFLOW_ROOT

TESTS_DIRECTORY = Path(__file__).parents[1]
CONFIG_PATHS = [
    TESTS_DIRECTORY / "config" / "config_0_1.yaml",
    TESTS_DIRECTORY / "released_0_2" / "config.yaml",
    *sorted(WORKFLOW_ROOT.glob("config/examples/*.yaml")),
]


@pytest.fixture(scope="module", params=CONFIG_PATHS, ids=lambda path: path.name)
def example_config(request):
    """The config of an earlier release, or an example."""
    return load_config(read_config_file(request.param) | {"evaluate": {"dataset": "iris"}})


def test_example_defines_its_studies(example_config):
    for name in list_study_names(example_config):
        assert define_study(example_config, name).spec.experiments


def test_example_keeps_paper_experiments(example_config):
    expected = define_study(load_config({}), "paper").spec.experiments
    assert define_study(example_config, "paper").spec.experiments == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"real": {"repetition": 3}}, "'repetition' in real. Did you mean 'repetitions'"),
        ({"real": {"run": ["sonnar"]}}, "Did you mean 'sonar'"),
        ({"epsilon": 0}, "epsilon: should be greater than 0; got 0"),
        ({"eta": 5}, "eta: should be less than or equal to 1; got 5"),
        ({"compare": {"methods": ["markets"]}}, "must include the baseline"),
        (
            {"studies": {"tables": {"datasets": ["iris"], "methods": ["forest"]}}},
            "'tables' is taken",
        ),
        ({"markets": {"forest": {"betting": "linear"}}}, "both a market and a method"),
        ({"markets": {"MB": {"betting": {"fuction": "a.b"}}}}, "markets.MB.betting"),
    ],
)
def test_invalid_config_rejected(overrides, message):
    with pytest.raises(UserError, match=message):
        load_config(overrides)


def test_exponent_notation_is_numeric():
    overrides = yaml.safe_load("{eta: 1e-2, methods: {forest: {grid: {ccp_alpha: [1e-3]}}}}")
    config = load_config(overrides)
    assert config.eta == 0.01
    assert config.methods["forest"].grid == {"ccp_alpha": [0.001]}


def test_command_line_mapping_is_numeric():
    config = load_config({"real": {"repetitions": "10"}}, ["real={repetitions: 10}"])
    assert config.real.repetitions == 10


def test_other_source_type_replaces_builtin():
    entry = {"file": "a.csv", "target": "1e5"}
    assert load_config({"datasets": {"car": entry}}).datasets["car"].to_raw() == entry


def test_partial_entry_updates_builtin():
    source = load_config({"datasets": {"yeast": {"drop": []}}}).datasets["yeast"]
    assert source.drop == []
    assert source.classes == 10


@pytest.mark.filterwarnings("error")
def test_float_seed_keeps_its_text():
    config = load_config({"seed": "1e3"})
    assert str(config.apply_overrides({"epochs": 1}).seed) == "1000.0"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"params": {"max_features": 1}}, "apm.ForestRegressor"),
        ({"estimator": "sklearn.ensemble.RandomForestClassifier"}, "apm.ForestRegressor"),
        ({"estimator": "lab.Forest"}, None),
    ],
)
def test_other_estimator_does_not_inherit_regressor(entry, expected):
    changed = load_config({"methods": {"forest": entry}}).methods["forest"]
    derived = load_config({"methods": {"mine": {"base": "forest", **entry}}}).methods["mine"]
    assert changed.regressor == derived.regressor == expected
