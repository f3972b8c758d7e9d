"""Choosing the child of a split that receives missing values.

The threshold search ranks missing values lowest. Their direction is then sampled with the odds

    right : left = (non-missing rows on the right : on the left) * exp(left cost - right cost),

where a cost is the negative log-likelihood of the node's targets with the missing values on that
side. If the node has many missing values, the likelihood dominates. If it has none, the forest
distributes missing values at prediction time in the same proportions as the training rows.
"""

from typing import Any

import numpy as np

from apm.forest.criterion import Criterion, NodeSplit
from apm.native.compilation import inlined

MISSING_RANK = 0  # applies only to a feature that has missing values


@inlined
def sample_missing_direction(
    criterion: Criterion,
    node: Any,
    ranks: np.ndarray,
    split: NodeSplit,
    uniform_draw: float,
    is_observed_left: np.ndarray,
) -> bool:
    """Return whether missing values go right, given `uniform_draw` in [0, 1).

    ranks: (all rows,), of a feature that has missing values
    is_observed_left: (node rows or more,), scratch buffer
    """
    n_left = n_right = 0
    for i in range(len(node.rows)):
        rank = ranks[node.rows[i]]
        is_left = (rank != MISSING_RANK) & (rank <= split.left_rank)
        is_observed_left[i] = is_left
        n_left += is_left
        n_right += rank > split.left_rank
    if n_left == 0:  # The split separates the missing values from all others.
        return False
    log_likelihood_ratio = criterion.compute_log_likelihood_ratio(node, split, is_observed_left)
    return uniform_draw * (n_right + n_left * np.exp(log_likelihood_ratio)) < n_right
