"""SIMD vector operations, compared with NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from apm.native.simd import (
    WIDTH,
    allocate_aligned,
    broadcast_scalar,
    convert_lanes,
    count_set_bits,
    extract_lane,
    get_lane_count,
    load_partial_vector,
    load_vector,
    reduce_max,
    reduce_min,
    select_lanes,
    store_vector,
    sum_lanes,
)


@numba.njit
def apply_operations(x_array, y_array, output):
    """Write the elementwise results to the rows of `output`, and return the scalar results."""
    x = load_vector(x_array, 0, WIDTH)
    y = load_vector(y_array, 0, WIDTH)
    results = (
        x + y * 3 - 1,
        min(x, y),
        max(x, 2),
        select_lanes(x < y, x, 9),
        select_lanes(x <= y, 9, y),
        select_lanes(x > 2, x, y),
        select_lanes(x >= y, x, 0),
        select_lanes(x == y, broadcast_scalar(x_array[0], WIDTH), y),
    )
    for row, result in enumerate(results):
        store_vector(output, row * WIDTH, result)
    return sum_lanes(x), reduce_min(x), reduce_max(x), extract_lane(x, 5)


@numba.njit
def copy_partial_vector(source, begin, end, output):
    store_vector(output, 0, load_partial_vector(source, begin, end))


@pytest.fixture(params=[(np.float64, -0.5), (np.int64, -7), (np.uint32, 2**31 + 1)], ids=str)
def operands(request):
    """Two vectors, each with one value whose sign bit is set."""
    dtype, edge_value = request.param
    return np.array([[3, 1, 4, edge_value, 5, 9, 2, 6], [2, 7, 4, 8, edge_value, 9, 1, 8]], dtype)


def test_elementwise_operations_match_numpy(operands):
    x, y = operands
    output = np.empty((8, WIDTH), x.dtype)
    apply_operations(x, y, output)
    expected = [
        x + y * 3 - 1,
        np.minimum(x, y),
        np.maximum(x, 2),
        np.where(x < y, x, 9),
        np.where(x <= y, 9, y),
        np.where(x > 2, x, y),
        np.where(x >= y, x, 0),
        np.where(x == y, x[0], y),
    ]
    assert_array_equal(output, expected)


def test_scalar_results_match_numpy(operands):
    x, y = operands
    output = np.empty((8, WIDTH), x.dtype)
    assert apply_operations(x, y, output) == (x.sum(), x.min(), x.max(), x[5])


@pytest.mark.parametrize("size", [0, 1, WIDTH - 1, WIDTH, WIDTH + 3])
def test_partial_load_pads_with_zeros(size):
    source = np.arange(1.0, 21.0)
    source[2 + size :] = np.nan
    output = np.full(WIDTH, -1.0)
    copy_partial_vector(source, 2, 2 + size, output)
    n_loaded = min(size, WIDTH)
    assert_array_equal(output, np.pad(source[2 : 2 + n_loaded], (0, WIDTH - n_loaded)))


def test_strided_array_is_rejected():
    with pytest.raises(TypeError, match="array must be C-contiguous"):
        copy_partial_vector(np.ones(40)[::2], 0, 1, np.ones(WIDTH))


def test_lane_count_rounds_up():
    count_lanes = numba.njit(lambda items: get_lane_count(items))
    assert [count_lanes((0,) * length) for length in (1, 2, 3, 4)] == [1, 2, 4, 4]


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_allocation_is_cache_line_aligned(size):
    array = allocate_aligned(size, np.uint32)
    assert len(array) == size
    assert array.ctypes.data % 64 == 0


@numba.njit
def convert_and_divide(values, output):
    vector = load_vector(values, 0, WIDTH)
    quotients = convert_lanes(convert_lanes(vector >> 1, np.int32), np.float32) / 4
    store_vector(output, 0, convert_lanes(convert_lanes(quotients, np.float64), np.int64))
    return count_set_bits(values[0])


def test_conversions_match_numpy():
    values = np.arange(-40, 40, 10)
    output = np.empty(WIDTH, np.int64)
    assert convert_and_divide(values, output) == (2**64 - 40).bit_count()
    assert_array_equal(output, ((values >> 1) / 4).astype(int))
