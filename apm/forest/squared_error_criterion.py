"""The criteria of regression trees: squared error, and the targets' moments in the leaves."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from apm.forest.criterion import Criterion, CriterionFactory, NodeSplit
from apm.forest.feature_blocks import allocate_block_splits, make_rank_blocks, score_random_splits
from apm.forest.ranking import RankedColumns
from apm.forest.regression_splitting import (
    allocate_search_buffers,
    find_best_split,
    find_next_rank,
)
from apm.forest.sampling import draw_uniform
from apm.forest.squared_error import (
    RESIDUAL_NORM,
    RegressionNode,
    convert_to_cost,
    gather_residuals,
    multiply_by_power_of_two,
    scale_targets,
)
from apm.forest.trees import LeafMoments
from apm.native.dtypes import signed, unsigned
from apm.native.simd import WIDTH

_MIN_ERROR_FRACTION = 1e-6  # of a node's squared error; the resolution of a float32 score


class _SquaredErrorFields(NamedTuple):
    targets: np.ndarray  # (rows,), from `scale_targets`
    target_exponent: int  # from `scale_targets`
    search: Any  # the arrays that `find_split` uses: `SearchBuffers`, or `BlockSplits` if random
    residuals: np.ndarray  # the current node's `RegressionNode.residuals`
    weights: np.ndarray  # the current node's `RegressionNode.weights`
    leaves: LeafMoments  # output, in the scale of `targets`


class SquaredErrorCriterion(_SquaredErrorFields, Criterion):
    """It finds the best threshold of each feature."""

    __slots__ = ()

    @classmethod
    def make_factory(cls, columns: RankedColumns, y: np.ndarray) -> CriterionFactory:
        targets, exponent = scale_targets(y)
        allocate_search = cls._make_search_allocator(columns)

        def allocate(max_leaves: int) -> Criterion:
            residuals, weights = np.empty((2, len(y)), np.int32)
            leaves = LeafMoments(*np.empty((2, max_leaves)))
            return cls(targets, exponent, allocate_search(), residuals, weights, leaves)

        return allocate

    @staticmethod
    def _make_search_allocator(columns: RankedColumns) -> Callable[[], Any]:
        return partial(allocate_search_buffers, columns.ranks.shape[1])

    def copy_leaves(self, n_leaves: int) -> LeafMoments:
        return LeafMoments(
            *(
                multiply_by_power_of_two(moment[:n_leaves], -self.target_exponent)
                for moment in self.leaves
            )
        )

    def gather_node(
        self, rows: np.ndarray, draw_counts: np.ndarray, n_pending: int
    ) -> RegressionNode:
        return gather_residuals(rows, self.targets, draw_counts, self.residuals, self.weights)

    def is_pure(self, node: RegressionNode) -> bool:
        return node.squared_error == 0

    def find_split(
        self,
        node: RegressionNode,
        columns: RankedColumns,
        feature: int,
        cost_limit: int,
        random_state: np.ndarray,
    ) -> NodeSplit:
        n_values = columns.n_values[unsigned(feature)]
        return find_best_split(node, columns.ranks[unsigned(feature)], n_values, self.search)

    def complete_split(
        self, node: RegressionNode, ranks: np.ndarray, split: NodeSplit
    ) -> NodeSplit:
        right_rank = find_next_rank(node.rows, ranks, split.left_rank)
        return NodeSplit(split.cost, split.left_rank, right_rank)

    def compute_log_likelihood_ratio(
        self, node: RegressionNode, split: NodeSplit, goes_left: np.ndarray
    ) -> float:
        """Model the targets as normal, with a mean for each child and a common variance."""
        left_sum = left_weight = 0
        for i in range(len(node.rows)):
            left_sum += node.residuals[i] * signed(goes_left[i])
            left_weight += node.weights[i] * signed(goes_left[i])
        total_weight = node.total_weight
        node_error = RESIDUAL_NORM**2 / total_weight
        min_error = _MIN_ERROR_FRACTION * node_error
        other_score = left_sum * left_sum / (left_weight * (total_weight - left_weight))
        other_error = max(node_error - other_score * total_weight, min_error)
        return 0.5 * total_weight * np.log(other_error / max(node_error + split.cost, min_error))

    def write_leaf(self, node: RegressionNode, leaf: int) -> None:
        self.leaves.mean[unsigned(leaf)] = node.mean
        self.leaves.std[unsigned(leaf)] = np.sqrt(node.squared_error / node.total_weight)


class RandomSquaredErrorCriterion(SquaredErrorCriterion):
    """It draws one threshold for each feature."""

    __slots__ = ()

    @staticmethod
    def _make_search_allocator(columns: RankedColumns) -> Callable[[], Any]:
        return partial(allocate_block_splits, make_rank_blocks(columns))

    def gather_node(
        self, rows: np.ndarray, draw_counts: np.ndarray, n_pending: int
    ) -> RegressionNode:
        for block in range(len(self.search.is_scored)):
            self.search.is_scored[block] = False
        return gather_residuals(rows, self.targets, draw_counts, self.residuals, self.weights)

    def find_split(
        self,
        node: RegressionNode,
        columns: RankedColumns,
        feature: int,
        cost_limit: int,
        random_state: np.ndarray,
    ) -> NodeSplit:
        splits = self.search
        block = signed(unsigned(feature) // unsigned(WIDTH))
        if not splits.is_scored[unsigned(block)]:
            score_random_splits(node, block, draw_uniform(random_state), splits)
        cost = convert_to_cost(splits.scores[unsigned(feature)], node.total_weight)
        left_rank = signed(splits.left_ranks[unsigned(feature)])
        return NodeSplit(cost, left_rank, left_rank + 1)

    def complete_split(
        self, node: RegressionNode, ranks: np.ndarray, split: NodeSplit
    ) -> NodeSplit:
        return split
