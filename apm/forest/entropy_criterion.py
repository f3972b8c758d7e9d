"""The criterion of classification trees: information gain, and class frequencies in the leaves."""

import math
from typing import NamedTuple

import numpy as np

from apm.forest.bitset_counts import (
    NO_INDICATORS,
    Indicators,
    count_indicators,
    extract_histogram,
    is_bitset_faster,
    make_indicators,
    subtract_counts,
)
from apm.forest.criterion import Criterion, CriterionFactory, NodeSplit
from apm.forest.entropy import NodeRows, compute_split_cost, make_entropy_table
from apm.forest.histogram import LANES
from apm.forest.ranking import RankedColumns
from apm.forest.sampling import draw_uniform
from apm.forest.splitting import (
    ScratchBuffers,
    allocate_scratch,
    evaluate_random_split,
    find_best_split,
    scan_histogram,
)
from apm.forest.trees import LeafClasses
from apm.native.dtypes import INDEX, signed, unsigned
from apm.native.simd import allocate_aligned


class _EntropyFields(NamedTuple):
    labels: np.ndarray  # (rows,): global class indices
    entropy_terms: np.ndarray  # (rows + 1,): see `apm.forest.entropy`
    indicators: Indicators
    random_thresholds: bool
    node_labels: np.ndarray  # the current node's `NodeRows.labels`
    node_weights: np.ndarray  # the current node's `NodeRows.weights`
    class_weights: np.ndarray  # the current node's `NodeRows.class_weights`
    classes: np.ndarray  # (classes,): the global index of each of the current node's local classes
    count_stack: np.ndarray  # (depth, classes, indicators): pending nodes, then the current node
    has_counts: np.ndarray  # (rows + 1,): whether each unvisited node is in `count_stack`
    scratch: ScratchBuffers
    first_entry: np.ndarray  # (leaves + 1,), output: each leaf's offset in the next two arrays
    entry_labels: np.ndarray  # (entries,), output
    entry_probabilities: np.ndarray  # (entries,), output


