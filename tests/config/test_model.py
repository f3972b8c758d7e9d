"""The types that the config accepts, and its one-line errors."""

import re
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
import yaml

from apm.errors import UserError
from apm.studies.config import load_config, merge_with_defaults, parse_config

# It has a key of every type, in every kind of section.
OVERRIDES = yaml.safe_load("""
seed: 1
eta: 0.1
forest: apm
runs_per_job: 10
real: {trees: 3, test_fraction: 0.2, run: [iris]}
dask: {jobqueue: {kind: slurm, jobs: 1, options: {}}}
datasets:
  table: {file: a.csv, target: y, types: {zip: category}, header: 1, ignore: [id]}
  drawn: {generator: lab.draw, params: {}, train_rows: 10}
  suite: {openml_suite: 99}
  yeast: {drop: [0], categorical: [{columns: [1]}]}
methods:
  model: {estimator: lab.Model, params: {}, grid: {}, input: codes, files: [a.txt]}
markets:
  MB: {betting: {function: lab.bet}, epochs: 1}
studies:
  mine:
    datasets: [iris]
    methods: [model]
    splits: {kind: k-fold, folds: 3, repeats: 1, stratified: false}
    metrics: [{function: lab.score, direction: lower}]
    time_limit: 1.5
ablation:
  variants:
    small: {description: Small, settings: {real: {trees: 2}}}
""")
BASE_CONFIG = merge_with_defaults(OVERRIDES)
JARGON = re.compile(r"pydantic|Input|instance of|valid |validat|dictionary|[a-z]Config|Source|\.\[")


def iter_paths(value):
    """Yield the keys and indices that lead to each nested value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (key,)
            yield from ((key, *path) for path in iter_paths(item))


def format_path(path):
    return ".".join(map(str, path))


def get_value(config, path):
    return reduce(getitem, path, config)


def replace_value(config, path, value):
    config = deepcopy(config)
    get_value(config, path[:-1])[path[-1]] = value
    return config


def get_error_message(overrides):
    with pytest.raises(UserError) as raised:
        load_config(overrides)
    return str(raised.value)


def list_wrong_values(valid_value):
    if isinstance(valid_value, bool):
        return [1, "yes", [True]]
    if isinstance(valid_value, list):
        return [True, 3, "text", {"key": 1}]
    if isinstance(valid_value, dict):
        return [True, 3, ["item"]]
    if isinstance(valid_value, int):
        return [True, 2.5, [3], {"key": 1}]
    return [True, ["item"]]


@pytest.mark.parametrize("path", list(iter_paths(OVERRIDES)), ids=format_path)
def test_wrong_type_names_key_and_value(path):
    for value in list_wrong_values(get_value(OVERRIDES, path)):
        with pytest.raises(UserError) as raised:
            parse_config(replace_value(BASE_CONFIG, path, value))
        message = str(raised.value)
        assert message.startswith(f"config: {format_path(path)}: should be ")
        assert message.endswith(f"; got {value!r}.")
        assert "\n" not in message
        assert not JARGON.search(message)
        assert raised.value.__suppress_context__


@pytest.mark.parametrize(
    "path",
    [
        *(("real",), ("dask",), ("datasets",), ("methods",), ("studies",)),
        *(("datasets", "table"), ("methods", "model", "params"), ("studies", "mine", "splits")),
        ("ablation", "variants", "small", "settings", "real"),
    ],
    ids=format_path,
)
def test_null_section_rejected(path):
    expected = f"config: {format_path(path)}: should be a mapping of keys to values; got None."
    assert get_error_message(replace_value(OVERRIDES, path, None)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("epochs: yes", "epochs: should be an integer; got True."),
        ("epochs: .inf", "epochs: should be an integer; got inf."),
        ("epochs: -1.0", "epochs: should be greater than or equal to 0; got -1."),
        ("eta: fast", "eta: should be a number; got 'fast'."),
        ("mirror: 5.0", "mirror: should be a string; got 5.0."),
        ("forest: oak", "forest: should be 'apm' or 'scikit-learn'; got 'oak'."),
        ("real: {run: iris}", "real.run: should be a list; got 'iris'."),
        ("real: {run: []}", "real.run: should not be empty; got []."),
        ("real: {run: [car, car]}", "real.run: 'car' is listed twice; expected distinct items."),
        ("methods: {a: {}}", "the key methods.a.estimator is required."),
        ("methods: {1: {}}", "methods.1: the key should be a string; got 1."),
        (
            'methods: {"a\\nb": {}}',
            "methods.a b: the key should be a name of letters, digits, `_` and `-` that starts "
            "with a letter or digit; got 'a\\nb'.",
        ),
    ],
)
def test_error_message(text, expected):
    assert get_error_message(yaml.safe_load(text)) == f"config: {expected}"


def test_error_omits_credentials():
    message = get_error_message({"dask": [{"api_key": "abc"}, "https://ann:xyz@host.invalid"]})
    assert message.endswith("got [{'api_key': 'REDACTED'}, 'https://host.invalid'].")


@pytest.mark.parametrize(
    "path",
    [path for path in iter_paths(OVERRIDES) if type(get_value(OVERRIDES, path)) is int],
    ids=format_path,
)
def test_integral_float_accepted(path):
    config = parse_config(replace_value(BASE_CONFIG, path, 5.0))
    assert get_value(config.to_raw(), path) == 5


def test_exponent_notation_gives_integer():
    tree_count = load_config(yaml.safe_load("real: {trees: 1e2}")).real.trees
    assert tree_count == 100
    assert isinstance(tree_count, int)
