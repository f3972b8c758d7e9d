"""The common representation of participants: which are active on each row, and their beliefs.

Leaves, inner nodes, whole classifiers and specialists are all converted to it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from apm.native.dtypes import INDEX, compute_offsets
from apm.native.sparse_probabilities import SparseProbabilities

ABSENT = -1


class Participation(NamedTuple):
    """The active participants of a market on each row, and their beliefs.

    A slot holds one participant at a time: a tree is a slot for its leaves. A leaf has one belief,
    and a classifier has one for each row.
    """

    active: np.ndarray  # (slots, rows): a row index into `beliefs`, or `ABSENT`
    beliefs: SparseProbabilities
    owner: np.ndarray  # (beliefs,): each belief's participant index
    n_participants: int
    n_classes: int

    @classmethod
    def from_dense(cls, beliefs: np.ndarray) -> Self:
        """Convert `beliefs[participant, row, class]`. An all-zero belief means inactive."""
        n_participants, n_rows, n_classes = beliefs.shape
        indices = np.arange(n_participants * n_rows, dtype=INDEX)
        active = np.where(beliefs.any(axis=2), indices.reshape(-1, n_rows), ABSENT)
        shares = SparseProbabilities.from_dense(beliefs.reshape(-1, n_classes))
        return cls(active, shares, indices // n_rows, n_participants, n_classes)

    def take(self, rows: np.ndarray | slice) -> Self:
        return self._replace(active=np.ascontiguousarray(self.active[:, rows]))

    def mask_slots(self, mask: np.ndarray) -> Self:
        """Return a copy whose slots are `ABSENT` where `mask[slot, row]` is False."""
        return self._replace(active=np.where(mask, self.active, ABSENT))


def concatenate_participations(parts: Sequence[Participation]) -> Participation:
    """Concatenate the slots of `parts` into one market, numbering the participants in order."""
    if len(parts) == 1:
        return parts[0]
    first_belief = compute_offsets([len(part.owner) for part in parts])
    first_pair = compute_offsets([len(part.beliefs.label) for part in parts])
    first_owner = compute_offsets([part.n_participants for part in parts])
    reindexed_parts = [
        (
            np.where(active == ABSENT, ABSENT, active + first_belief[i]),
            np.diff(start),
            pair + first_pair[i],
            label,
            share,
            owner + first_owner[i],
        )
        for i, (active, (start, pair, label, share), owner, *_) in enumerate(parts)
    ]
    fields = zip(*reindexed_parts, strict=True)
    active, sizes, pair, label, share, owner = map(np.concatenate, fields)
    beliefs = SparseProbabilities(compute_offsets(sizes), pair, label, share)
    return Participation(active, beliefs, owner, int(first_owner[-1]), parts[0].n_classes)
