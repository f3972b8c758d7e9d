"""Pickling the objects that are passed to `run_study`, each with a reproducible digest.

cloudpickle stores a notebook's class by value, but its bytes change whenever the cell is run again.
The digest therefore comes from a separate description: state, bytecode, constants, and the globals
that the code reads, without file names, line numbers or docstrings.
"""

import dis
import io
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib.util import find_spec
from inspect import isclass, isroutine, signature
from operator import attrgetter
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone

from apm.config.references import PickledObject
from apm.utils.hashing import hash_bytes, hash_json
from apm.utils.redaction import redact_settings

_CACHED_FUNCTION_TYPE = type(lru_cache(print))
# Python's bookkeeping, which depends on the source's position or on earlier use.
_IGNORED_CLASS_ATTRIBUTES = frozenset(
    {
        *("__doc__", "__firstlineno__", "__module__", "__slotnames__", "_abc_impl"),
        *("__annotate_func__", "__annotations__", "__annotations_cache__"),
        *("__dataclass_fields__", "__dataclass_params__"),
    }
)


def pickle_object(value: Any) -> PickledObject:
    """Pickle an estimator without its fitted state, or any other object as it is."""
    is_instance = not (isclass(value) or isroutine(value))
    if is_instance and hasattr(value, "get_params"):
        value = clone(value)
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    describer = _Describer()
    digest = hash_json(describer.describe(value))
    return PickledObject(
        payload=buffer.getvalue(),
        digest=digest,
        name=_get_dotted_name(type(value) if is_instance else value),
        description=_format_object(value),
        import_paths=tuple(sorted(describer.import_paths)),
        has_inline_code=describer.has_inline_code,
        is_instance=is_instance,
    )


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """cloudpickle stores a function with `functools.cache` by name, even from a notebook."""
        if not _is_inline_cache(value):
            return super().reducer_override(value)
        return lru_cache(**value.cache_parameters()), (value.__wrapped__,)


class _Describer:
    """Converts an object to JSON, and collects the importable code that it refers to."""

    def __init__(self) -> None:
        self.import_paths: set[str] = set()
        self.has_inline_code = False
        self._definitions: dict[int, int] = {}  # of inline classes and functions, by `id`
        self._ancestor_ids: list[int] = []  # of the objects being described, to detect cycles

    def describe(self, value: Any) -> object:
        if type(value) in (type(None), bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes | bytearray | pickle.PickleBuffer):
            return hash_bytes([bytes(value)])
        if id(value) in self._ancestor_ids:
            return ["cycle", self._ancestor_ids.index(id(value))]
        self._ancestor_ids.append(id(value))
        try:
            return self._describe_compound(value)
        finally:
            self._ancestor_ids.pop()

    def _describe_compound(self, value: Any) -> object:
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.describe, value)]
        if type(value) is dict:
            return ["dict", *map(self.describe, value.items())]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(hash_json(self.describe(item)) for item in value)]
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hash_bytes([value.tobytes()])]
        if isinstance(value, ModuleType):
            return self._add_import_path(value.__name__)
        if isinstance(value, CodeType):
            return self._describe_code(value)
        if isinstance(value, type | FunctionType):
            return self._describe_definition(value)
        if isinstance(value, classmethod | staticmethod):
            return [type(value).__name__, self.describe(value.__func__)]
        if isinstance(value, property):
            return ["property", self.describe((value.fget, value.fset, value.fdel))]
        if isinstance(value, cached_property):
            return ["cached_property", self.describe(value.func)]
        if isinstance(value, GetSetDescriptorType | MemberDescriptorType):
            return value.__name__
        return self._describe_instance(value)

    def _describe_instance(self, value: Any) -> object:
        # cloudpickle's table includes `copyreg.dispatch_table`.
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduction = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduction, str):  # It is pickled by name, as a builtin or a ufunc is.
            if _is_inline_cache(value):
                return self.describe(value.__wrapped__)
            return self._add_import_path(f"{getattr(value, '__module__', 'builtins')}.{reduction}")
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduction]
        return self.describe(parts)

    def _describe_definition(self, value: type | FunctionType) -> object:
        if _is_importable(value) or (isclass(value) and value.__module__ == "builtins"):
            return self._add_import_path(_get_dotted_name(value))
        self.has_inline_code = True
        if id(value) in self._definitions:
            return ["definition", self._definitions[id(value)]]
        self._definitions[id(value)] = len(self._definitions)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        attributes = {
            name: attribute
            for name, attribute in sorted(vars(value).items())
            if name not in _IGNORED_CLASS_ATTRIBUTES
        }
        return ["class", value.__name__, self.describe([value.__bases__, attributes])]

    def _describe_function(self, function: FunctionType) -> object:
        instructions = list(_iter_instructions(function.__code__))
        for instruction in instructions:
            is_import = instruction.opname == "IMPORT_NAME" and instruction.argval
            if is_import and find_spec(instruction.argval.partition(".")[0]):
                self._add_import_path(instruction.argval)
        global_names = {
            instruction.argval
            for instruction in instructions
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        }
        namespace = function.__globals__
        used_globals = {name: namespace[name] for name in sorted(global_names & namespace.keys())}
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        state = [function.__defaults__, function.__kwdefaults__, vars(function)]
        return ["function", self.describe([function.__code__, state, closure, used_globals])]

    def _describe_code(self, code: CodeType) -> object:
        """A constant counts where it is loaded, which excludes the docstring."""
        instructions = [
            [instruction.opname, self.describe(instruction.argval)]
            for instruction in dis.get_instructions(code)
            if instruction.opname != "NOP"
        ]
        counts = [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount]
        return [instructions, code.co_varnames, counts, code.co_exceptiontable.hex()]

    def _add_import_path(self, path: str) -> str:
        if path.partition(".")[0] not in {*sys.stdlib_module_names, "cloudpickle"}:
            self.import_paths.add(path)
        return path


def _iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions and classes defined in it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_instructions(constant)


def _is_importable(value: Any) -> bool:
    """Return whether another process can import the class or function by its name."""
    module_name = getattr(value, "__module__", None)
    if module_name == "__main__" or module_name not in sys.modules:
        return False
    try:
        return attrgetter(value.__qualname__)(sys.modules[module_name]) is value
    except AttributeError:
        return False


def _is_inline_cache(value: Any) -> bool:
    return isinstance(value, _CACHED_FUNCTION_TYPE) and not _is_importable(value)


def _get_dotted_name(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}"


def _format_object(value: Any) -> str:
    """Return an object as short text, with only the parameters that differ from their defaults."""
    if isclass(value) or isroutine(value):
        return value.__name__
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_format_object, value))}]"
    if not hasattr(value, "get_params"):
        has_own_repr = type(value).__repr__ is not object.__repr__
        return " ".join(repr(value).split()) if has_own_repr else f"{type(value).__name__}()"
    parameters = signature(type(value)).parameters
    changed_params = {
        name: param
        for name, param in value.get_params(deep=False).items()
        if name not in parameters or repr(param) != repr(parameters[name].default)
    }
    arguments = (
        f"{name}={_format_object(param)}" for name, param in redact_settings(changed_params).items()
    )
    return f"{type(value).__name__}({','.join(arguments)})"
