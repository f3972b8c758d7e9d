"""The integer types that the kernels share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

INDEX = np.int32  # dtype of node, participant and class indices

# numba emits a negative-index check for each signed subscript, so hot loops use unsigned indices.
unsigned: Any = np.uint64
signed: Any = np.int64


def compute_offsets(sizes: np.ndarray | Sequence[int]) -> np.ndarray:
    """Return the start offsets of consecutive segments of `sizes`, followed by the total size."""
    result = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=result[1:])
    max_size = np.iinfo(INDEX).max
    if result[-1] > max_size:
        raise ValueError(
            f"The ensemble is too large: it has {result[-1]:,} nodes or class probabilities; "
            f"expected at most {max_size:,}."
        )
    return result.astype(INDEX)
