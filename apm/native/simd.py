"""Explicit SIMD vectors, for kernels whose loops are too short for automatic vectorization.

Arithmetic, comparisons, `min` and `max` apply to each lane, and a scalar operand is broadcast to
all lanes. LLVM lowers vectors to the processor's instruction set, with identical results on all.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

WIDTH = 8  # default number of lanes
_CACHE_LINE_BYTES = 64
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """The numba type of a vector with `width` lanes of type `dtype`."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Represents a `Vector` as an LLVM vector value, which can stay in a register."""

    def __init__(self, manager: Any, vector_type: Vector) -> None:
        lane_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(lane_type, vector_type.width))


@register_jitable
def allocate_aligned(size: int, dtype: Any) -> np.ndarray:
    """Allocate an uninitialized array aligned to a cache line, so that no vector spans two."""
    buffer = np.empty(size + _CACHE_LINE_BYTES, dtype)
    padding_bytes = _CACHE_LINE_BYTES - np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES
    start = padding_bytes // buffer.itemsize
    return buffer[start : start + size]


def round_up_lane_count(count: int) -> int:
    """Round `count` up to a power of two: the width of the smallest vector that holds it."""
    return 1 << (count - 1).bit_length()


def _make_intrinsic(definition: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(definition)


@_make_intrinsic
def get_lane_count(_: Any, items: Any) -> Any:
    """Return the length of the tuple `items`, rounded up to a power of two, as a literal."""
    lane_count = round_up_lane_count(len(items))
    return types.literal(lane_count)(items), lambda *_: ir.IntType(64)(lane_count)


@_make_intrinsic
def broadcast_scalar(_: Any, scalar: Any, width: Any) -> Any:
    """Return a vector with `scalar` in each of its `width` lanes."""
    vector_type = Vector(types.unliteral(scalar), width.literal_value)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _convert_to_vector(context, builder, arguments[0], scalar, vector_type)

    return vector_type(scalar, width), generate_code


@_make_intrinsic
def load_vector(_: Any, array: Any, start: Any, width: Any) -> Any:
    """Return `array[start : start + width]` as a vector, without a bounds check."""
    vector_type = Vector(array.dtype, width.literal_value)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = context.get_value_type(vector_type)
        pointer = _get_element_pointer(context, builder, array, arguments, llvm_type)
        return builder.load(pointer, align=1)

    return vector_type(array, types.int64, width), generate_code


@_make_intrinsic
def load_partial_vector(_: Any, array: Any, start: Any, end: Any) -> Any:
    """Return the first `WIDTH` elements of `array[start:end]` as a vector, padded with zeros.

    All of `array[start : start + WIDTH]` must be in bounds. A masked load would not require that,
    but ARM has none, and LLVM would emulate it with a branch per lane.
    """
    vector_type = Vector(array.dtype, WIDTH)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = context.get_value_type(vector_type)
        mask = _build_range_mask(context, builder, *arguments[1:])
        pointer = _get_element_pointer(context, builder, array, arguments, llvm_type)
        return builder.select(mask, builder.load(pointer, align=1), llvm_type(None))

    return vector_type(array, types.int64, types.int64), generate_code


@_make_intrinsic
def store_vector(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write `vector` to `array[start : start + vector.width]`, without a bounds check."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_element_pointer(context, builder, array, arguments, arguments[2].type)
        builder.store(arguments[2], pointer, align=1)

    return types.void(array, types.int64, Vector(array.dtype, vector.width)), generate_code


@_make_intrinsic
def extract_lane(_: Any, vector: Any, index: Any) -> Any:
    """Return the scalar in lane `index` of `vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.int64), generate_code


@_make_intrinsic
def convert_lanes(_: Any, vector: Any, dtype: Any) -> Any:
    """Cast each lane to the NumPy scalar type `dtype`. A float is truncated to an integer."""
    result_type = Vector(dtype.dtype, vector.width)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        instruction = _choose_cast_instruction(vector.dtype, result_type.dtype)
        return getattr(builder, instruction)(arguments[0], context.get_value_type(result_type))

    return result_type(vector, dtype), generate_code


def _choose_cast_instruction(source: Any, target: Any) -> str:
    match isinstance(source, types.Float), isinstance(target, types.Float):
        case True, True:
            return "fpext" if target.bitwidth > source.bitwidth else "fptrunc"
        case True, False:
            return "fptosi" if target.signed else "fptoui"
        case False, True:
            return "sitofp" if source.signed else "uitofp"
    if target.bitwidth > source.bitwidth:
        return "sext" if source.signed else "zext"
    return "trunc"  # llvmlite emits nothing if the widths are equal.


@_make_intrinsic
def count_set_bits(_: Any, word: Any) -> Any:
    """Return `word.bit_count()` for an integer scalar."""
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@_make_intrinsic
def prefetch_element(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the processor's cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_element_pointer(context, builder, array, arguments, ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = get_or_insert_function(builder.module, function_type, "llvm.prefetch")
        # The constants select a read, maximum temporal locality and the data cache.
        builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.int64), generate_code


@_make_intrinsic
def select_lanes(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select each lane from `if_true` or `if_false` by `mask`. One of the two may be a scalar."""
    vector_type = _find_vector_type(if_true, if_false)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            _convert_to_vector(context, builder, value, value_type, vector_type)
            for value, value_type in zip(arguments[1:], signature.args[1:], strict=True)
        ]
        return builder.select(arguments[0], *operands)

    return vector_type(mask, if_true, if_false), generate_code


def _make_reduction(operation: Any) -> Any:
    """Return an intrinsic that reduces a vector by repeatedly combining its two halves."""

    def define_intrinsic(_: Any, vector: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            reduced = arguments[0]
            width = vector.width
            while width > 1:
                width //= 2
                low_half = _shuffle_lanes(builder, reduced, range(width))
                high_half = _shuffle_lanes(builder, reduced, range(width, 2 * width))
                reduced = _apply_elementwise(builder, operation, vector.dtype, low_half, high_half)
            return builder.extract_element(reduced, _INT32(0))

        return vector.dtype(vector), generate_code

    return _make_intrinsic(define_intrinsic)


sum_lanes = _make_reduction(operator.add)
reduce_min = _make_reduction(min)
reduce_max = _make_reduction(max)

_ARITHMETIC_INSTRUCTIONS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.iadd: "add",
    operator.truediv: "div",  # floats only
    operator.and_: "and_",
    operator.rshift: "ashr",  # signed integers only
}
_COMPARISON_PREDICATES = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}
_EXTREMUM_COMPARISONS = {min: operator.lt, max: operator.gt}


