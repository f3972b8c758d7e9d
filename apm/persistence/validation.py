"""The invariants of a loaded object, which are checked because kernels check no index.

An object's fields are checked before it is built. Checks use tags and stored field names, so they
do not depend on Python names.
"""

from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np

from apm.forest.trees import FEATURE, LEFT, THRESHOLD
from apm.learners.dense import LANES
from apm.native.dtypes import INDEX
from apm.persistence.archive import MAX_DIMENSION
from apm.persistence.registry import REGISTRY, Fields, find_tag
from apm.preprocessing.text_encoder import BUCKET_COUNT
from apm.preprocessing.unseen_categories import SUBSTITUTE_COUNT

_ANY = -1  # in an expected shape
# The allowed types of a field, each a tag or a built-in type.
_FIELD_TYPES: dict[str, tuple[str | type, ...]] = {
    "auto_market_classifier.encoder": ("table_encoder",),
    "auto_market_classifier.feature_extractor_": ("feature_extractor", NoneType),
    "auto_market_classifier.pool": ("log_linear_pool",),
    "auto_market_classifier.preprocessor": ("feature_preprocessor",),
    "auto_market_regressor.encoder": ("table_encoder",),
    "auto_market_regressor.error_scale": ("error_scale", NoneType),
    "auto_market_regressor.error_shape": ("error_shape",),
    "auto_market_regressor.feature_extractor_": ("feature_extractor", NoneType),
    "auto_market_regressor.pool": ("linear_pool",),
    "auto_market_regressor.preprocessor": ("feature_preprocessor",),
    "boosted_trees.trees": ("oblivious_trees",),
    "fitted_forest.router": ("router",),
    "forest.class_count": (int,),
    "forest.leaf_probabilities": ("sparse_probabilities",),
    "forest_classifier.bootstrap_distribution": ("bootstrap_distribution",),
    "forest_classifier.encoder_": ("table_encoder",),
    "forest_classifier.forest_": ("forest",),
    "forest_classifier.leaf_participants": ("node_participants",),
    "forest_market.leaf_participants": ("node_participants",),
    "forest_market.market": ("markets", NoneType),
    "forest_member.participants": ("node_participants",),
    "forest_regressor.bootstrap_distribution": ("bootstrap_distribution",),
    "forest_regressor.encoder_": ("table_encoder",),
    "forest_regressor.forest_": ("regression_forest",),
    "forest_regressor.router": ("router",),
    "integer_encoding.target_encoding": ("target_encoding",),
    "leaf_forecasters.forest": ("regression_forest",),
    "market_regressor.calibration": ("quantile_calibration",),
    "node_participants.forest": ("forest",),
    "regression_table_model.feature_extractor": ("feature_extractor", NoneType),
    "regression_table_model.training_summary": (dict, NoneType),
    "regression_forest.leaf_moments": ("leaf_moments",),
    "regression_forest_member.participants": ("leaf_forecasters",),
    "regressor_member.std": (float,),
    "router.forest": ("regression_forest",),
    "table_model.feature_extractor": ("feature_extractor", NoneType),
    "table_model.training_summary": (dict, NoneType),
    "text_encoding.component_count": (int,),
    "weighted_vote_classifier.encoder": ("table_encoder",),
    "weighted_vote_classifier.neighbor_index": ("neighbor_index",),
    "weighted_vote_classifier.pool": ("log_linear_pool",),
}
# These hold feature values, which can be missing, or bounds on them, which can be infinite.
_NON_FINITE_FIELDS = {
    "kd_tree_branch.lower_bounds",
    "kd_tree_branch.threshold",
    "kd_tree_branch.upper_bounds",
    "kd_tree_leaf.lower_bounds",
    "kd_tree_leaf.upper_bounds",
    "kd_tree_leaf.values",
    "pandas_interval.left",
    "pandas_interval.right",
}
_INFINITE_FIELDS = {"float32_remapping.min_codes", "oblivious_trees.thresholds"}


class _Record:
    """An object's fields by stored name, with checks whose errors name the tag and the field."""

    def __init__(self, tag: str, fields: Fields) -> None:
        self.tag = tag
        self._fields = fields

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        if name not in self._fields:
            raise ValueError(f"{self.tag} has no value for the field {name!r}")
        return self._fields[name]

    def get_record(self, name: str) -> _Record:
        return _read_record(self[name], f"{self.tag}.{name}")

    def check_array(self, name: str, dtype: type, *shape: int) -> np.ndarray:
        return _check_array(f"{self.tag}.{name}", self[name], dtype, *shape)

    def check_range(self, name: str, minimum: float, maximum: float) -> None:
        _check_range(f"{self.tag}.{name}", self[name], minimum, maximum)

    def check_equal(self, name: str, expected: int) -> None:
        _check_equal(f"{self.tag}.{name}", self[name], expected)

    def check_offsets(self, name: str, end: int) -> np.ndarray:
        return _check_offsets(f"{self.tag}.{name}", self[name], end)


