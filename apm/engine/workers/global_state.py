"""A snapshot of the global state that a user's code can carry from one run to the next.

A fork takes longer than a small fit, so a run's process is reused if the run left this state
unchanged. The snapshot is a pickle that is only compared, never loaded. It holds:

- by value, all that the user's modules reach: variables, classes, closures, defaults and caches;
- by identity, the attributes of each library module and class that they reach;
- the process's settings, modules, threads and children.
"""

import builtins
import copyreg
import gc
import io
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Collection, Iterator, Mapping
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    ModuleType,
)
from typing import Any

import numpy as np
import sklearn

from apm.utils.processes import list_descendants

# The estimators and functions of these packages keep no model outside their instances.
STATELESS_PACKAGES = frozenset(
    {"apm", "catboost", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "xgboost"}
)
_MAX_SNAPSHOT_BYTES = 1 << 20  # A larger snapshot would take about as long as a fork.
_WRAPPER_TYPES = (CellType, MappingProxyType, classmethod, property, staticmethod)
# Python's own bookkeeping, some of which it fills in on first use.
_IGNORED_ATTRIBUTES = frozenset(
    {
        *("__builtins__", "__loader__", "__spec__", "__warningregistry__"),
        *("__annotate_func__", "__annotations_cache__", "__slotnames__", "_abc_impl"),
    }
)


def take_snapshot(user_module_names: Collection[str], entry_points: list[Any]) -> bytes | None:
    """Return the snapshot, or None if some of the state cannot be inspected.

    `entry_points` are the classes and functions that a config names.
    """
    process_state = [
        sys,
        builtins,
        len(sys.modules),
        sys.path,
        dict(os.environ),
        os.getcwd(),  # noqa: PTH109
        warnings.filters,
        np.geterr(),
        sklearn.get_config(),
        threading.active_count(),
        len(list_descendants()),
    ]
    user_modules = [sys.modules.get(name) for name in user_module_names]
    buffer = _BoundedBuffer()
    try:
        _SnapshotPickler(buffer, user_module_names).dump(
            [process_state, user_modules, entry_points]
        )
    except Exception:  # Any object can refuse to be pickled, with any error.
        return None
    return buffer.getvalue()


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MAX_SNAPSHOT_BYTES:
            raise pickle.PicklingError(f"The snapshot exceeds {_MAX_SNAPSHOT_BYTES} bytes.")
        return super().write(data)


class _SnapshotPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, user_module_names: Collection[str]) -> None:
        super().__init__(file, protocol=5)
        self._user_module_names = user_module_names

    def reducer_override(self, value: Any) -> Any:
        if value is object:
            return NotImplemented
        if isinstance(value, ModuleType | type | FunctionType):
            state = self._get_definition_state(value)
        elif isinstance(value, GetSetDescriptorType):  # a class's `__dict__` and `__weakref__`
            state = id(value)
        elif isinstance(value, _WRAPPER_TYPES):
            state = gc.get_referents(value)
        else:
            reducer = copyreg.dispatch_table.get(type(value))
            reduction = reducer(value) if reducer else value.__reduce_ex__(5)
            # A name hides the state of the user's own object, such as a `functools.cache`.
            if isinstance(reduction, str) and self._is_user_defined(value):
                raise pickle.PicklingError(f"{reduction} is pickled by its name.")
            return reduction if isinstance(reduction, tuple) else (object, (), [id(value)])
        # As the state, and not as arguments, it may refer back to `value`.
        return object, (), [state]

    def _get_definition_state(self, value: ModuleType | type | FunctionType) -> Any:
        if isinstance(value, FunctionType):
            if not self._is_user_defined(value):
                return id(value)
            local_imports = list(_iter_local_imports(value.__code__))
            defaults = [value.__defaults__, value.__kwdefaults__]
            return value.__closure__, defaults, vars(value), local_imports
        attributes: Mapping[str, Any] = {
            name: item for name, item in vars(value).items() if name not in _IGNORED_ATTRIBUTES
        }
        if self._is_user_defined(value):
            return attributes, getattr(value, "__bases__", ())
        return hash((*attributes, *map(id, attributes.values())))

    def _is_user_defined(self, value: Any) -> bool:
        """Raise if `value` is from a library that may keep state of its own."""
        is_module = isinstance(value, ModuleType)
        module_name = value.__name__ if is_module else getattr(value, "__module__", None)
        if module_name in self._user_module_names:
            return True
        package = (module_name or "builtins").partition(".")[0]
        # `collections.namedtuple` generates each `__new__` in a namespace with that prefix.
        is_standard = package in sys.stdlib_module_names or package.startswith("namedtuple_")
        if not (is_standard or package in STATELESS_PACKAGES):
            raise pickle.PicklingError(f"The package {package} may keep state.")
        return False


def _iter_local_imports(code: CodeType) -> Iterator[ModuleType]:
    """Yield the loaded modules whose names a function uses, as in an `import` inside it."""
    yield from (sys.modules[name] for name in code.co_names if name in sys.modules)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_local_imports(constant)