def _apply_elementwise(builder: Any, operation: Any, dtype: Any, left: Any, right: Any) -> Any:
    """Emit the instructions for `operation(left, right)` on two LLVM vectors of `dtype`."""
    is_float = isinstance(dtype, types.Float)
    if operation in _ARITHMETIC_INSTRUCTIONS:
        prefix = "f" if is_float else ""
        return getattr(builder, prefix + _ARITHMETIC_INSTRUCTIONS[operation])(left, right)
    if operation in _EXTREMUM_COMPARISONS:
        mask = _apply_elementwise(builder, _EXTREMUM_COMPARISONS[operation], dtype, left, right)
        return builder.select(mask, left, right)
    if is_float:
        return builder.fcmp_ordered(_COMPARISON_PREDICATES[operation], left, right)
    compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
    return compare(_COMPARISON_PREDICATES[operation], left, right)


def _register_vector_overloads(operation: Any) -> None:
    """Define the binary `operation` in numba for two vectors, and for a vector and a scalar."""

    def infer_result_type(left: Any, right: Any) -> Any:
        vector_type = _find_vector_type(left, right)
        if vector_type and operation in _COMPARISON_PREDICATES:
            return Vector(types.boolean, vector_type.width)
        return vector_type

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = _find_vector_type(*signature.args)
        left, right = (
            _convert_to_vector(context, builder, value, value_type, vector_type)
            for value, value_type in zip(arguments, signature.args, strict=True)
        )
        return _apply_elementwise(builder, operation, vector_type.dtype, left, right)

    type_callable(operation)(lambda _: infer_result_type)
    for operand_types in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *operand_types)(generate_code)


for _operation in (*_ARITHMETIC_INSTRUCTIONS, *_COMPARISON_PREDICATES, *_EXTREMUM_COMPARISONS):
    _register_vector_overloads(_operation)


def _find_vector_type(*candidates: Any) -> Any:
    """Return the first of the numba types `candidates` that is a `Vector`, or None."""
    return next((candidate for candidate in candidates if isinstance(candidate, Vector)), None)


def _convert_to_vector(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: Vector
) -> Any:
    """Cast and broadcast a scalar `value` to `vector_type`. A vector is returned unchanged."""
    if isinstance(value_type, Vector):
        return value
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    vector = builder.insert_element(context.get_value_type(vector_type)(None), scalar, _INT32(0))
    return _shuffle_lanes(builder, vector, [0] * vector_type.width)


def _build_range_mask(context: Any, builder: Any, start: Any, end: Any) -> Any:
    """Return a mask of `WIDTH` lanes in which lane `i` is `i < end - start`."""
    vector_type = Vector(types.int64, WIDTH)
    length = _convert_to_vector(context, builder, builder.sub(end, start), types.int64, vector_type)
    return builder.icmp_signed(">", length, length.type(list(range(WIDTH))))


def _shuffle_lanes(builder: Any, vector: Any, indices: Any) -> Any:
    """Return the vector whose lane `i` is `vector[indices[i]]`."""
    shuffle_mask = ir.VectorType(_INT32, len(indices))(list(indices))
    return builder.shuffle_vector(vector, vector, shuffle_mask)


def _get_element_pointer(
    context: Any, builder: Any, array_type: Any, arguments: Any, pointee_type: Any
) -> Any:
    """Return a pointer to `array.flat[index]`, where `arguments` starts with `(array, index)`."""
    array, index, *_ = arguments
    if array_type.layout != "C":
        raise TypeError(f"array must be C-contiguous for vector operations; got {array_type}.")
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee_type.as_pointer())
