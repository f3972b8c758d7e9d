"""Generating the Python code that fits a method on all rows of a data set."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from apm.config.references import PickledObject, get_dotted_name
from apm.datasets.metadata import DatasetMetadata
from apm.datasets.sources import FileSource
from apm.evaluation.method_spec import EstimatorSpec, FitInterface, MethodSpec
from apm.utils.redaction import redact_settings
from apm.utils.tasks import Task

_MAX_LINE_LENGTH = 80
_EXTRACTOR_PATH = "apm.FeatureExtractor"
_CONVERTER_PATH = "apm.evaluation.inputs.make_float64_converter"
_ENCODER_PATHS = {"codes": "apm.TableEncoder", "one-hot": "apm.evaluation.inputs.IndicatorEncoder"}
# With `group`, `time`, `fold` and `weight`, those columns are not features, as in the evaluation.
_READ_TABLE_KEYS = (
    *("task", "ignore", "keep", "decimal", "dates", "group", "time", "fold"),
    *("types", "header", "worksheet", "encoding", "timezone", "weight"),
)


class _Imports:
    """The import statements that a snippet needs."""

    def __init__(self) -> None:
        self._modules_by_name: dict[str, str] = {}

    def add(self, reference: str | PickledObject) -> str:
        """Import an object and return its local name, which is an alias if its name is in use."""
        import_path = get_dotted_name(reference)
        module, _, name = import_path.rpartition(".")
        if self._modules_by_name.setdefault(name, module) == module:
            return name
        alias = import_path.replace(".", "_")
        self._modules_by_name[f"{name} as {alias}"] = module
        return alias

    def format_statements(self) -> list[str]:
        names_by_module: dict[str, list[str]] = {}
        for name, module in sorted(self._modules_by_name.items()):
            names_by_module.setdefault(module, []).append(name)
        return [
            f"from {module} import {', '.join(names)}"
            for module, names in sorted(names_by_module.items())
        ]


def generate_snippet(
    spec: MethodSpec,
    method_name: str,
    metadata: DatasetMetadata,
    table_path: Path | None,
    fit_interface: FitInterface,
) -> str:
    """Return the code that fits `method_name`, which is one of `spec.names`.

    The code reads the user's file or, for any other data set, the saved `Table` at `table_path`.
    """
    imports = _Imports()
    source = metadata.file_source
    estimator_spec = spec.resolve_task(metadata.task).export_estimator(
        method_name, metadata.feature_count
    )
    params = redact_settings(estimator_spec.config.params)
    lines = [
        f"table = {_format_table_expression(source, table_path, imports)}",
        f"model = {_format_estimator(estimator_spec.config.estimator, params, imports)}",
    ]
    if source and source.duplicates != "auto" and fit_interface.duplicates_parameters:
        arguments = [f"{key}={source.duplicates!r}" for key in fit_interface.duplicates_parameters]
        lines.append(_format_call("model.set_params", arguments))

    extractor_arguments = _list_extractor_arguments(estimator_spec, source)
    steps = []
    is_regression = metadata.task is Task.REGRESSION
    if not estimator_spec.extracts_own_features:
        if is_regression:  # Whole numbers would otherwise be classes.
            extractor_arguments.append(f"task={metadata.task.value!r}")
        extractor = _format_call(imports.add(_EXTRACTOR_PATH), extractor_arguments)
        steps.append(f'("features", {extractor})')
    elif extractor_arguments and "feature_extractor" not in params:
        extractor = _format_call(imports.add(_EXTRACTOR_PATH), extractor_arguments)
        lines.append(_format_call("model.set_params", [f"feature_extractor={extractor}"]))
    if encoder_path := _ENCODER_PATHS.get(estimator_spec.input_format):
        steps.append(f'("encoder", {imports.add(encoder_path)}())')
        if is_regression:
            steps.append(f'("float64", {imports.add(_CONVERTER_PATH)}())')
    if steps:
        step_list = _format_items("[", [*steps, '("model", model)'], "]")
        lines.append(
            f"model = {_format_call(imports.add('sklearn.pipeline.Pipeline'), [step_list])}"
        )

    model_keywords = {
        "groups": fit_interface.groups_keyword,
        "sample_weight": fit_interface.weight_keyword,
    }
    fit_arguments = ["table.features", "table.labels"]
    for keyword, expression in _list_row_arguments(source):
        keywords = [f"features__{keyword}"] if not estimator_spec.extracts_own_features else []
        if model_keyword := model_keywords[keyword]:
            keywords.append(f"model__{model_keyword}" if steps else model_keyword)
        # A pipeline's step can have any name.
        fit_arguments += [
            f"{name}={expression}" if name.isidentifier() else f"**{{{name!r}: {expression}}}"
            for name in keywords
        ]
    lines.append(_format_call("model.fit", fit_arguments))
    return "\n".join([*imports.format_statements(), "", *lines])


def _list_extractor_arguments(spec: EstimatorSpec, source: FileSource | None) -> list[str]:
    arguments = [f"{name}=False" for name, is_enabled in spec.config.features if not is_enabled]
    if source and "text" in source.types.values():
        arguments.append("keep_identifiers=True")
    if source and source.duplicates != "auto" and not spec.extracts_own_features:
        arguments.append(f"duplicates={source.duplicates!r}")
    return arguments


def _list_row_arguments(source: FileSource | None) -> Iterator[tuple[str, str]]:
    """Yield each keyword of `fit` that the table has a value for, and that value's expression."""
    if source and source.group:
        yield "groups", "table.groups"
    if source and source.weight:
        yield "sample_weight", "table.weights / table.weights.mean()"