def _read_record(value: object, name: str, *allowed_tags: str) -> _Record:
    """Return the fields of a built object, which must have one of `allowed_tags` if any."""
    tag = find_tag(type(value))
    if tag is None or (allowed_tags and tag not in allowed_tags):
        raise ValueError(f"{name} has the unexpected type {_get_type_name(value)}")
    fields = {
        stored_name: getattr(value, attribute)
        for stored_name, attribute in REGISTRY[tag].attributes.items()
        if hasattr(value, attribute)
    }
    return _Record(tag, fields)


def _get_type_name(value: object) -> str:
    return find_tag(type(value)) or type(value).__name__


def check_fields(tag: str, fields: Fields) -> None:
    """Raise a `ValueError` if a field has the wrong type, is not finite or breaks an invariant."""
    for name, value in fields.items():
        _check_value(f"{tag}.{name}", value)
    if check_invariants := _INVARIANT_CHECKS.get(tag):  # Most classes reach no kernel.
        check_invariants(_Record(tag, fields))


def _check_value(name: str, value: object) -> None:
    if allowed_types := _FIELD_TYPES.get(name):
        if (find_tag(type(value)) or type(value)) not in allowed_types:
            raise ValueError(f"{name} has the unexpected type {_get_type_name(value)}")
        return
    if not isinstance(value, float | np.floating | np.ndarray):
        return
    if np.asarray(value).dtype.kind != "f":
        return
    if name in _INFINITE_FIELDS:
        _require_invariant(~np.isnan(value), f"{name} must not contain NaN")
    elif name not in _NON_FINITE_FIELDS:
        _require_invariant(np.isfinite(value), f"{name} must be finite")


def _check_sparse_probabilities(table: _Record) -> None:
    pair_count = len(table.check_array("class_indices", INDEX, _ANY))
    table.check_array("probabilities", np.float64, pair_count)
    entry_count = len(table.check_array("pair_indices", INDEX, _ANY))
    table.check_offsets("row_offsets", entry_count)
    table.check_range("pair_indices", 0, pair_count - 1)
    table.check_range("class_indices", 0, MAX_DIMENSION)
    table.check_range("probabilities", 0, 1 + 1e-6)


def _check_trees(forest: _Record) -> int:
    """Check the fields that the forests of both tasks have. Return the number of leaves."""
    splits = forest.check_array("splits", INDEX, _ANY, 4)
    split_counts = forest.check_offsets("split_offsets", len(splits))
    leaf_count = len(splits) + len(split_counts)
    forest.check_array("missing_goes_right", np.bool_, len(splits))
    forest.check_array("leaf_weights", np.float32, leaf_count)
    forest.check_range("leaf_weights", 0, np.inf)
    _check_range("The features of forest.splits", splits[:, FEATURE], 0, np.inf)
    thresholds = splits[:, THRESHOLD].view(np.float32)
    _require_invariant(
        ~np.isnan(thresholds), "The thresholds of forest.splits must not contain NaN"
    )

    tree_indices = np.repeat(np.arange(len(split_counts)), split_counts)[:, None]
    parents = np.arange(len(splits))[:, None] - forest["split_offsets"][tree_indices]
    children = splits[:, LEFT:]
    is_later_split = (children > parents) & (children < split_counts[tree_indices])
    is_leaf = (children < 0) & (~children <= split_counts[tree_indices])
    _require_invariant(
        is_later_split | is_leaf, "Each child in forest.splits must be a later split or a leaf"
    )
    return leaf_count


def _check_forest(forest: _Record) -> None:
    forest.check_range("class_count", 1, MAX_DIMENSION)
    leaf_count = _check_trees(forest)
    class_count = forest["class_count"]
    leaves = forest.get_record("leaf_probabilities")
    leaf_offsets = leaves.check_array("row_offsets", INDEX, leaf_count + 1)
    leaves.check_range("class_indices", 0, class_count - 1)
    leaf_indices = np.repeat(np.arange(leaf_count), np.diff(leaf_offsets))
    class_indices = leaves["class_indices"][leaves["pair_indices"]]
    _require_invariant(
        np.diff(np.sort(leaf_indices * class_count + class_indices)),
        "forest.leaf_probabilities must not repeat a class within a leaf",
    )


