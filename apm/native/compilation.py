"""The decorators that compile the package's kernels and their helper functions."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba
from numba.extending import overload, overload_attribute, overload_method

from apm.native.numba_pipeline import HelperCompiler, KernelCompiler
from apm.utils.hashing import hash_bytes, read_package_sources

_COMMON_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL_OPTIONS: Any = _COMMON_OPTIONS | {"pipeline_class": KernelCompiler, "nogil": True}
_HELPER_OPTIONS: Any = _COMMON_OPTIONS | {
    "pipeline_class": HelperCompiler,
    "no_cpython_wrapper": True,
}
# Disabling numba's runtime (`_nrt`) removes the reference counting of array arguments, which would
# cost more than the computation itself on a small tree node or a single price.
_INLINED_OPTIONS: Any = _HELPER_OPTIONS | {"forceinline": True, "_nrt": False}


_kernels: dict[tuple[str, str], Any] = {}  # numba dispatchers by (module name, function name)


class LoadedKernel(NamedTuple):
    """A kernel's specialization for one tuple of argument types."""

    module: str
    name: str
    signature: tuple


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial function that Python calls. It releases the GIL and is cached on disk.

    `function` must write its results into its arguments and return at most a scalar. To return an
    array or a tuple numba runs Python code, and crashes there if a SIGINT is pending.
    """
    return_type = function.__annotations__["return"]
    if return_type not in (None, int, float):
        raise TypeError(
            f"The kernel {function.__name__} must return nothing or a number (None, int or float); "
            f"its return annotation is {return_type!r}."
        )
    # numba invalidates its cache on edits to the kernel's file only, not to the files of its
    # helpers. The qualified name is part of the cache key, so a hash of the sources is appended.
    function.__qualname__ += "_" + _hash_subpackage_sources(function.__module__.split(".")[1])
    dispatcher = numba.njit(function, **_KERNEL_OPTIONS)
    with suppress(RuntimeError):  # Without a writable cache directory, every process recompiles.
        dispatcher.enable_caching()
    _kernels[function.__module__, function.__name__] = dispatcher
    return cast(Function, dispatcher)


def list_loaded_kernels() -> set[LoadedKernel]:
    """Return the specializations that this process has compiled or loaded from the cache."""
    return {
        LoadedKernel(module, name, signature)
        for (module, name), dispatcher in _kernels.items()
        for signature in dispatcher.signatures
    }


def load_kernel(specialization: LoadedKernel) -> None:
    """Load a specialization that another process used, compiling it if it is not cached on disk."""
    import_module(specialization.module)
    _kernels[specialization.module, specialization.name].compile(specialization.signature)


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call, and that may allocate arrays."""
    return cast(Function, numba.njit(function, **_HELPER_OPTIONS))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call. It must neither allocate nor return an array."""
    return cast(Function, numba.njit(function, **_INLINED_OPTIONS))


def make_tuple_loop(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function(index, item, *args)` into a helper `(items, *args)` that loops over a tuple.

    The loop is unrolled at compile time, because numba's loops require items of a single type.
    """
    loop_body = inlined(function)

    def run_loop(items: Any, *args: Any) -> None:
        run_loop(items[:-1], *args)
        loop_body(len(items) - 1, items[-1], *args)

    def select_implementation(items: Any, *args: Any) -> Any:
        return run_loop if len(items) else lambda items, *args: None

    overload(run_loop, strict=False, jit_options=_INLINED_OPTIONS)(select_implementation)
    return run_loop


def register_tuple_member(base: type, name: str) -> None:
    """Make the method or class constant `name` of the named tuple `base` available to kernels.

    A method is compiled as an `inlined` helper. A kernel is specialized for each subclass of `base`
    that it receives, and uses that subclass's override.
    """
    base_member = getattr(base, name)

    @wraps(base_member if callable(base_member) else lambda _: None)  # numba reads the signature.
    def resolve_member(tuple_type: Any, *_: Any) -> Any:
        if not issubclass(tuple_type.instance_class, base):
            return None
        member = getattr(tuple_type.instance_class, name)
        return member if callable(member) else lambda _: member

    register: Any = overload_method if callable(base_member) else overload_attribute
    register(numba.types.BaseNamedTuple, name, strict=False, jit_options=_INLINED_OPTIONS)(
        resolve_member
    )


@cache
def _hash_subpackage_sources(subpackage: str) -> str:
    """Hash the source files of `apm.native` and of `apm.<subpackage>`."""
    native_directory = Path(__file__).parent
    native_sources = read_package_sources(native_directory)
    return hash_bytes(native_sources + read_package_sources(native_directory.with_name(subpackage)))
