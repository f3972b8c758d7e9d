"""Oblivious trees, in which all the nodes of one level have the same feature and threshold.

The comparisons give the bits of a row's leaf index, which is computed for many rows at once without
branches (Kohavi and Li, 1995; Prokhorenkova and others, 2018).
"""

from typing import NamedTuple

import numpy as np

from apm.native.arrays import empty
from apm.native.compilation import kernel
from apm.native.dtypes import unsigned
from apm.native.interrupts import iter_timed_ranges

_BLOCK_ROW_COUNT = 512  # A block's columns stay in cache from tree to tree.


class ObliviousTrees(NamedTuple):
    """Bit `level` of a row's leaf index is whether that level's feature exceeds its threshold."""

    feature: np.ndarray  # (trees, depth)
    threshold: np.ndarray  # (trees, depth)
    value: np.ndarray  # (trees, outputs, 2 ** depth)

    def add_predictions(self, outputs: np.ndarray, columns: np.ndarray) -> None:
        """Add the trees' values for `columns[feature, row]` to `outputs[output, row]`."""
        if self.feature.max() >= len(columns):
            raise ValueError(
                f"X has {len(columns)} features, but the trees split on feature index "
                f"{self.feature.max()}."
            )
        if self.value.shape[1] != len(outputs):
            raise ValueError(
                f"outputs has {len(outputs)} outputs, but the trees have {self.value.shape[1]}."
            )
        for row_range in iter_timed_ranges(columns.shape[1]):
            _add_leaf_values(*self, columns, *row_range, outputs)


@kernel
def _add_leaf_values(
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
    columns: np.ndarray,
    first_row: int,
    end_row: int,
    outputs: np.ndarray,
) -> None:
    """Add `value[tree, output, leaf]` of every tree to `outputs`, for the rows `first_row:end_row`.

    `leaf` is the sum over levels of `(columns[feature, row] > threshold) << level`. Shapes:
    `feature` and `threshold` (trees, depth), `value` (trees, outputs, 2 ** depth), `columns`
    (features, rows), `outputs` (outputs, rows).
    """
    leaves = empty(_BLOCK_ROW_COUNT, np.int32)
    for begin in range(first_row, end_row, _BLOCK_ROW_COUNT):
        size = min(_BLOCK_ROW_COUNT, end_row - begin)
        for tree in range(len(feature)):
            for i in range(size):
                leaves[i] = 0
            for level in range(feature.shape[1]):
                column = feature[tree, level]
                bit = np.int32(1 << level)
                level_threshold = threshold[tree, level]
                for i in range(size):
                    is_above = columns[column, unsigned(begin + i)] > level_threshold
                    leaves[i] |= bit if is_above else 0
            for output in range(len(outputs)):
                for i in range(size):
                    outputs[output, unsigned(begin + i)] += value[tree, output, unsigned(leaves[i])]