def _check_regression_forest(forest: _Record) -> None:
    leaf_count = _check_trees(forest)
    leaves = forest.get_record("leaf_moments")
    leaves.check_array("means", np.float64, leaf_count)
    leaves.check_array("stds", np.float64, leaf_count)
    leaves.check_range("stds", 0, np.inf)


def _check_bootstrap_distribution(distribution: _Record) -> None:
    row_count = distribution["row_count"]
    cumulative = distribution["cumulative_weights"]
    name = "bootstrap_distribution.cumulative_weights"
    _check_array(name, cumulative, np.float64, row_count if len(cumulative) else 0)
    _require_invariant(np.diff(cumulative, prepend=0) >= 0, f"{name} must not decrease")
    _check_range(f"The total of {name}", cumulative[-1:], 1, 2**53 - 1)
    distribution.check_range("group_count", 0, row_count)
    grouped_row_count = row_count if distribution["group_count"] else 0
    distribution.check_array("group_ids", INDEX, grouped_row_count)
    distribution.check_array("row_weights", np.float64, grouped_row_count)
    distribution.check_range("group_ids", 0, distribution["group_count"])
    distribution.check_range("row_weights", 0, 1)


def _check_unseen_category(category: _Record) -> None:
    category.check_array("substitutes", np.int64, SUBSTITUTE_COUNT)
    category.check_range("substitutes", 0, category["code"] - 1)


def _check_forest_classifier(model: _Record) -> None:
    if "classes_" in model:
        forest = model.get_record("leaf_participants").get_record("forest")
        forest.check_equal("class_count", len(model["classes_"]))


def _check_auto_market_classifier(model: _Record) -> None:
    if "classes_" in model:
        first_step = "encoder" if model["feature_extractor_"] is None else "feature_extractor_"
        model.check_equal("n_features_in_", model.get_record(first_step)["n_features_in_"])


def _check_text_encoding(encoding: _Record) -> None:
    ngram_count = len(encoding.check_array("buckets", np.int32, _ANY))
    encoding.check_range("buckets", 0, BUCKET_COUNT - 1)
    encoding.check_array("idf", np.float32, ngram_count)
    feature_count = encoding.check_array("projection", np.float32, ngram_count, _ANY).shape[1]
    encoding.check_range("component_count", 0, feature_count)
    _require_invariant(ngram_count, "text_encoding.buckets must not be empty")


def _check_forest_market(participant: _Record) -> None:
    if participant["market"] is None:
        return
    market = participant.get_record("market")
    betting_tags = [find_tag(type(betting)) for betting in market["betting_functions"]]
    _require_invariant(
        betting_tags == ["constant_betting"], "forest_market.market must have constant betting"
    )
    market.check_array("budgets", np.float64, participant["leaf_participants"].n_participants, 1)
    market.check_range("budgets", 0, np.inf)


def _check_market_classifier(market: _Record) -> None:
    if "classes_" not in market:
        return
    market.check_range("budgets_", 0, np.inf)
    class_count = len(market["classes_"])
    for value in market["members"]:
        member = _read_record(value, "A market member", "classifier_member", "forest_member")
        _check_equal("A member's number of classes", len(member["classes"]), class_count)
        if member.tag == "forest_member":
            forest = member.get_record("participants").get_record("forest")
            forest.check_equal("class_count", class_count)
            member.check_equal("n_participants", member["participants"].n_participants)


def _check_market_regressor(market: _Record) -> None:
    if "members" not in market:
        return
    for value in market["members"]:
        _read_record(value, "A market member", "regressor_member", "regression_forest_member")
    participant_count = sum(member.n_participants for member in market["members"])
    market.check_array("budgets_", np.float64, participant_count)
    _require_invariant(market["budgets_"] > 0, "market_regressor.budgets_ must be positive")


def _check_quantile_calibration(calibration: _Record) -> None:
    knot_count = len(calibration.check_array("levels", np.float64, _ANY))
    calibration.check_array("residuals", np.float64, knot_count)
    calibration.check_range("std_offset", 0, np.inf)


def _check_oblivious_trees(trees: _Record) -> None:
    tree_count, depth = trees.check_array("features", np.int32, _ANY, _ANY).shape
    trees.check_array("thresholds", np.float32, tree_count, depth)
    trees.check_array("leaf_values", np.float32, tree_count, _ANY, 2**depth)
    trees.check_range("features", 0, np.inf)


