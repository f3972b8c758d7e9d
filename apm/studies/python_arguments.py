"""Converting the arguments of `run_study` to the raw config that a YAML file would give."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import isclass, isroutine
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from apm.config.merging import merge_configs
from apm.config.methods import FeaturesConfig, MethodConfig
from apm.config.model import RawConfig
from apm.datasets.sources import DataSource
from apm.engine.pickled_objects import pickle_object
from apm.errors import UserError
from apm.utils.hashing import hash_json
from apm.utils.messages import format_error

_SCALAR_TYPES = (type(None), bool, int, float, str)


@dataclass(frozen=True)
class InMemoryTable:
    """A data set that is written to a Parquet file, and then read like any user's file."""

    name: str
    frame: pd.DataFrame
    path: Path

    def write(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.frame.to_parquet(self.path, index=False)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise UserError(
                f"The data set {self.name!r} must have distinct column names, and one type in "
                f"each column. {format_error(error)}"
            ) from error


def convert_value(value: Any) -> Any:
    """Return `value` with each object that a config file cannot hold replaced by its pickle."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in _SCALAR_TYPES:
        return value
    if type(value) is dict:
        return {key: convert_value(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(convert_value, value))
    if type(value) is tuple and all(type(item) in _SCALAR_TYPES for item in value):
        return value
    try:
        return pickle_object(value)
    except Exception as error:
        raise UserError(
            f"A {type(value).__name__} cannot be sent to the worker processes. "
            f"{format_error(error)}"
        ) from error


def convert_methods(
    methods: Mapping[str, Any] | Sequence[Any], builtin_methods: Mapping[str, MethodConfig]
) -> tuple[list[str], dict[str, RawConfig]]:
    """Return the study's list of method names, and the entries to add to the config."""
    names = []
    entries: dict[str, RawConfig] = {}
    for name, method in _list_named_items(methods, "methods"):
        if isinstance(method, str) and "." not in method:
            if name is None or method not in builtin_methods:  # A market keeps its names.
                names.append(method)
                continue
            entry: RawConfig = builtin_methods[method].to_raw()
        elif isinstance(method, Mapping):
            if name is None:
                raise UserError("`methods` must be a dict if it holds a config entry, to name it.")
            entry = _convert_method_entry(method)
            is_complete = entry.keys() & {"estimator", "base", "ensemble"}
            if not is_complete and name in builtin_methods:  # It changes that method.
                entry = merge_configs(builtin_methods[name].to_raw(), entry)
        else:
            entry = _convert_method_entry({"estimator": method})
            name = name or _get_default_method_name(method)
        names.append(name)
        entries[name] = entry
    return names, entries


def convert_datasets(
    datasets: Mapping[str, Any] | Sequence[Any],
    builtin_sources: Mapping[str, DataSource],
    default_target: str | None,
    directory: Path,
) -> tuple[list[object], list[InMemoryTable]]:
    """Return the study's list of data sets, and the tables to write to `directory`."""
    items: list[object] = []
    tables = []
    for name, dataset in _list_named_items(datasets, "datasets"):
        if isinstance(dataset, str | os.PathLike):
            text = os.fspath(dataset)
            if name is None:
                items.append(text)
                continue
            dataset = builtin_sources[text].to_raw() if text in builtin_sources else {"file": text}
        entry = dict(dataset) if isinstance(dataset, Mapping) else {"data": dataset}
        if name is not None:
            entry["name"] = name
        if "data" in entry:
            if "name" not in entry:
                raise UserError("Name a data set that is in memory, as in datasets={'a': (X, y)}.")
            path = directory / hash_json(entry["name"]) / "data.parquet"
            tables.append(InMemoryTable(entry["name"], _make_frame(entry), path))
            entry["file"] = path
            if not entry.get("target", default_target):
                raise UserError(
                    f"The data set {entry['name']!r} is a DataFrame without a `target`. Pass a "
                    "pair (X, y), or name the column to predict."
                )
        for key in entry.keys() & {"file", "test_file", "sheet"}:
            entry[key] = os.fspath(entry[key])
        items.append(convert_value(entry))
    return items, tables


def _list_named_items(items: Any, argument_name: str) -> list[tuple[str | None, Any]]:
    if isinstance(items, Mapping):
        return list(items.items())
    if isinstance(items, list | tuple):
        return [(None, item) for item in items]
    raise UserError(f"`{argument_name}` must be a dict or a list; got {type(items).__name__}.")


def _convert_method_entry(method: Mapping[str, Any]) -> RawConfig:
    entry = dict(method)
    if "input" not in entry and _has_column_transformer(entry.get("estimator")):
        # It selects columns by name, so it needs them all, in their own types.
        entry["input"] = "frame"
        entry.setdefault("features", dict.fromkeys(FeaturesConfig.model_fields, False))
    for key in entry.keys() & {"grid", "search", "ensemble"}:
        entry[key] = _convert_to_lists(entry[key])
    return convert_value(entry)


def _convert_to_lists(value: Any) -> Any:
    """Convert the sequences in nested mappings to lists. Their items stay as they are."""
    if isinstance(value, Mapping):
        return {key: _convert_to_lists(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple | range | np.ndarray) else value


def _has_column_transformer(estimator: Any) -> bool:
    if isclass(estimator) or not hasattr(estimator, "get_params"):
        return False
    return any(isinstance(value, ColumnTransformer) for value in estimator.get_params().values())


def _get_default_method_name(method: Any) -> str:
    if isinstance(method, str):
        return method.rpartition(".")[2]
    return method.__name__ if isclass(method) or isroutine(method) else type(method).__name__


def _make_frame(entry: dict[str, Any]) -> pd.DataFrame:
    """Remove `data` from `entry`, and return it as one frame. For `(X, y)`, also set `target`."""
    data = entry.pop("data")
    if hasattr(data, "columns"):
        return _convert_features(data, entry["name"])
    if not (isinstance(data, tuple | list) and len(data) == 2):
        raise UserError(
            f"The data set {entry['name']!r} must be a pair (X, y), a DataFrame, a path or a "
            f"config entry; got {type(data).__name__}."
        )
    X, y = data
    frame = _convert_features(X, entry["name"])
    labels = np.asarray(y)
    if labels.shape not in ((len(frame),), (len(frame), 1)):
        raise UserError(
            f"y of the data set {entry['name']!r} must have shape ({len(frame)},); got "
            f"{labels.shape}."
        )
    target = "target"
    while target in frame.columns.str.strip().str.casefold():
        target += "_"
    entry["target"] = target
    # The reader infers the task from numbers. Other values are classes, even if they look numeric
    # or missing.
    if labels.dtype.kind not in "iuf" or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        entry["types"] = {**entry.get("types", {}), target: "category"}
    return frame.assign(**{target: labels.ravel()})


def _convert_features(X: Any, dataset_name: str) -> pd.DataFrame:
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        array = np.asarray(X)
        if array.ndim != 2:
            raise UserError(
                f"X of the data set {dataset_name!r} must be a DataFrame or a dense 2D array; got "
                f"{type(X).__name__} of shape {getattr(X, 'shape', array.shape)}."
            )
        X = pd.DataFrame(X).add_prefix("x").infer_objects()
    return X.rename(columns=str).reset_index(drop=True)
