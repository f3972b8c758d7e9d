"""A feature's training range, by which a new file on another scale is recognized."""

import re
from typing import NamedTuple, Self

import numpy as np

from apm.io.column_formats import ColumnValues, convert_to_floats
from apm.preprocessing.column_types import ColumnType

_MARGIN = 0.1
_FAR_FACTOR = 10
_TIME_NAME = re.compile(r"year|quarter|month|week|day|date|time|period|season|epoch", re.IGNORECASE)
_PROBE_ROW_COUNT = 8  # which reject most columns


class ValueRange(NamedTuple):
    """In the units of `convert_to_floats`."""

    minimum: float
    maximum: float
    moves_forward: bool  # whether it measures time, so that later values are expected

    @classmethod
    def from_values(cls, name: str, column_type: ColumnType, values: ColumnValues) -> Self | None:
        """Return None for a column that has no scale."""
        if column_type not in (ColumnType.NUMBER, ColumnType.DATE, ColumnType.DURATION):
            return None
        numbers = convert_to_floats(values)
        minimum = float(np.fmin.reduce(numbers))
        maximum = float(np.fmax.reduce(numbers))
        moves_forward = column_type is ColumnType.DATE or (
            column_type is ColumnType.NUMBER
            and (bool(_TIME_NAME.search(name)) or _is_ascending(numbers))
        )
        return cls(minimum, maximum, moves_forward)

    def find_outliers(
        self, column_type: ColumnType, values: ColumnValues
    ) -> tuple[np.ndarray, int]:
        """Return the values outside the range and its margin, and the number far outside it."""
        numbers = convert_to_floats(values)
        if self.minimum == self.maximum:  # No model has learned anything from this column.
            return numbers[:0], 0
        if column_type is ColumnType.DATE:
            return numbers[numbers < self.minimum - _MARGIN * (self.maximum - self.minimum)], 0
        is_far = np.abs(numbers) > _FAR_FACTOR * max(abs(self.minimum), abs(self.maximum))
        is_outside = is_far | (numbers < self.minimum - _MARGIN * abs(self.minimum))
        if not self.moves_forward:
            is_outside |= numbers > self.maximum + _MARGIN * abs(self.maximum)
        return numbers[is_outside], int(np.count_nonzero(is_far))


def format_value(column_type: ColumnType, value: float) -> str:
    """Format a value in the units of `convert_to_floats`."""
    if column_type is ColumnType.DATE:
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:.6g} days" if column_type is ColumnType.DURATION else f"{value:.6g}"


def _is_ascending(numbers: np.ndarray) -> bool:
    start = numbers[:_PROBE_ROW_COUNT].tolist()
    return start == sorted(start) and bool((numbers[1:] >= numbers[:-1]).all())
