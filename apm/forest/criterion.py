"""The interface between the tree builder and a split criterion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from apm.forest.ranking import RankedColumns
from apm.forest.trees import LeafClasses, LeafMoments
from apm.native.compilation import register_tuple_member

NO_SPLIT = np.iinfo(np.int64).max  # the cost reported when no split exists

type CriterionFactory = Callable[[int], Criterion]  # Its argument is the maximum number of leaves.


class NodeSplit(NamedTuple):
    """A threshold between two ranks of a feature, and its cost."""

    cost: int
    left_rank: int  # ranks up to and including this one go left
    right_rank: int  # the next rank in the node; `left_rank + 1` for a random split


class Criterion:
    """The part of building trees that depends on the targets: split costs and leaf values.

    A subclass is also a named tuple of the targets, scratch buffers and output arrays for one batch
    of trees. The builder is compiled for each subclass on its first use, with the methods inlined.

    A *node* is a named tuple that `gather_node` returns, with at least `rows` and `total_weight`.
    It is valid until the next call. It borrows its arrays, so only `inlined` helpers may hold it.
    """

    __slots__ = ()

    def copy_leaves(self, n_leaves: int) -> LeafClasses | LeafMoments:
        """Return the first `n_leaves` leaves that `write_leaf` wrote. Only Python calls this."""
        raise NotImplementedError

    def start_tree(self, rows: np.ndarray, draw_counts: np.ndarray) -> None:
        """Prepare for a tree on the distinct sampled `rows`. `draw_counts` covers all rows."""

    def gather_node(self, rows: np.ndarray, draw_counts: np.ndarray, n_pending: int) -> Any:
        """Return the node of `rows`. The builder's stack holds `n_pending` right children."""
        raise NotImplementedError

    def is_pure(self, node: Any) -> bool:
        """Return whether all targets in `node` are equal."""
        raise NotImplementedError

    def find_split(
        self,
        node: Any,
        columns: RankedColumns,
        feature: int,
        cost_limit: int,
        random_state: np.ndarray,
    ) -> NodeSplit:
        """Return the split of `node` on `feature`, with the cost `NO_SPLIT` if that is constant.

        Of a split that costs `cost_limit` or more, only that fact needs to be correct.
        """
        raise NotImplementedError

    def complete_split(self, node: Any, ranks: np.ndarray, split: NodeSplit) -> NodeSplit:
        """Return the chosen `split` with its `right_rank`, which `find_split` may leave unset."""
        return split

    def compute_log_likelihood_ratio(
        self, node: Any, split: NodeSplit, goes_left: np.ndarray
    ) -> float:
        """Return the log-likelihood of the targets under `split`, minus that under `goes_left`.

        goes_left: (node rows or more,), 1 for the rows of the other partition's left child, else 0
        """
        raise NotImplementedError

    def start_children(self, node: Any, n_left: int, draw_counts: np.ndarray) -> None:
        """Prepare for the children of `node`, whose first `n_left` rows now form the left one."""

    def write_leaf(self, node: Any, leaf: int) -> None:
        """Store `node` as the batch's leaf of index `leaf`. Leaves are written in order."""
        raise NotImplementedError


for _name in (
    "start_tree",
    "gather_node",
    "is_pure",
    "find_split",
    "complete_split",
    "compute_log_likelihood_ratio",
    "start_children",
    "write_leaf",
):
    register_tuple_member(Criterion, _name)