def _format_table_expression(
    source: FileSource | None, table_path: Path | None, imports: _Imports
) -> str:
    if source is None:
        path = str(table_path) if table_path else None
        return f"{imports.add('apm.datasets.table.Table')}.load({path!r})"
    options = [
        f"{key}={getattr(source, key)!r}"
        for key in _READ_TABLE_KEYS
        if key in source.model_fields_set
    ]
    function_name = imports.add("apm.datasets.user_file.read_table")
    return _format_call(function_name, [repr(source.file), repr(source.target), *options])


def _format_estimator(
    reference: str | PickledObject, params: Mapping[str, Any], imports: _Imports
) -> str:
    """Return the expression that is equivalent to `build_estimator(reference, params)`."""
    arguments = [
        f"{key}={_format_value(value, imports)}" for key, value in params.items() if "__" not in key
    ]
    nested_arguments = [
        f"{key}={_format_value(value, imports)}" for key, value in params.items() if "__" in key
    ]
    expression = _format_call(imports.add(reference), arguments)
    if nested_arguments:
        expression += _format_call(".set_params", nested_arguments)
    return expression


def _format_value(value: Any, imports: _Imports) -> str:
    """Return the expression that is equivalent to `build_value(value)`."""
    if isinstance(value, list):
        return _format_items("[", [_format_value(item, imports) for item in value], "]")
    if isinstance(value, Mapping) and isinstance(value.get("estimator"), str):
        return _format_estimator(value["estimator"], value.get("params", {}), imports)
    if isinstance(value, Mapping) and value.keys() == {"function"}:
        return imports.add(value["function"])
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _format_call(function_name: str, arguments: list[str]) -> str:
    return _format_items(f"{function_name}(", arguments, ")")


def _format_items(opening: str, items: list[str], closing: str) -> str:
    """Join `items` on one line if they fit, and otherwise on an indented line each."""
    single_line = opening + ", ".join(items) + closing
    if len(single_line) <= _MAX_LINE_LENGTH - len("model = ") and "\n" not in single_line:
        return single_line
    body = "".join(f"\n{item}," for item in items).replace("\n", "\n    ")
    return f"{opening}{body}\n{closing}"
