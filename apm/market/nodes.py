"""A forest's leaves, or all of its nodes, as participants."""

import numpy as np

from apm.forest.node_paths import NodePaths
from apm.forest.routing import Router
from apm.forest.trees import Forest
from apm.market.participants import Participation
from apm.native.dtypes import INDEX


class NodeParticipants(Router):
    """A node is active on the rows that reach it. Its belief is its training class distribution.

    The participants are the leaves or, with `inner`, all the nodes.
    """

    def __init__(self, forest: Forest, inner: bool = False) -> None:
        super().__init__(forest)
        self.inner = inner
        self.ancestry = NodePaths(forest)
        self.beliefs = self.ancestry.compute_node_probabilities() if inner else forest.leaves
        self.n_participants = len(self.beliefs.start) - 1
        self._owner = np.arange(self.n_participants, dtype=INDEX)

    def compute_participation(self, X: np.ndarray) -> Participation:
        """Route the float32 rows of `X`, and return the nodes that are active on each."""
        return self.make_participation(self.find_leaves(X))

    def make_participation(self, leaves: np.ndarray) -> Participation:
        """Return the participation for rows that reach `leaves[tree, row]`."""
        # `ABSENT` equals `NO_NODE`, so the node indices need no conversion.
        active = self.ancestry.append_ancestors(leaves) if self.inner else leaves
        return Participation(
            active, self.beliefs, self._owner, self.n_participants, self.forest.n_classes
        )