class EntropyCriterion(_EntropyFields, Criterion):
    """It requires the builder's rows to be sorted by class."""

    __slots__ = ()

    @classmethod
    def make_factory(
        cls, columns: RankedColumns, labels: np.ndarray, max_features: int, random_thresholds: bool
    ) -> CriterionFactory:
        """`labels` are uint32 class indices, in which every class occurs."""
        n_rows = len(labels)
        n_classes = int(labels.max()) + 1
        entropy_terms = make_entropy_table(n_rows)
        indicators = make_indicators(columns, n_classes, 0 if random_thresholds else max_features)
        shape = (indicators.stack_depth, n_classes, LANES * indicators.bitsets.shape[1])

        def allocate(max_leaves: int) -> Criterion:
            first_entry = np.empty(max_leaves + 1, INDEX)
            first_entry[0] = 0
            return cls(
                labels=labels,
                entropy_terms=entropy_terms,
                indicators=indicators,
                random_thresholds=random_thresholds,
                node_labels=np.empty(n_rows, np.uint32),
                node_weights=np.empty(n_rows, np.uint32),
                class_weights=np.empty(n_classes, np.uint32),
                classes=np.empty(n_classes, np.uint32),
                count_stack=allocate_aligned(math.prod(shape), np.uint32).reshape(shape),
                has_counts=np.zeros(n_rows + 1, np.bool_),
                scratch=allocate_scratch(n_rows, n_classes),
                first_entry=first_entry,
                entry_labels=np.empty(max_leaves, INDEX),
                entry_probabilities=np.empty(max_leaves, np.float64),
            )

        return allocate

    def copy_leaves(self, n_leaves: int) -> LeafClasses:
        n_entries = self.first_entry[n_leaves]
        return LeafClasses(
            np.diff(self.first_entry[: n_leaves + 1]),
            self.entry_labels[:n_entries].copy(),
            self.entry_probabilities[:n_entries].copy(),
        )

    def start_tree(self, rows: np.ndarray, draw_counts: np.ndarray) -> None:
        """Count the root's indicators."""
        if len(self.count_stack):
            self.has_counts[0] = True
            for k in range(len(self.classes)):
                self.classes[k] = k
            bitsets = self.indicators.bitsets
            root_counts = self.count_stack[0]
            count_indicators(bitsets, rows, self.labels, draw_counts, self.classes, root_counts)

    def gather_node(self, rows: np.ndarray, draw_counts: np.ndarray, n_pending: int) -> NodeRows:
        labels = self.node_labels
        weights = self.node_weights
        class_weights = self.class_weights
        local_label = -1
        previous_label = -1
        total_weight = 0
        for i in range(len(rows)):
            global_label = signed(self.labels[rows[i]])
            weight = signed(draw_counts[rows[i]])
            local_label += global_label != previous_label
            previous_label = global_label
            total_weight += weight
            labels[i] = local_label
            weights[i] = weight
            self.classes[unsigned(local_label)] = global_label
            class_weights[unsigned(local_label)] = total_weight
        for k in range(local_label, 0, -1):  # Convert cumulative weights to per-class weights.
            class_weights[k] -= class_weights[k - 1]
        n_classes = local_label + 1
        stack_index = n_pending if self.has_counts[unsigned(n_pending)] else NO_INDICATORS
        self.has_counts[unsigned(n_pending)] = False
        return NodeRows(rows, labels, weights, class_weights, n_classes, total_weight, stack_index)

    def is_pure(self, node: NodeRows) -> bool:
        return node.n_classes == 1

    def find_split(
        self,
        node: NodeRows,
        columns: RankedColumns,
        feature: int,
        cost_limit: int,
        random_state: np.ndarray,
    ) -> NodeSplit:
        ranks = columns.ranks[unsigned(feature)]
        n_values = columns.n_values[unsigned(feature)]
        entropy_terms = self.entropy_terms
        scratch = self.scratch
        if self.random_thresholds:
            uniform_draw = draw_uniform(random_state)
            return evaluate_random_split(node, ranks, uniform_draw, entropy_terms, scratch)
        first_indicator = self.indicators.first_indicator[unsigned(feature)]
        if node.stack_index != NO_INDICATORS and first_indicator != NO_INDICATORS:
            counts = self.count_stack[unsigned(node.stack_index)]
            extract_histogram(node, self.classes, counts, first_indicator, n_values, scratch.counts)
            return scan_histogram(node, n_values, n_values, entropy_terms, scratch)
        return find_best_split(node, ranks, n_values, cost_limit, entropy_terms, scratch)

    def compute_log_likelihood_ratio(
        self, node: NodeRows, split: NodeSplit, goes_left: np.ndarray
    ) -> float:
        left_weights = self.scratch.left_weights
        for k in range(node.n_classes):
            left_weights[k] = 0
        for i in range(len(node.rows)):
            left_weights[node.labels[i]] += node.weights[i] * goes_left[i]
        cost_difference = compute_split_cost(node, left_weights, self.entropy_terms) - split.cost
        # `entropy_terms[2]` is `2 log 2` in fixed point, so the ratio converts a cost to nats.
        return cost_difference * (2 * np.log(2) / self.entropy_terms[2])

    def start_children(self, node: NodeRows, n_left: int, draw_counts: np.ndarray) -> None:
        """Replace the node's indicator counts by the right child's, and push the left child's.

        The children get no counts if the stack is full or per-feature histograms are faster.
        """
        index = node.stack_index
        if index == NO_INDICATORS or index + 1 == len(self.count_stack):
            return
        is_left_smaller = 2 * n_left <= len(node.rows)
        smaller_rows = node.rows[:n_left] if is_left_smaller else node.rows[n_left:]
        if is_bitset_faster(self.indicators, node, len(smaller_rows)):
            self.has_counts[index] = self.has_counts[index + 1] = True
            classes = self.classes[: node.n_classes]
            child_counts = self.count_stack[index + 1]
            bitsets = self.indicators.bitsets
            count_indicators(bitsets, smaller_rows, self.labels, draw_counts, classes, child_counts)
            subtract_counts(self.count_stack[index], child_counts, classes, is_left_smaller)

    def write_leaf(self, node: NodeRows, leaf: int) -> None:
        first_entry = self.first_entry[leaf]
        self.first_entry[leaf + 1] = first_entry + node.n_classes
        for k in range(node.n_classes):
            self.entry_labels[first_entry + k] = self.classes[k]
            self.entry_probabilities[first_entry + k] = node.class_weights[k] / node.total_weight
