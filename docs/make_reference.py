"""Generate the reference pages and the config's JSON Schema. A test keeps them current."""

import inspect
import io
import os
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from numpydoc.docscrape import NumpyDocString

import apm
from apm.cli.arguments import parse_arguments
from apm.config.builtin_studies import PaperConfig
from apm.config.documents import format_settings_table, generate_json_schema
from apm.config.methods import EnsembleConfig, EstimatorConfig, MarketConfig
from apm.config.studies import StudyConfig
from apm.datasets.sources import SOURCE_TYPES, DataSource
from apm.datasets.user_file import read_table
from apm.evaluation.search_spaces import SEARCH_SPACES, format_search_space
from apm.io.table_model import ClassificationTableModel, RegressionTableModel, TableModel
from apm.studies.config import Config, merge_with_defaults
from apm.studies.results import StudyResults

ROOT = Path(__file__).parents[1]
TABLE_MODELS = (TableModel, ClassificationTableModel, RegressionTableModel)
PUBLIC_OBJECTS = {
    **{f"apm.{name}": getattr(apm, name) for name in [*apm.__all__, "run_study", "read_study"]},
    **{item.__name__: item for item in TABLE_MODELS},
    "StudyResults": StudyResults,
    "apm.datasets.user_file.read_table": read_table,
}
_COMMANDS = ("evaluate", "fit", "predict", "info", "run", "merge", "prune", "config")
# scikit-learn's, or for apm's own use
_UNLISTED_METHODS = (
    "_",
    "set_",
    "fit_and_validate",
    "fit_extract",
    "count_retained_columns",
    "make_parser",
    "predict_parsed",
)
_NOTICE = "<!-- Made by `python docs/make_reference.py`. Edit the source, not this page. -->"
_SETTINGS_INTRODUCTION = """\
Put your changes in a YAML file, and pass it with `--configfile`. It is merged over the defaults key
by key, and a list is replaced whole. `apm config` prints the defaults. An unknown key or an invalid
value is reported by name before anything runs. For completion in an editor, use the JSON Schema in
`workflow/schemas/config.schema.json`.

```yaml
real: {repetitions: 10, run: [cancer, churn]}
datasets:
  churn: {file: data/churn.csv, target: left}
```"""


def generate_files() -> dict[Path, str]:
    pages = {"api": _iter_api(), "commands": _iter_commands(), "settings": _iter_settings()}
    files = {
        ROOT / "docs" / f"{name}.md": "\n\n".join([_NOTICE, *blocks]) + "\n"
        for name, blocks in pages.items()
    }
    files[ROOT / "workflow/schemas/config.schema.json"] = generate_json_schema(Config) + "\n"
    return files


def _iter_api() -> Iterator[str]:
    yield "# Python reference"
    yield (
        "The classifiers also have scikit-learn's `predict`, `score`, `get_params` and "
        "`set_params`. `X` is a table with a row for each case, and `y` has a class for each row."
    )
    for path, item in PUBLIC_OBJECTS.items():
        yield f"## {item.__name__}"
        if item not in (StudyResults, *TABLE_MODELS):
            yield f"```py\n{path}{_format_signature(item)}\n```"
        yield from _iter_docstring_blocks(item)


def _iter_docstring_blocks(item: Any) -> Iterator[str]:
    docstring = NumpyDocString(inspect.getdoc(item))
    yield "\n".join([*docstring["Summary"], "", *docstring["Extended Summary"]]).strip()
    for section in ("Parameters", "Attributes", "Returns", "Raises"):
        if docstring[section]:
            yield f"**{section}**"
            yield "\n".join(map(_format_field, docstring[section]))
    if methods := list(_iter_methods(item)):
        yield from ("**Methods**", "\n".join(methods))
    if docstring["Examples"]:
        yield "```pycon\n" + "\n".join(docstring["Examples"]) + "\n```"


def _format_field(field: Any) -> str:
    parts = [field.name and f"`{field.name}`", field.type and f"*{field.type}*"]
    heading = " ".join(filter(None, parts))
    return f"- {heading}: {' '.join(field.desc)}" if field.desc else f"- {heading}"


def _iter_methods(item: Any) -> Iterator[str]:
    for name in vars(item) if inspect.isclass(item) else ():
        if not name.startswith(_UNLISTED_METHODS) and callable(method := getattr(item, name)):
            description = " ".join(inspect.getdoc(method).split())
            yield f"- `{name}{_format_signature(method)}`: {description}"


def _format_signature(item: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _iter_commands() -> Iterator[str]:
    yield "# Command reference"
    for command in _COMMANDS:
        environment = patch.dict(os.environ, COLUMNS="90", PYTHON_COLORS="0")
        with environment, redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
            parse_arguments([command, "--help"])
        yield from (f"## apm {command}", f"```text\n{output.getvalue()}```")


def _iter_settings() -> Iterator[str]:
    defaults = merge_with_defaults({})
    yield from ("# Settings reference", _SETTINGS_INTRODUCTION, "## For every study")
    yield format_settings_table(Config, ["seed", "mirror", "runs_per_job", "dask"], defaults)
    for heading, model in {
        "## A study of your own": StudyConfig,
        "### A method": EstimatorConfig,
        "### An ensemble": EnsembleConfig,
        "### An extra market": MarketConfig,
    }.items():
        yield from (heading, inspect.getdoc(model), format_settings_table(model))

    yield from ("### Built-in search spaces", "\n".join(_iter_search_space_rows(defaults)))

    yield "## The built-in studies"
    yield (
        "[Reproduction](reproduction.md#reconstructed-settings) gives the reasons for the paper's "
        "defaults."
    )
    sections = ["offline", "tutorial", "compare", "ablation", "evaluate"]
    yield format_settings_table(Config, [*PaperConfig.model_fields, *sections], defaults)

    yield from ("## A data set", inspect.getdoc(DataSource), format_settings_table(DataSource))
    for source_type in SOURCE_TYPES:
        summary, _, details = inspect.getdoc(source_type).partition("\n\n")
        keys = [key for key in source_type.model_fields if key not in DataSource.model_fields]
        blocks = [f"### {summary.rstrip('.')}", details, format_settings_table(source_type, keys)]
        yield from filter(None, blocks)


def _iter_search_space_rows(defaults: Any) -> Iterator[str]:
    yield from ("| Method | Space |", "|---|---|")
    names = {method["estimator"]: f"`{name}`" for name, method in defaults["methods"].items()}
    names |= {
        method["regressor"]: f"`{name}`, for regression"
        for name, method in defaults["methods"].items()
        if "regressor" in method
    }
    for path, space in SEARCH_SPACES.items():
        dimensions = format_search_space(space).replace("; ", "`; `")
        yield f"| {names.get(path, f'`{path}`')} | `{dimensions}` |"


if __name__ == "__main__":
    for path, text in generate_files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
