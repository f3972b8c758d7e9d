"""Order-preserving remapping of a column whose distinct values would be equal in float32.

float32 has a precision of about seven decimal digits.
"""

import math
from typing import NamedTuple

import numpy as np

MAX_EXACT_INTEGER = 2**24  # float32 represents every integer up to this magnitude
_SAMPLE_ROW_COUNT = 2048
_MAX_COLLISION_FRACTION = 0.01  # of such a sample's distinct values; chance explains this many
_RELATIVE_TOLERANCE = 2.0**-44  # of the largest magnitude, so that 0.1 + 0.2 and 0.3 are equal
_SIGN_BIT = np.int64(2**31)


class Spacing(NamedTuple):
    """Subtracts `offset`. A value that still collides with its predecessor gets the next float."""

    offset: float
    moved: np.ndarray  # the values that get a higher float, sorted
    floor: np.ndarray  # (moved + 1,): the minimum code below `moved[0]`, then from each value up

    def encode(self, values: np.ndarray) -> np.ndarray:
        codes = _subtract_offset(values, self.offset)
        if len(self.moved):
            return np.maximum(codes, self.floor[np.searchsorted(self.moved, values, "right")])
        return codes

    def decode(self, code: float) -> float:
        """Return a threshold that splits the training values as `code` splits their codes."""
        is_integer = isinstance(self.offset, int)
        index = np.searchsorted(self.floor, code, "right") - 1
        value = self.offset + (math.floor(code) if is_integer else code)
        if index == len(self.moved) or value < self.moved[index]:
            return value
        return self.moved[index] - 1 if is_integer else np.nextafter(self.moved[index], -np.inf)


def find_precision_loss_columns(table: np.ndarray) -> np.ndarray:
    """Return a mask of the columns in which more values collide in float32 than chance explains."""
    if len(table) > _SAMPLE_ROW_COUNT:
        table = table[np.random.default_rng(0).integers(len(table), size=_SAMPLE_ROW_COUNT)]
    sorted_columns = np.array(table.T, order="C")
    sorted_columns.sort(axis=1)
    rounded = sorted_columns.astype(np.float32)
    is_collision = rounded[:, 1:] == rounded[:, :-1]
    is_collision &= sorted_columns[:, 1:] != sorted_columns[:, :-1]
    is_lossy = is_collision.any(axis=1)
    if is_lossy.any():
        values = sorted_columns[is_lossy]
        tolerances = _RELATIVE_TOLERANCE * np.nanmax(np.abs(values), 1, keepdims=True)
        is_distinct = np.diff(values) > tolerances
        collision_counts = (is_collision[is_lossy] & is_distinct).sum(axis=1)
        is_lossy[is_lossy] = collision_counts > _MAX_COLLISION_FRACTION * is_distinct.sum(axis=1)
    return is_lossy


def find_spacing(values: np.ndarray, is_exact: bool) -> Spacing | None:
    """Return the remapping for `values`, or None if a plain cast to float32 is as precise.

    With `is_exact`, no distinct values collide. Otherwise as many may as chance explains.
    """
    distinct_values = np.unique(values)
    if (distinct_values.astype(np.float32).astype(distinct_values.dtype) == distinct_values).all():
        return None
    median = distinct_values[len(distinct_values) // 2].item()
    median_deviation = np.median(np.abs(_subtract_offset(distinct_values, median)))
    offset = median if median_deviation < abs(median) / 4 else 0
    ordinals = _convert_to_ordinals(_subtract_offset(distinct_values, offset))
    new_ordinals = ordinals
    if (
        is_exact
        or find_precision_loss_columns(np.subtract(distinct_values, offset, dtype=float)[:, None])[
            0
        ]
    ):
        ranks = np.arange(len(ordinals))
        new_ordinals = np.maximum.accumulate(ordinals - ranks) + ranks  # strictly increasing
    is_moved = new_ordinals > ordinals
    if not (is_moved.any() or offset):
        return None
    min_codes = np.r_[np.float32(-np.inf), _convert_from_ordinals(new_ordinals[is_moved])]
    return Spacing(offset, distinct_values[is_moved], min_codes)


def _subtract_offset(values: np.ndarray, offset: float) -> np.ndarray:
    if values.dtype.kind in "iu" and isinstance(offset, int):
        # Subtract the 32-bit halves separately, because float64 would round 64-bit integers.
        high, low = np.divmod(values, 2**32)
        high_offset, low_offset = divmod(offset, 2**32)
        difference = (high.astype(float) - high_offset) * 2**32 + (low.astype(float) - low_offset)
        return difference.astype(np.float32)
    return (values.astype(float) - offset).astype(np.float32)


def _convert_to_ordinals(codes: np.ndarray) -> np.ndarray:
    """Return each code's position in the ordered sequence of all float32 values, with 0.0 at 0."""
    bits = codes.view(np.uint32).astype(np.int64)
    return np.where(bits >= _SIGN_BIT, _SIGN_BIT - bits, bits)


def _convert_from_ordinals(ordinals: np.ndarray) -> np.ndarray:
    return np.where(ordinals < 0, _SIGN_BIT - ordinals, ordinals).astype(np.uint32).view(np.float32)
