"""The depth-first tree builder. A `Criterion` adapts it to classification or regression."""

from typing import Any, NamedTuple

import numpy as np

from apm.forest.criterion import NO_SPLIT, Criterion, CriterionFactory, NodeSplit
from apm.forest.missing_values import MISSING_RANK, sample_missing_direction
from apm.forest.ranking import RankedColumns
from apm.forest.sampling import (
    BootstrapDistribution,
    draw_bootstrap_sample,
    draw_uniform,
    make_random_state,
)
from apm.forest.trees import FEATURE, LEFT, RIGHT, THRESHOLD, TreeBatch, Trees
from apm.native.arrays import empty, zeros
from apm.native.compilation import allocating, inlined, kernel
from apm.native.dtypes import INDEX, signed, unsigned


class TreeBuilderInputs(NamedTuple):
    """The training data and parameters that all trees of a forest share."""

    columns: RankedColumns
    row_order: np.ndarray  # (rows,): a permutation; every node keeps its rows in this order
    bootstrap_distribution: BootstrapDistribution
    max_features: int
    min_samples_split: int
    is_cancelled: np.ndarray  # (1,): once another thread sets this flag, no node is split


# A right child that is not built yet: the end of its row range, and the index of its parent split.
_PENDING_NODE = np.dtype([("end", INDEX), ("parent", INDEX)])


class _TreeBuilderState(NamedTuple):
    """The mutable state for building one tree."""

    split_random_state: np.ndarray  # for features and random thresholds; see `draw_uniform`
    missing_random_state: np.ndarray  # for the directions of missing values
    draw_counts: np.ndarray  # (all rows,): multiplicity in the bootstrap sample
    rows: np.ndarray  # (distinct sampled rows,): each node has a contiguous range of them
    partition_buffer: np.ndarray  # (distinct sampled rows,)
    features: np.ndarray  # (features,): a permutation, shuffled as features are sampled
    constant_until: np.ndarray  # (features,): row range end of the last node where each is constant
    pending_nodes: np.ndarray  # a stack of `_PENDING_NODE`


def build_trees(
    inputs: TreeBuilderInputs, make_criterion: CriterionFactory, seeds: np.ndarray
) -> TreeBatch:
    """Build one tree per seed, on the bootstrap sample that the seed determines."""
    # A tree has at most as many splits, leaves and probability entries as there are rows.
    capacity = len(seeds) * len(inputs.row_order)
    criterion = make_criterion(capacity)
    buffers = Trees(
        n_splits=np.empty(len(seeds), INDEX),
        splits=np.empty((capacity, 4), INDEX),
        missing_goes_right=np.empty(capacity, np.bool_),
        leaf_weight=np.empty(capacity, np.float32),
    )
    n_splits = _build_trees(inputs, criterion, seeds, buffers)
    n_leaves = n_splits + len(seeds)
    trees = Trees(
        n_splits=buffers.n_splits,
        splits=buffers.splits[:n_splits].copy(),
        missing_goes_right=buffers.missing_goes_right[:n_splits].copy(),
        leaf_weight=buffers.leaf_weight[:n_leaves].copy(),
    )
    return trees, criterion.copy_leaves(n_leaves)


@kernel
def _build_trees(
    inputs: TreeBuilderInputs, criterion: Criterion, seeds: np.ndarray, trees: Trees
) -> int:
    """Write one tree per seed into `trees` and `criterion`. Return the total number of splits.

    seeds: (trees,)
    trees: output; `n_splits` has length trees, and each other array has length trees * rows
    """
    first_split = signed(0)  # For a literal 0, numba would compile `_build_tree` a second time.
    for tree, seed in enumerate(seeds):
        state = _initialize_state(inputs, seed)
        n_splits = _build_tree(inputs, criterion, state, trees, first_split, first_split + tree)
        trees.n_splits[tree] = n_splits
        first_split += n_splits
    return first_split


@allocating
def _initialize_state(inputs: TreeBuilderInputs, seed: int) -> _TreeBuilderState:
    """Draw a tree's bootstrap sample, and allocate its buffers."""
    draw_counts = zeros(len(inputs.row_order), np.uint32)
    draw_bootstrap_sample(seed, inputs.bootstrap_distribution, draw_counts)
    rows = empty(len(draw_counts), np.uint32)
    n_sampled = 0
    for row in inputs.row_order:
        rows[unsigned(n_sampled)] = row
        n_sampled += int(draw_counts[row] > 0)
    n_features = len(inputs.columns.ranks)
    features = empty(n_features, np.int64)
    for feature in range(n_features):
        features[feature] = feature
    return _TreeBuilderState(
        split_random_state=make_random_state(seed),
        missing_random_state=make_random_state(~seed ^ (1 << 62)),
        draw_counts=draw_counts,
        rows=rows[:n_sampled],
        partition_buffer=empty(n_sampled, np.uint32),
        features=features,
        constant_until=zeros(n_features, np.int64),
        pending_nodes=empty(n_sampled, _PENDING_NODE),
    )


