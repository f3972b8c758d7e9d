"""Converting the options of `apm evaluate` and `apm fit` to the config."""

import shlex
from argparse import Namespace
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from apm.config.merging import read_config_file
from apm.config.model import RawConfig
from apm.datasets.sources import FileSource
from apm.errors import UserError
from apm.studies.config import BASELINE_METHOD, Config, check_config, load_config, replace_entries
from apm.studies.evaluate.large_tables import FAST_FOREST

# Seeds derive from a data set's name. With a fixed name, renaming a file changes no result.
DATASET_NAME = "table"
# The options of both commands that are keys of `FileSource` with the same name.
_SOURCE_OPTIONS = (
    *("target", "task", "ignore", "keep", "decimal", "dates", "group", "time", "copies"),
    *("header", "worksheet", "encoding", "timezone", "weight"),
)


def make_evaluate_config(options: Namespace) -> Config:
    config = _load_base_config(options)
    section = _select_options(options, "repetitions", "test_fraction", "positive_class")
    section["dataset"] = DATASET_NAME
    if options.methods:
        names = []
        for argument in [BASELINE_METHOD, *_split_method_arguments(options.methods)]:
            config, name = _add_method(config, argument)
            names.append(name)
        section["methods"] = list(dict.fromkeys(names))
    return check_config(config.apply_overrides({"evaluate": section}))


def make_fit_config(options: Namespace) -> tuple[Config, str]:
    """Return the config, and the name that `--method` has in it."""
    return _add_method(_load_base_config(options), options.method)


def get_file_source(config: Config) -> FileSource:
    source = config.get_source(DATASET_NAME)
    assert isinstance(source, FileSource)
    return source


def format_fit_command(options: Namespace, method_name: str, config: Config) -> str:
    """Return the command that fits one of an evaluation's methods, with its reading options."""
    method = config.methods.get(method_name)
    import_paths = [FAST_FOREST, *_split_method_arguments(options.methods or [])]
    plain_entries = [{"estimator": path} for path in import_paths]
    if method and (entry := method.to_raw()) in plain_entries:
        method_name = str(entry["estimator"])  # `apm fit` would not know it by its name.
    values_by_option = _select_options(options, *_SOURCE_OPTIONS, "seed", "configfile") | {
        "method": method_name,
        "out": options.out / "model.apm",
        "type": ["=".join(pair) for pair in options.type or []],
    }
    file = str(options.file)
    arguments = ["apm", "fit", f"./{file}" if file.startswith("-") else file]
    for option, values in values_by_option.items():
        flag = "--sheet" if option == "worksheet" else f"--{option}"
        for value in map(str, values if isinstance(values, list) else [values]):
            arguments.extend([f"{flag}={value}"] if value.startswith("-") else [flag, value])
    return shlex.join(arguments)


def _load_base_config(options: Namespace) -> Config:
    """Merge the defaults, the config file, and the options for the table and the seed."""
    overrides = read_config_file(options.configfile) if options.configfile else {}
    config = load_config({**overrides, **_select_options(options, "seed")})
    return replace_entries(config, "datasets", {DATASET_NAME: _make_source_entry(options)})


def _select_options(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that were passed."""
    values = {name: getattr(options, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _split_method_arguments(arguments: Iterable[str]) -> list[str]:
    return " ".join(arguments).replace(",", " ").split()


def _make_source_entry(options: Namespace) -> RawConfig:
    entry = _select_options(options, *_SOURCE_OPTIONS, "split")
    required_option = {"grouped": "group", "time": "time"}.get(entry.get("split", ""))
    if required_option and not entry.get(required_option):
        raise UserError(f"--split {options.split} needs --{required_option} COLUMN.")
    paths = _select_options(options, "file", "test_file")
    if "test_file" in paths and _select_options(options, "split", "group", "time", "test_fraction"):
        raise UserError(
            "--test-file fixes the split, so it cannot go with --split, --group, --time or "
            "--test-fraction."
        )
    if getattr(options, "allow_out_of_range", False):
        entry["allow_out_of_range"] = True
    if options.type:
        if not all(column for column, _ in options.type):
            raise UserError("--type takes COLUMN=TYPE, such as --type zip=category.")
        entry["types"] = dict(options.type)
    # A report shows only the last part of an absolute path.
    return {key: str(path.absolute()) for key, path in paths.items()} | entry


def _add_method(config: Config, argument: str) -> tuple[Config, str]:
    """Return the config, extended if `argument` is an import path, and the method's name."""
    if "." not in argument:
        package = getattr(config.methods.get(argument), "requires", None)
        if package and not find_spec(package):
            raise UserError(f"The method {argument} needs {package}, which is not installed.")
        return config, argument
    entry = {"estimator": argument}
    name = argument.rpartition(".")[2]
    if name in config.methods and config.methods[name].to_raw() != entry:
        name = argument.replace(".", "-")
    return replace_entries(config, "methods", {name: entry}), name
