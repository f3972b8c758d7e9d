"""User-defined functions of two floats, which cached kernels call through a function pointer."""

import re
from collections.abc import Callable
from inspect import getclosurevars, signature
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import intrinsic, register_jitable

from apm.native.simd import Vector

_registered_helpers: set[FunctionType] = set()


def compile_callback(function: Callable[[float, float], float]) -> Any:
    """Compile `function`, and the Python functions that it calls, to a C callback.

    The callback's `address` is valid only while the returned object is referenced. A `ValueError`
    says why numba cannot compile it.
    """
    python_function = getattr(function, "py_func", function)
    if not isinstance(python_function, FunctionType):
        raise ValueError(f"it is a {type(function).__name__}, and not a plain function")
    try:
        signature(python_function).bind(0.0, 0.0)
    except TypeError as error:
        raise ValueError(f"it cannot be called with two floats ({error})") from None
    _register_helpers(python_function)
    jitted = numba.njit(error_model="numpy")(python_function)
    try:  # The wrapper supplies any default arguments, which a C signature cannot have.
        return numba.cfunc("float64(float64, float64)")(lambda first, second: jitted(first, second))
    except (NumbaError, UnsupportedBytecodeError) as error:
        lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
        causes = (
            line.strip() for line in lines if line.strip() and "Failed in nopython" not in line
        )
        raise ValueError(f"numba reports: {next(causes, type(error).__name__)}") from None


def _register_helpers(function: FunctionType) -> None:
    variables = getclosurevars(function)
    for value in (*variables.globals.values(), *variables.nonlocals.values()):
        # numba has its own versions of NumPy's functions.
        is_helper = isinstance(value, FunctionType) and not value.__module__.startswith("numpy")
        if is_helper and value not in _registered_helpers:
            _registered_helpers.add(value)
            register_jitable(error_model="numpy")(value)
            _register_helpers(value)


def _define_pointer_call(_: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the function at `address` with `(first, second)`, per lane if `first` is a vector."""

    def generate_code(context: Any, builder: Any, call_signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        pointer_type = ir.FunctionType(double, [double, double]).as_pointer()
        function = builder.inttoptr(arguments[0], pointer_type)
        if not isinstance(first, Vector):
            return builder.call(function, arguments[1:])
        vector = arguments[1]
        for index in map(ir.IntType(32), range(first.width)):
            result = builder.call(function, [builder.extract_element(vector, index), arguments[2]])
            vector = builder.insert_element(vector, result, index)
        return vector

    return first(numba.types.int64, first, numba.types.float64), generate_code


call_function_pointer: Any = intrinsic(_define_pointer_call)
