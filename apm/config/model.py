"""The base class of the config's models, their field types, and one-line validation errors."""

import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from apm.errors import UserError
from apm.utils.messages import replace_control_characters, suggest_name
from apm.utils.redaction import redact_settings

# Settings as YAML or JSON holds them: before validation, or as recorded in a report.
type RawConfig = Mapping[str, object]

_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]*$"
_URL_PATTERN = r"^https?://"
_PATTERN_DESCRIPTIONS = {
    _NAME_PATTERN: "a name of letters, digits, `_` and `-` that starts with a letter or digit",
    _URL_PATTERN: "a URL that starts with http:// or https://",
}
# By pydantic's error type.
_TYPE_DESCRIPTIONS = {
    "bool_type": "true or false",
    "dict_type": "a mapping of keys to values",
    "float_type": "a number",
    "int_type": "an integer",
    "list_type": "a list",
    "model_type": "a mapping of keys to values",
    "string_type": "a string",
}
_MAX_VALUE_LENGTH = 100


class ConfigModel(BaseModel):
    """An immutable section of the config. It rejects unknown keys and values of other types."""

    # Worker processes only unpickle these models, so validators are built on first use.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                context = {"key": repr(key), "hint": suggest_name(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key {key}", context)
        return data

    @field_validator("*", mode="wrap")
    @classmethod
    def _accept_integral_floats(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Accept a number such as `1e2` or `5.0` where an integer is expected."""
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] != "int_type":
                raise
        if isinstance(value, list):
            return validate(list(map(_convert_integral_float, value)))
        return validate(_convert_integral_float(value))

    def to_raw(self) -> dict[str, object]:
        """Return the keys that were set, with JSON values."""
        return convert_to_json(self.model_dump(exclude_unset=True))


def convert_to_json(value: Any) -> Any:
    """Replace the objects that JSON cannot hold by their text.

    pydantic's JSON mode would reject a file name that is not valid UTF-8.
    """
    return json.loads(json.dumps(value, default=str, skipkeys=True))


def validate_config[Result](
    validate: Callable[[Any], Result], data: object, location: str = ""
) -> Result:
    """Return `validate(data)`. Raise a `UserError` that names the first invalid key.

    `location` is the dotted path of `data` within the config.
    """
    try:
        return validate(data)
    except ValidationError as error:
        message = _format_validation_error(error.errors()[0], location)
        raise UserError(replace_control_characters(message)) from None


def _convert_integral_float(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _format_validation_error(error: ErrorDetails, location: str) -> str:
    # pydantic's paths also hold the tags of unions, which are bracketed here, and "[key]".
    keys = [str(key) for key in error["loc"] if not str(key).startswith("[")]
    path = ".".join(filter(None, [location, *keys])) or "the top level"
    context = error.get("ctx", {})
    match error["type"]:
        case "unknown_key":
            return f"config: unknown name {context['key']} in {path}. {context['hint']}"
        case "missing":
            return f"config: the key {path} is required."
        case "value_error":
            return f"config: {path}: {context['error']}"
    value = repr(redact_settings(error["input"]))[:_MAX_VALUE_LENGTH]
    subject = "the key should" if error["loc"][-1:] == ("[key]",) else "should"
    return f"config: {path}: {subject} {_describe_requirement(error)}; got {value}."


def _describe_requirement(error: ErrorDetails) -> str:
    """Return the words that follow "should"."""
    context = error.get("ctx", {})
    if error["type"] in _TYPE_DESCRIPTIONS:
        return f"be {_TYPE_DESCRIPTIONS[error['type']]}"
    if context.get("pattern") in _PATTERN_DESCRIPTIONS:
        return f"be {_PATTERN_DESCRIPTIONS[context['pattern']]}"
    if context.get("min_length") == 1:
        return "not be empty"
    _, _, requirement = error["msg"].partition(" should ")
    return requirement or f"be valid ({error['msg']})"


def _check_unique(items: list[Any]) -> list[Any]:
    for index, item in enumerate(items):
        if any(item == earlier and type(item) is type(earlier) for earlier in items[:index]):
            raise ValueError(f"{item!r} is listed twice; expected distinct items.")
    return items


def _get_item_tag(value: object) -> str:
    return "[name]" if isinstance(value, str) else "[other]"


type UniqueList[Item] = Annotated[
    list[Item], AfterValidator(_check_unique), Field(json_schema_extra={"uniqueItems": True})
]
type NonEmptyList[Item] = Annotated[
    list[Item],
    Field(min_length=1, json_schema_extra={"uniqueItems": True}),
    AfterValidator(_check_unique),
]
type NameOr[Other] = Annotated[
    Annotated[str, Tag("[name]")] | Annotated[Other, Tag("[other]")],
    Discriminator(_get_item_tag),
]

Name = Annotated[str, Field(pattern=_NAME_PATTERN)]
Text = Annotated[str, Field(min_length=1)]
HttpUrl = Annotated[str, Field(pattern=_URL_PATTERN)]
TaskName = Literal["classification", "regression"]  # the values of `Task`, which imports NumPy
AtLeastTwo = Annotated[int, Field(ge=2)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
