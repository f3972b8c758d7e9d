"""References from the config to Python objects: import paths, and objects passed by value."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

_IMPORT_PATH_PATTERN = r"^\w+(\.\w+)+$"


class PickledObject:
    """An estimator, class or function that was passed to `run_study`. Only workers load it."""

    def __init__(
        self,
        *,
        payload: bytes,
        digest: str,
        name: str,
        description: str,
        import_paths: tuple[str, ...],
        has_inline_code: bool,
        is_instance: bool,
    ) -> None:
        self.payload = payload
        self.digest = digest  # of its state and inline code; unlike `payload`, it is reproducible
        self.name = name  # the dotted name of the function or class, or of an instance's class
        self.description = description  # for reports
        self.import_paths = import_paths  # of the importable code that it refers to
        self.has_inline_code = has_inline_code  # code that no module holds, as from a notebook
        self.is_instance = is_instance

    def __repr__(self) -> str:
        return f"<{self.name} {self.digest}>"

    def __str__(self) -> str:
        return self.description


def _validate_reference(value: object) -> str | PickledObject:
    if isinstance(value, PickledObject):
        return value
    if isinstance(value, str) and re.fullmatch(_IMPORT_PATH_PATTERN, value):
        return value
    raise ValueError(f"should be an import path such as package.module.Name; got {value!r}.")


ObjectReference = Annotated[
    str | PickledObject,
    PlainValidator(_validate_reference),
    WithJsonSchema({"type": "string", "pattern": _IMPORT_PATH_PATTERN}),
]


def resolve_reference(reference: str | PickledObject) -> Any:
    """Import the object, or unpickle a new copy of it."""
    if isinstance(reference, PickledObject):
        return pickle.loads(reference.payload)
    return resolve_name(reference)


def get_dotted_name(reference: str | PickledObject) -> str:
    return reference.name if isinstance(reference, PickledObject) else reference


def list_import_paths(references: list[str | PickledObject]) -> list[str]:
    """Return the import paths of all the importable code that `references` name."""
    paths: list[str] = []
    for reference in references:
        if isinstance(reference, PickledObject):
            paths.extend(reference.import_paths)
        else:
            paths.append(reference)
    return paths


def iter_references(value: Any) -> Iterator[str | PickledObject]:
    """Yield the references anywhere in a value of `params`."""
    if isinstance(value, PickledObject):
        yield value
    elif isinstance(path := _get_reference(value), str):
        yield path
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iter_references(item)


def build_value(value: Any) -> Any:
    """Return a value of `params`, with each `{estimator: ...}` and `{function: ...}` resolved."""
    if isinstance(value, PickledObject):
        return resolve_reference(value)
    if isinstance(value, list):
        return [build_value(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    reference = _get_reference(value)
    if reference is None:
        return {key: build_value(item) for key, item in value.items()}
    if "estimator" not in value:
        return resolve_reference(reference)
    return build_estimator(reference, value.get("params", {}))


def build_estimator(reference: str | PickledObject, params: Mapping[str, Any]) -> Any:
    """Call a class or function with `params`. Keys such as `svc__C` go to `set_params`."""
    arguments = {key: build_value(value) for key, value in params.items()}
    if isinstance(reference, PickledObject) and reference.is_instance:
        estimator = resolve_reference(reference)
        return estimator.set_params(**arguments) if arguments else estimator
    nested_params = {key: arguments.pop(key) for key in list(arguments) if "__" in key}
    estimator = resolve_reference(reference)(**arguments)
    return estimator.set_params(**nested_params) if nested_params else estimator


def format_parameter(value: Any) -> str:
    """Return a value of `params` as short text, such as `SVC(C=10)`."""
    reference = _get_reference(value)
    if reference is None:
        return str(value)
    params = value.get("params", {})
    arguments = ",".join(f"{key}={format_parameter(item)}" for key, item in params.items())
    name = get_dotted_name(reference).rpartition(".")[2]
    return f"{name}({arguments})" if arguments else name


def _get_reference(value: Any) -> str | PickledObject | None:
    """Return the reference if `value` is `{estimator: ..., ...}` or `{function: ...}`."""
    if not isinstance(value, Mapping):
        return None
    if value.keys() == {"function"}:
        reference = value["function"]
    else:
        reference = value.get("estimator")
        # In `params`, an object under this key is an argument, as of `BaggingClassifier`.
        if isinstance(reference, PickledObject) and reference.is_instance:
            return None
    return reference if isinstance(reference, str | PickledObject) else None
