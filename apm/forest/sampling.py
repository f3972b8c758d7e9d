"""Random sampling for the tree builder.

Each tree has a separate random stream, so results do not depend on the number of threads.
"""

from typing import NamedTuple, Self

import numpy as np

from apm.native.arrays import empty, zeros
from apm.native.compilation import allocating, inlined, kernel
from apm.native.dtypes import INDEX, signed, unsigned


class BootstrapDistribution(NamedTuple):
    """The distribution of a bootstrap: rows in proportion to their weights, or whole groups."""

    n_rows: int
    cumulative_weight: np.ndarray = np.empty(0)  # (rows,); empty if unweighted or grouped
    n_groups: int = 0  # number of groups with positive weight; 0 if ungrouped
    group: np.ndarray = np.empty(0, INDEX)  # (rows,): group index; `n_groups` if its weight is 0
    weight: np.ndarray = np.empty(0)  # (rows,); empty if ungrouped

    @classmethod
    def from_weights(
        cls, n_rows: int, weights: np.ndarray | None, groups: np.ndarray | None
    ) -> Self:
        """Build the distribution from optional `weights` and `groups`, each of shape (n_rows,)."""
        if weights is None and (groups is None or np.bincount(groups).max() == 1):
            return cls(n_rows)
        weights = np.ones(n_rows) if weights is None else weights / weights.max()
        if groups is None:
            return cls(n_rows, np.cumsum(weights))
        has_weight = np.bincount(groups, weights) > 0
        n_groups = int(has_weight.sum())
        group_indices = np.where(has_weight, has_weight.cumsum() - 1, n_groups).astype(INDEX)
        return cls(n_rows, np.empty(0), n_groups, group_indices[groups], weights)


@allocating
def make_random_state(seed: int) -> np.ndarray:
    """Return the state for `draw_uniform`: a uint64 array of shape (1,)."""
    state = empty(1, np.uint64)
    state[0] = seed
    return state


@inlined
def draw_uniform(state: np.ndarray) -> float:
    """Advance `state`, and draw from [0, 1) by SplitMix64 (Steele, Lea and Flood, 2014)."""
    state[0] += unsigned(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed((bits ^ (bits >> unsigned(31))) >> unsigned(11)) * 2.0**-53


@kernel
def draw_bootstrap_sample(
    seed: int, distribution: BootstrapDistribution, draw_counts: np.ndarray
) -> None:
    """Draw a bootstrap sample, and set `draw_counts[row]` to the row's multiplicity in it.

    draw_counts: (rows,), output, initialized to zero; its sum is at most the number of rows
    """
    n_rows, cumulative_weight, n_groups, _, _ = distribution
    state = make_random_state(~seed)
    if n_groups:
        group_draw_counts = zeros(n_groups + 1, np.uint32)
        _sample_with_replacement(state, n_groups, group_draw_counts)
        _distribute_group_draws(distribution, group_draw_counts, draw_uniform(state), draw_counts)
    elif len(cumulative_weight):
        for _ in range(n_rows):
            target = draw_uniform(state) * cumulative_weight[-1]
            draw_counts[_bisect_right(cumulative_weight, target)] += 1
    else:
        _sample_with_replacement(state, n_rows, draw_counts)


@inlined
def _bisect_right(sorted_values: np.ndarray, target: float) -> int:
    """Return the index of the first value greater than `target`, or else the last index.

    numba's `np.searchsorted` would take half a second to compile.
    """
    low = 0
    high = len(sorted_values) - 1
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def _sample_with_replacement(state: np.ndarray, size: int, draw_counts: np.ndarray) -> None:
    """Draw `size` indices uniformly from `range(size)`, and add them to `draw_counts`."""
    for _ in range(size):
        draw_counts[unsigned(draw_uniform(state) * size)] += 1


@inlined
def _distribute_group_draws(
    distribution: BootstrapDistribution,
    group_draw_counts: np.ndarray,
    rounding_offset: float,
    draw_counts: np.ndarray,
) -> None:
    """Set `draw_counts[row]` in proportion to `group_draw_counts[group[row]] * weight[row]`.

    The counts are integers scaled to a total of `n_rows`. They are differences of the truncated
    cumulative sum, which is unbiased if `rounding_offset` is uniform in [0, 1).

    group_draw_counts: (n_groups + 1,)
    draw_counts: (rows,), output
    """
    n_rows, _, _, group, weight = distribution
    total_weight = 0.0
    for row in range(n_rows):
        total_weight += group_draw_counts[group[row]] * weight[row]
    cumulative_sum = rounding_offset
    previous_count = 0
    for row in range(n_rows):
        cumulative_sum += group_draw_counts[group[row]] * weight[row] / total_weight * n_rows
        cumulative_count = min(int(cumulative_sum), n_rows)
        draw_counts[row] = cumulative_count - previous_count
        previous_count = cumulative_count
