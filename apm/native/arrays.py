"""Array allocation inside kernels. numba's `np.empty` and `np.zeros` are slow to compile."""

from typing import Any

from numba import types
from numba.core.cgutils import memset, unpack_tuple
from numba.extending import intrinsic
from numba.np.arrayobj import _empty_nd_impl


def _make_allocator(zeroed: bool) -> Any:
    """Return an intrinsic `(shape, dtype)` that allocates a C-contiguous array."""

    def define_intrinsic(_: Any, shape: Any, dtype: Any) -> Any:
        is_tuple = isinstance(shape, types.BaseTuple)
        array_type = types.Array(dtype.dtype, len(shape) if is_tuple else 1, "C")

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            sizes = unpack_tuple(builder, arguments[0]) if is_tuple else [arguments[0]]
            array = _empty_nd_impl(context, builder, array_type, sizes)
            if zeroed:
                memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        shape_type = types.UniTuple(types.intp, array_type.ndim) if is_tuple else types.intp
        return array_type(shape_type, dtype), generate_code

    return intrinsic(define_intrinsic)


empty = _make_allocator(zeroed=False)
zeros = _make_allocator(zeroed=True)
