"""The JSON Schema and the tables of the settings reference, generated from the models."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, get_args

from pydantic.fields import FieldInfo

from apm.config.model import ConfigModel, RawConfig

_MAX_DEFAULT_LENGTH = 45  # A longer default is left to `apm config`.


def generate_json_schema(model: type[ConfigModel]) -> str:
    """Return the schema of a config file. No key is required, since it merges over the defaults."""
    schema = _allow_partial_sections(model.model_json_schema())
    return json.dumps(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1
    )


def format_settings_table(
    model: type[ConfigModel], keys: Collection[str] | None = None, defaults: RawConfig | None = None
) -> str:
    """Return a Markdown table of the model's `keys` (by default, all) and their nested keys.

    `defaults` are those of a model whose fields have none, since a config file supplies them.
    """
    fields = {key: model.model_fields[key] for key in keys or model.model_fields}
    rows = _iter_rows(fields, defaults, prefix="")
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])


def _iter_rows(fields: Mapping[str, FieldInfo], defaults: Any, prefix: str) -> Iterator[str]:
    for key, field in fields.items():
        default = defaults.get(key) if isinstance(defaults, Mapping) else None
        if field.description:
            if defaults is not None:
                default_text = _format_default(default)
            else:
                default_text = "Required" if field.is_required() else _format_default(field.default)
            yield f"| `{prefix}{key}` | {default_text} | {field.description} |"
        for section in _iter_sections(field.annotation):
            is_named = get_args(field.annotation) and isinstance(default, Mapping)
            yield from _iter_rows(
                section.model_fields,
                None if is_named else default,
                f"{prefix}{key}.NAME." if is_named else f"{prefix}{key}.",
            )


def _iter_sections(annotation: Any) -> Iterator[type[ConfigModel]]:
    """Yield the models anywhere in a type annotation."""
    if isinstance(annotation, type) and issubclass(annotation, ConfigModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _iter_sections(argument)


def _format_default(value: object) -> str:
    if isinstance(value, ConfigModel) or value in (None, "", [], {}):
        return ""
    text = f"[{', '.join(value)}]" if isinstance(value, list) else json.dumps(value).strip('"')
    return f"`{text}`" if len(text) <= _MAX_DEFAULT_LENGTH else "See `apm config`"


def _allow_partial_sections(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_allow_partial_sections, schema))
    if not isinstance(schema, dict):
        return schema
    # Without their required keys, several alternatives can match.
    return {
        "anyOf" if key == "oneOf" else key: _allow_partial_sections(value)
        for key, value in schema.items()
        if key != "required"
    }
