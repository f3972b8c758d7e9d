"""Reading config files, and merging them before validation."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from apm.config.model import RawConfig
from apm.errors import UserError

_EXPONENT_NOTATION = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")
_TEXT_KEYS = ("datasets", "target", "description", "mirror", "run")


def read_config_file(path: Path) -> RawConfig:
    try:
        content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold keys and values, as `apm config` shows.")
    return content


def merge_configs(base: RawConfig, overrides: RawConfig) -> dict[str, object]:
    """Return `base` updated with `overrides`. Mappings merge recursively; lists are replaced."""
    result = dict(base)
    for key, value in overrides.items():
        base_value = base.get(key)
        if isinstance(value, Mapping) and isinstance(base_value, Mapping):
            result[key] = merge_configs(base_value, value)
        else:
            result[key] = value
    return result


def merge_method_entries(base: RawConfig, overrides: RawConfig) -> dict[str, object]:
    """A `regressor` is the counterpart of one `estimator`, so another does not inherit it."""
    merged = merge_configs(base, overrides)
    if merged.get("estimator") != base.get("estimator") and "regressor" not in overrides:
        merged.pop("regressor", None)
    return merged


def parse_exponent_notation(value: Any) -> Any:
    """Convert strings such as `1e-2` to floats, at any depth. YAML 1.1 parses them as text."""
    if isinstance(value, Mapping):
        return {
            key: item if key in _TEXT_KEYS else parse_exponent_notation(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return list(map(parse_exponent_notation, value))
    if isinstance(value, str) and _EXPONENT_NOTATION.fullmatch(value):
        return float(value)
    return value
