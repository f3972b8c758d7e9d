"""Converting a fitted scikit-learn forest to a `Forest`."""

from typing import Any

import numpy as np

from apm.forest.trees import (
    FEATURE,
    LEFT,
    RIGHT,
    THRESHOLD,
    Forest,
    LeafClasses,
    LeafMoments,
    RegressionForest,
    Trees,
    make_classification_forest,
    make_regression_forest,
)
from apm.native.dtypes import INDEX

_VARIANCE_CRITERIA = ("squared_error", "friedman_mse")
_KNOWN_FIELDS = {
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "missing_go_to_left",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "left_cat_bitset",
    "split_kind",
}


def has_threshold_splits(sklearn_forest: Any) -> bool:
    """Return whether all nodes have only known fields, and all splits are numeric thresholds."""
    for estimator in sklearn_forest.estimators_:
        nodes = estimator.tree_.__getstate__()["nodes"]
        fields = set(nodes.dtype.names)
        if fields - _KNOWN_FIELDS or ("split_kind" in fields and (nodes["split_kind"] > 0).any()):
            return False
    return getattr(sklearn_forest, "is_categorical_", None) is None


def route_with_sklearn(sklearn_forest: Any, forest: Forest[Any], X: Any) -> np.ndarray:
    """Route `X` with `sklearn_forest.apply`, and return `leaves[tree, row]`.

    The leaf indices are those of `forest`, the result of either conversion.
    """
    leaves = sklearn_forest.apply(X).T.astype(INDEX, order="C")
    trees = zip(leaves, sklearn_forest.estimators_, forest.first_leaf, strict=False)
    for nodes, estimator, first_leaf in trees:
        nodes[:] = first_leaf + np.cumsum(estimator.tree_.children_left < 0)[nodes] - 1
    return leaves


def convert_sklearn_forest(sklearn_forest: Any) -> Forest:
    """Convert a `RandomForestClassifier` or an `ExtraTreesClassifier`.

    If `has_threshold_splits` is false, the result has the correct tree structure and class
    probabilities, but must not be used for routing.
    """
    trees = [estimator.tree_ for estimator in sklearn_forest.estimators_]
    batches = [(_convert_tree(tree), _convert_leaf_classes(tree)) for tree in trees]
    return make_classification_forest(batches, len(sklearn_forest.classes_))


def convert_sklearn_regression_forest(sklearn_forest: Any) -> RegressionForest:
    """Convert a `RandomForestRegressor` or an `ExtraTreesRegressor`, with the same restriction."""
    if sklearn_forest.n_outputs_ != 1:
        raise ValueError(f"The forest has {sklearn_forest.n_outputs_} outputs; expected 1.")
    has_variances = sklearn_forest.criterion in _VARIANCE_CRITERIA
    trees = [estimator.tree_ for estimator in sklearn_forest.estimators_]
    return make_regression_forest(
        [(_convert_tree(tree), _convert_leaf_moments(tree, has_variances)) for tree in trees]
    )


def _convert_tree(tree: Any) -> Trees:
    is_leaf = tree.children_left < 0
    is_split = ~is_leaf
    encoded_nodes = np.where(is_leaf, ~(np.cumsum(is_leaf) - 1), np.cumsum(is_split) - 1)
    splits = np.empty((is_split.sum(), 4), INDEX)
    splits[:, FEATURE] = tree.feature[is_split]
    splits[:, THRESHOLD] = _round_down_to_float32(tree.threshold[is_split]).view(INDEX)
    splits[:, LEFT] = encoded_nodes[tree.children_left[is_split]]
    splits[:, RIGHT] = encoded_nodes[tree.children_right[is_split]]
    return Trees(
        n_splits=np.array([len(splits)]),
        splits=splits,
        missing_goes_right=tree.missing_go_to_left[is_split] == 0,
        leaf_weight=tree.weighted_n_node_samples[is_leaf].astype(np.float32),
    )


def _convert_leaf_classes(tree: Any) -> LeafClasses:
    probabilities = tree.value[tree.children_left < 0, 0]
    leaves, labels = np.nonzero(probabilities)
    return LeafClasses(
        entry_counts=np.bincount(leaves, minlength=len(probabilities)).astype(INDEX),
        labels=labels.astype(INDEX),
        probabilities=probabilities[leaves, labels],
    )


def _convert_leaf_moments(tree: Any, has_variances: bool) -> LeafMoments:
    """A standard deviation is 0 if the leaf's impurity is not a finite, positive variance."""
    is_leaf = tree.children_left < 0
    impurities = tree.impurity[is_leaf]
    is_variance = has_variances & np.isfinite(impurities) & (impurities > 0)
    return LeafMoments(tree.value[is_leaf, 0, 0], np.sqrt(np.where(is_variance, impurities, 0.0)))


def _round_down_to_float32(thresholds: np.ndarray) -> np.ndarray:
    """Return the float32 thresholds that split float32 inputs exactly as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