@inlined
def _build_tree(
    inputs: TreeBuilderInputs,
    criterion: Criterion,
    state: _TreeBuilderState,
    trees: Trees,
    first_split: int,
    first_leaf: int,
) -> int:
    """Write one tree into `trees`, from `first_split` and `first_leaf`. Return its split count."""
    splits = trees.splits[first_split:]
    n_splits = n_leaves = n_pending = 0
    begin = 0
    end = len(state.rows)
    parent = -1
    side = LEFT
    criterion.start_tree(state.rows, state.draw_counts)
    while True:
        node = criterion.gather_node(state.rows[begin:end], state.draw_counts, n_pending)
        feature = -1
        split = NodeSplit(NO_SPLIT, 0, 0)
        is_splittable = end - begin >= inputs.min_samples_split and not criterion.is_pure(node)
        if is_splittable and not inputs.is_cancelled[0]:
            feature, split = _choose_split(inputs, criterion, node, end, state)
        if parent >= 0:
            splits[parent, side] = n_splits if feature >= 0 else ~n_leaves

        if feature >= 0:
            split = criterion.complete_split(node, inputs.columns.ranks[feature], split)
            splits[unsigned(n_splits), FEATURE] = feature
            splits[unsigned(n_splits), THRESHOLD] = _encode_threshold(
                inputs.columns.values[feature], split
            )
            state.pending_nodes[unsigned(n_pending)].end = end
            state.pending_nodes[unsigned(n_pending)].parent = n_splits
            n_left, goes_right = _apply_split(inputs, criterion, node, feature, split, state)
            trees.missing_goes_right[unsigned(first_split + n_splits)] = goes_right
            criterion.start_children(node, n_left, state.draw_counts)
            end = begin + n_left
            parent = n_splits
            side = LEFT
            n_pending += 1
            n_splits += 1
            continue

        trees.leaf_weight[unsigned(first_leaf + n_leaves)] = node.total_weight
        criterion.write_leaf(node, first_leaf + n_leaves)
        n_leaves += 1
        if n_pending == 0:
            return n_splits
        n_pending -= 1
        begin = end
        side = RIGHT
        end = state.pending_nodes[unsigned(n_pending)].end
        parent = state.pending_nodes[unsigned(n_pending)].parent


@inlined
def _choose_split(
    inputs: TreeBuilderInputs, criterion: Criterion, node: Any, end: int, state: _TreeBuilderState
) -> tuple[int, NodeSplit]:
    """Return the best of `max_features` random features and its split. The feature is -1 if none.

    As in scikit-learn, a constant feature counts toward `max_features`, but the search continues
    until it finds a valid split. `end` is the end of the node's range in `state.rows`.
    """
    features = state.features
    constant_until = state.constant_until
    random_state = state.split_random_state
    best_feature = -1
    best_split = NodeSplit(NO_SPLIT, 0, 0)
    for n_visited in range(len(features)):
        if n_visited >= inputs.max_features and best_feature >= 0:
            break
        uniform_draw = draw_uniform(random_state)
        sampled_index = unsigned(n_visited + int(uniform_draw * (len(features) - n_visited)))
        feature = features[sampled_index]
        features[sampled_index], features[n_visited] = features[n_visited], feature
        # A feature that is constant in a node is constant in its descendants, which are exactly
        # the later nodes whose row ranges end no later than that node's.
        if end <= constant_until[unsigned(feature)]:
            continue
        split = criterion.find_split(node, inputs.columns, feature, best_split.cost, random_state)
        if split.cost == NO_SPLIT:
            constant_until[unsigned(feature)] = end
        elif split.cost < best_split.cost:
            best_feature = feature
            best_split = split
    return best_feature, best_split


@inlined
def _encode_threshold(values: np.ndarray, split: NodeSplit) -> np.int32:
    """Return the float32 bits of the midpoint between the values at the split's two ranks.

    If the midpoint rounds to the right value, the threshold is the left value.
    """
    left_value = values[unsigned(split.left_rank)]
    right_value = values[unsigned(split.right_rank)]
    midpoint = np.float32(0.5 * left_value + 0.5 * right_value)
    return np.float32(midpoint if midpoint < right_value else left_value).view(np.int32)


@inlined
def _apply_split(
    inputs: TreeBuilderInputs,
    criterion: Criterion,
    node: Any,
    feature: int,
    split: NodeSplit,
    state: _TreeBuilderState,
) -> tuple[int, bool]:
    """Partition `node.rows`. Return the left child's size and whether missing values go right."""
    ranks = inputs.columns.ranks[feature]
    uniform_draw = draw_uniform(state.missing_random_state)
    if inputs.columns.values[feature, MISSING_RANK] > -np.inf:  # No value is missing.
        min_rank = signed(0)
        n_left = _partition_rows(
            node.rows, ranks, min_rank, split.left_rank, state.partition_buffer
        )
        return n_left, uniform_draw * len(node.rows) < len(node.rows) - n_left
    missing_goes_right = sample_missing_direction(
        criterion, node, ranks, split, uniform_draw, state.partition_buffer
    )
    min_rank = MISSING_RANK + missing_goes_right
    n_left = _partition_rows(node.rows, ranks, min_rank, split.left_rank, state.partition_buffer)
    return n_left, missing_goes_right


@inlined
def _partition_rows(
    rows: np.ndarray, ranks: np.ndarray, min_rank: int, max_rank: int, buffer: np.ndarray
) -> int:
    """Move the rows with `min_rank <= ranks[row] <= max_rank` to the front. Return their count.

    The partition is stable and branchless.

    rows: (node rows,)
    ranks: (all rows,)
    buffer: (node rows or more,), scratch buffer
    """
    n_left = n_right = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[unsigned(n_left)] = row
        buffer[unsigned(n_right)] = row
        goes_left = unsigned(ranks[row] - min_rank) <= unsigned(max_rank - min_rank)
        n_left += goes_left
        n_right += 1 - goes_left
    for i in range(n_right):
        rows[unsigned(n_left + i)] = buffer[i]
    return n_left
