"""Prediction for a category that training did not see, in a column that had missing values.

`TableEncoder` gives such a category a code that no training row has, to distinguish it from
a missing value. Models that split the codes as ordered numbers average over substitutes for it.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from apm.forest.routing import Router, route_through_trees

SUBSTITUTE_COUNT = 16
_MAX_RARE_ROW_COUNT = 4


class UnseenCategory(NamedTuple):
    """The encoding of one column's unseen categories."""

    code: int
    substitutes: np.ndarray  # (SUBSTITUTE_COUNT,): codes of training categories


def choose_substitutes(category_counts: np.ndarray, seed: int) -> np.ndarray:
    """Return the codes of distinct rare categories; if too few, also of evenly spaced rows."""
    rng = np.random.default_rng(seed)
    rare_codes = np.flatnonzero(category_counts <= _MAX_RARE_ROW_COUNT)
    rare_codes = rng.permutation(rare_codes)[:SUBSTITUTE_COUNT]
    remaining_count = SUBSTITUTE_COUNT - len(rare_codes)
    quantiles = (np.arange(remaining_count) + 0.5) / max(remaining_count, 1)
    other_codes = np.searchsorted(category_counts.cumsum(), quantiles * category_counts.sum())
    return rng.permutation(np.concatenate([rare_codes, other_codes]))


def substitute_unseen(
    X: np.ndarray, unseen: Mapping[int, UnseenCategory]
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Return the indices of the encoded rows with an unseen category, and their variants.

    `unseen` is keyed by column index. There are `SUBSTITUTE_COUNT` variants of those rows.
    """
    has_unseen = np.zeros(len(X), bool)
    for column, category in unseen.items():
        has_unseen |= X[:, column] == category.code
    row_indices = np.flatnonzero(has_unseen)

    def make_variant(variant_index: int) -> np.ndarray:
        variant = X[row_indices]
        for column, category in unseen.items():
            is_unseen = variant[:, column] == category.code
            variant[is_unseen, column] = category.substitutes[variant_index]
        return variant

    return row_indices, map(make_variant, range(SUBSTITUTE_COUNT))


def route_with_substitutes(
    router: Router, X: np.ndarray, unseen: Mapping[int, UnseenCategory]
) -> np.ndarray:
    """Return `leaves[tree, row]` for encoded rows. Each substitute gets a subset of the trees."""
    forest = router.forest
    leaves = router.find_leaves(X)
    if not unseen:
        return leaves
    row_indices, variants = substitute_unseen(X, unseen)
    tree_subsets = np.array_split(np.arange(forest.n_trees), SUBSTITUTE_COUNT)
    for trees, variant in zip(tree_subsets, variants, strict=True):
        if len(trees) and len(row_indices):
            subset_leaves = route_through_trees(forest, variant, trees[0], trees[-1] + 1)
            leaves[np.ix_(trees, row_indices)] = subset_leaves
    return leaves


def predict_with_substitutes(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    X: np.ndarray,
    unseen: Mapping[int, UnseenCategory],
) -> np.ndarray:
    """Return `predict(encoded_rows, row_indices)` for `X`, averaged over any substitutes."""
    probabilities = predict(X, np.arange(len(X)))
    if not unseen:
        return probabilities
    row_indices, variants = substitute_unseen(X, unseen)
    if len(row_indices):
        total = sum(predict(variant, row_indices) for variant in variants)
        probabilities[row_indices] = total / SUBSTITUTE_COUNT
    return probabilities