def _check_boosted_trees(model: _Record) -> None:
    model.check_array("prior", np.float32, _ANY, 1)


def _check_dense_layer(layer: _Record) -> None:
    column_count = layer.check_array("weights", np.float32, _ANY, _ANY).shape[1]
    _require_invariant(
        column_count % LANES == 0,
        f"dense_layer.weights has {column_count} columns; expected a multiple of {LANES}",
    )


def _check_gaussian_process(process: _Record) -> None:
    center_count, feature_count = process.check_array("centers", np.float32, _ANY, _ANY).shape
    process.check_array("feature_scales", np.float32, feature_count)
    process.check_array("coefficients", np.float32, center_count)


def _check_neighbor_index(index: _Record) -> None:
    column_count = len(index.check_array("columns", np.intp, _ANY))
    index.check_range("columns", 0, np.inf)
    index.check_range("numeric_column_count", 0, column_count)
    index.check_array("mean", np.float64, index["numeric_column_count"])
    index.check_array("scale", np.float64, index["numeric_column_count"])
    pending_nodes = [index["root"]]
    visited_ids = set()
    padded_row_count = 0
    while pending_nodes:
        value = pending_nodes.pop()
        _require_invariant(id(value) not in visited_ids, "neighbor_index.root must be a tree")
        visited_ids.add(id(value))
        node = _read_record(value, "A node of neighbor_index", "kd_tree_branch", "kd_tree_leaf")
        node.check_array("lower_bounds", np.float32, column_count)
        node.check_array("upper_bounds", np.float32, column_count)
        if node.tag == "kd_tree_branch":
            pending_nodes += node["children"]
        else:
            row_count = len(node.check_array("row_indices", np.intp, _ANY))
            node.check_array("values", np.float32, column_count, row_count)
            padded_row_count += row_count
    index.check_range("row_count", 1, padded_row_count)


_INVARIANT_CHECKS: dict[str, Callable[[_Record], None]] = {
    "auto_market_classifier": _check_auto_market_classifier,
    "boosted_trees": _check_boosted_trees,
    "bootstrap_distribution": _check_bootstrap_distribution,
    "dense_layer": _check_dense_layer,
    "forest": _check_forest,
    "forest_classifier": _check_forest_classifier,
    "forest_market": _check_forest_market,
    "gaussian_process": _check_gaussian_process,
    "market_classifier": _check_market_classifier,
    "market_regressor": _check_market_regressor,
    "neighbor_index": _check_neighbor_index,
    "oblivious_trees": _check_oblivious_trees,
    "quantile_calibration": _check_quantile_calibration,
    "regression_forest": _check_regression_forest,
    "sparse_probabilities": _check_sparse_probabilities,
    "text_encoding": _check_text_encoding,
    "unseen_category": _check_unseen_category,
}


def _require_invariant(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise ValueError(message)


def _check_equal(name: str, actual: int, expected: int) -> None:
    _require_invariant(actual == expected, f"{name} is {actual}; expected {expected}")


def _check_range(name: str, values: Any, minimum: float, maximum: float) -> None:
    is_in_range = (values >= minimum) & (values <= maximum)
    _require_invariant(is_in_range, f"{name} must be from {minimum} to {maximum}")


def _check_array(name: str, value: Any, dtype: type, *shape: int) -> np.ndarray:
    """Return `value`, if it is a C-contiguous array of this dtype and shape."""
    is_valid = (
        type(value) is np.ndarray
        and value.dtype == dtype
        and value.flags.c_contiguous
        and value.ndim == len(shape)
        and all(size in (actual, _ANY) for size, actual in zip(shape, value.shape, strict=True))
    )
    if not is_valid:
        expected_shape = ", ".join("n" if size == _ANY else str(size) for size in shape)
        actual = f"{value.dtype} {value.shape}" if type(value) is np.ndarray else type(value)
        raise ValueError(
            f"{name} must be a C-contiguous {np.dtype(dtype)} array of shape ({expected_shape}); "
            f"got {actual}"
        )
    return value


def _check_offsets(name: str, offsets: Any, end: int) -> np.ndarray:
    """Return the sizes between `offsets`, if they increase from 0 to `end`."""
    sizes = np.diff(_check_array(name, offsets, INDEX, _ANY).astype(np.int64))
    is_valid = len(sizes) and offsets[0] == 0 and offsets[-1] == end and sizes.min() >= 0
    _require_invariant(is_valid, f"{name} must increase from 0 to {end}")
    return sizes
