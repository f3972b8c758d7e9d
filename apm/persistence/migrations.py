"""Migrations from the names that releases stored to the registry's tags and stored field names.

Release 0.1 wrote pickle format 1. Release 0.2 wrote pickle format 2 and model file format 1. All
three hold that release's Python names. This module names no current class or attribute.
"""

import io
import pickle
import pickletools
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, ClassVar

import numpy as np

from apm.persistence.codec import (
    Decoder,
    Json,
    State,
    build_validated_object,
    make_converting_class,
)
from apm.persistence.registry import (
    REGISTRY,
    Fields,
    build_object,
    convert_to_state,
    find_base_tag,
)
from apm.utils.estimator import FORMAT_KEY, PICKLE_FORMAT, Estimator
from apm.utils.hashing import hash_placeholder


@dataclass(frozen=True)
class _ReleasedClass:
    tag: str
    # Separated by spaces: `released_name>stored_name`, one name if the two are equal, or
    # `released_name>` if it is dropped. A named tuple's are in the order of its items.
    declaration: str = ""
    upgrade: Callable[[Fields], Fields] = dict  # adds the fields that the release lacked

    @property
    def stored_names(self) -> dict[str, str]:
        """By released name."""
        pairs = (item.partition(">") for item in self.declaration.split())
        return {name: stored_name if arrow else name for name, arrow, stored_name in pairs}

    def migrate(self, state: State) -> tuple[Fields, State]:
        """Return the stored fields, and the attributes that a user had added."""
        if REGISTRY[self.tag].is_mapping:
            return state, {}
        names = self.stored_names
        fields = {names[name]: value for name, value in state.items() if names.get(name)}
        user_state = {name: value for name, value in state.items() if name not in names}
        return self.upgrade(fields), user_state


# Release 0.2


def _add_duplicates(fields: Fields) -> Fields:
    return fields | {"duplicates": "auto"}


def _upgrade_0_2_auto_market(fields: Fields) -> Fields:
    fitted_fields = {"feature_extractor_": None} if "classes_" in fields else {}
    return _add_duplicates(fields) | {"feature_extractor": "auto"} | fitted_fields


def _upgrade_0_2_encoder(fields: Fields) -> Fields:
    return fields | {"unseen_": {}} if "categories_" in fields else fields


def _upgrade_baseline(fields: Fields) -> Fields:
    """Release 0.1's had no encoder. When release 0.2 loaded one, it added an identity function."""
    has_table_encoder = find_base_tag(type(fields.get("encoder_"))) == "table_encoder"
    if "model_" in fields and not has_table_encoder:
        fields = fields | {"encoder_": build_object("passthrough_encoder", {})}
    return _add_duplicates(fields)


def _upgrade_fixed_baseline(fields: Fields) -> Fields:
    """These baselines took no parameters of their library."""
    return _upgrade_baseline(fields) | {"params": {}}


_ESTIMATOR = f"""n_features_in_ feature_names_in_ _sklearn_output_config>output_config
    _metadata_request>metadata_request {FORMAT_KEY}>"""
# `_recurring` was a table of training labels, which overrode predictions.
_CLASSIFIER = f"{_ESTIMATOR} n_jobs random_state classes_ _recurring>"
_BASELINE = f"{_ESTIMATOR} random_state classes_ encoder_ model_"
_BETTING = "epsilon address>function_address"
_DISPLAY = "name ax_ figure_ line_"

_CLASSES_0_2 = {
    "apm.estimators.auto.categories.CategoryStatistics": _ReleasedClass(
        "target_encoding", "column table"
    ),
    "apm.estimators.auto.classifier.AutoMarketClassifier": _ReleasedClass(
        "auto_market_classifier",
        f"""{_CLASSIFIER} participants train_budgets verbose epochs_ pool_weights_ _encoder>encoder
        _preparation>preprocessor _models>models _pool>pool _known>observed_class_indices""",
        _upgrade_0_2_auto_market,
    ),
    "apm.estimators.auto.cross_fitted.FoldModels": _ReleasedClass("fold_models", "models classes"),
    "apm.estimators.auto.cross_fitted.LearntModel": _ReleasedClass("fitted_learner", "model"),
    "apm.estimators.auto.features.Preparation": _ReleasedClass(
        "feature_preprocessor", "statistics>target_encodings standardiser>scaler"
    ),
    "apm.estimators.auto.forests.ForestMarket": _ReleasedClass(
        "forest_market", "view>feature_expansion leaves>leaf_participants market"
    ),
    "apm.estimators.auto.standard.Standardiser": _ReleasedClass(
        "soft_clip_scaler",
        """numeric>numeric_columns centre>center scale incomplete>missing_value_columns
        indicated>indicator_columns category>indicator_codes share>indicator_means""",
    ),
    "apm.estimators.auto.views.Indicators": _ReleasedClass("indicator_features", "columns values"),
    "apm.estimators.auto.views.Pairs": _ReleasedClass(
        "pairwise_features", "first>first_columns second>second_columns factor>factors"
    ),
    "apm.estimators.auto.views.Plain": _ReleasedClass("identity_features"),
    "apm.estimators.displays.EpochCurveDisplay": _ReleasedClass(
        "epoch_curve_display", f"scores chosen>selected_epoch {_DISPLAY}"
    ),
    "apm.estimators.displays.ReliabilityDisplay": _ReleasedClass(
        "reliability_display", f"prob_true prob_pred counts {_DISPLAY}"
    ),
    "apm.estimators.encoding.TableEncoder": _ReleasedClass(
        "table_encoder",
        f"""{_ESTIMATOR} categories_ origins_ spacings_ _codes>category_codes
        _durations>duration_columns""",
        _upgrade_0_2_encoder,
    ),
    "apm.estimators.forest.ForestClassifier": _ReleasedClass(
        "forest_classifier",
        f"""{_CLASSIFIER} n_estimators max_features min_samples_split splitter verbose encoder_
        forest_ _seeds>tree_seeds _population>bootstrap_distribution _leaves>leaf_participants""",
        _add_duplicates,
    ),
    "apm.estimators.importance.Importance": _ReleasedClass(
        "column_importance", "column log_loss_added standard_error"
    ),
    "apm.estimators.market.classifier.MarketClassifier": _ReleasedClass(
        "market_classifier",
        f"""{_CLASSIFIER} estimator nodes betting eta epsilon epochs verbose class_count_ budgets_
        estimators_ epochs_ validation_scores_ _members>members""",
        _add_duplicates,
    ),
    "apm.estimators.market.inspection.Participant": _ReleasedClass(
        "participant_summary", "participant member rule budget belief"
    ),
    "apm.estimators.market.inspection.Position": _ReleasedClass(
        "participant_position", "participant member rule budget belief stakes"
    ),
    "apm.estimators.market.members.ClassifierMember": _ReleasedClass(
        "classifier_member", "name model classes frozen>is_frozen"
    ),
    "apm.estimators.market.members.ForestMember": _ReleasedClass(
        "forest_member",
        """name model classes steps>transformers forest frozen>is_frozen nodes>participants
        n_participants plain_splits>has_plain_splits incomplete>has_missing_values""",
    ),
    "apm.estimators.market.specialist.Specialist": _ReleasedClass(
        "specialist", f"{_ESTIMATOR} estimator domain classes_ class_prior_ estimator_"
    ),
    "apm.estimators.pool.Pool": _ReleasedClass("log_linear_pool", "weights bias"),
    "apm.estimators.spacing.Spacing": _ReleasedClass(
        "float32_remapping", "offset moved>remapped_values floor>min_codes"
    ),
    "apm.estimators.voting.classifier.WeightedVoteClassifier": _ReleasedClass(
        "weighted_vote_classifier",
        f"""{_CLASSIFIER} estimators weights n_neighbors prune validation_fraction weights_
        estimators_ named_estimators_ _row_weights>row_weights _hits>correct_vote_weights
        _encoder>encoder _index>neighbor_index _pool>pool""",
        _add_duplicates,
    ),
    "apm.estimators.voting.neighbors.Branch": _ReleasedClass(
        "kd_tree_branch", "low>lower_bounds high>upper_bounds column threshold children"
    ),
    "apm.estimators.voting.neighbors.Leaf": _ReleasedClass(
        "kd_tree_leaf", "low>lower_bounds high>upper_bounds rows>row_indices cells>values"
    ),
    "apm.estimators.voting.neighbors.NeighborIndex": _ReleasedClass(
        "neighbor_index",
        """_columns>columns _n_numbers>numeric_column_count _n_rows>row_count _mean>mean
        _scale>scale _root>root""",
    ),
    "apm.evaluation.inputs.IndicatorEncoder": _ReleasedClass(
        "indicator_encoder", f"{_ESTIMATOR} most>max_categories encoder_ codes_"
    ),
    "apm.evaluation.rivals.boosting.Boosting": _ReleasedClass(
        "boosting_baseline", f"{_BASELINE} params", _upgrade_baseline
    ),
    "apm.evaluation.rivals.calibrated_forest.CalibratedForest": _ReleasedClass(
        "calibrated_forest_baseline", _BASELINE, _upgrade_baseline
    ),
    "apm.evaluation.rivals.catboost.CatBoost": _ReleasedClass(
        "catboost_baseline", _BASELINE, _upgrade_fixed_baseline
    ),
    "apm.evaluation.rivals.chimeraboost.ChimeraBoost": _ReleasedClass(
        "chimeraboost_baseline", _BASELINE, _upgrade_fixed_baseline
    ),
    "apm.evaluation.rivals.leaf_linear.LeafLinear": _ReleasedClass(
        "leaf_linear_baseline", f"{_BASELINE} forest_", _upgrade_baseline
    ),
    "apm.evaluation.rivals.lightgbm.EarlyStoppedLightGBM": _ReleasedClass(
        "lightgbm_baseline", _BASELINE, _upgrade_fixed_baseline
    ),
    "apm.evaluation.rivals.tuned_forest.TunedForest": _ReleasedClass(
        "tuned_forest_baseline", _BASELINE, _upgrade_baseline
    ),
    "apm.forest.sampling.Population": _ReleasedClass(
        "bootstrap_distribution",
        """n_rows>row_count cumulative_weight>cumulative_weights n_groups>group_count
        group>group_ids weight>row_weights""",
    ),
    "apm.forest.trees.Forest": _ReleasedClass(
        "forest",
        """first_split>split_offsets splits missing_goes_right leaf_weight>leaf_weights
        leaves>leaf_probabilities n_classes>class_count""",
    ),
    "apm.learners.additive.Additive": _ReleasedClass("additive_model", "ramps>basis layer"),
    "apm.learners.additive.Ramps": _ReleasedClass(
        "piecewise_linear_basis", "column>columns start>starts slope>slopes"
    ),
    "apm.learners.boosting.training.Boosted": _ReleasedClass("boosted_trees", "prior trees"),
    "apm.learners.boosting.trees.ObliviousTrees": _ReleasedClass(
        "oblivious_trees", "feature>features threshold>thresholds value>leaf_values"
    ),
    "apm.learners.dense.Dense": _ReleasedClass("dense_layer", "weights bias"),
    "apm.learners.network.Networks": _ReleasedClass("network_ensemble", "folds>networks"),
    "apm.market.betting.Aggressive": _ReleasedClass("aggressive_betting", _BETTING),
    "apm.market.betting.Constant": _ReleasedClass("constant_betting", _BETTING),
    "apm.market.betting.Custom": _ReleasedClass("custom_betting", _BETTING),
    "apm.market.betting.Linear": _ReleasedClass("linear_betting", _BETTING),
    "apm.market.markets.Markets": _ReleasedClass("markets", "bettings>betting_functions budgets"),
    "apm.market.nodes.NodeParticipants": _ReleasedClass(
        "node_participants",
        """forest inner>includes_internal_nodes ancestry> beliefs> n_participants> _owner>
        _n_features>""",
    ),
    "apm.native.shares.ClassShares": _ReleasedClass(
        "sparse_probabilities",
        "start>row_offsets pair>pair_indices label>class_indices share>probabilities",
    ),
}
# These occur only in dropped fields.
_DROPPED_CLASSES_0_2 = {"apm.estimators.recurring.Recurring", "apm.forest.ancestry.Ancestry"}
_CLASSES_0_2_BY_NAME = {path.rpartition(".")[2]: cls for path, cls in _CLASSES_0_2.items()}

# Model file format 1 names a class without its module, and also holds these.
_FORMAT_1_CLASSES = _CLASSES_0_2_BY_NAME | {
    "Bunch": _ReleasedClass("bunch"),
    "date": _ReleasedClass("date", "year month day"),
    "datetime": _ReleasedClass("datetime", "year month day hour minute second microsecond tzinfo"),
    "Decimal": _ReleasedClass("decimal", "value"),
    "FrozenEstimator": _ReleasedClass("frozen_estimator", "estimator"),
    "Interval": _ReleasedClass("pandas_interval", "left right closed"),
    "Timestamp": _ReleasedClass("pandas_timestamp", "ts_input>iso_format"),
}


# Release 0.1


def _upgrade_0_1_auto_market(fields: Fields) -> Fields:
    """It held only forests, which read the encoded table without preprocessing."""
    fields = {"participants": None, "train_budgets": True} | fields
    if "models" in fields:
        preprocessor_fields: Fields = {"target_encodings": [], "scaler": None}
        fields["preprocessor"] = build_object("feature_preprocessor", preprocessor_fields)
    return fields


def _upgrade_0_1_encoder(fields: Fields) -> Fields:
    return fields | {"spacings_": {}} if "categories_" in fields else fields


def _upgrade_0_1_forest(fields: Fields) -> Fields:
    if "forest_" in fields:
        leaf_fields = {"forest": fields["forest_"], "includes_internal_nodes": False}
        fields["leaf_participants"] = build_object("node_participants", leaf_fields)
        bootstrap_fields = {name: fields.pop(name) for name in ("row_count", "cumulative_weights")}
        fields["bootstrap_distribution"] = build_object("bootstrap_distribution", bootstrap_fields)
    return fields


def _upgrade_0_1_forest_market(fields: Fields) -> Fields:
    market_fields = {
        "betting_functions": (build_object("constant_betting", {}),),
        "budgets": fields.pop("budgets").reshape(-1, 1),
    }
    return fields | {"market": build_object("markets", market_fields)}


def _upgrade_0_1_vote(fields: Fields) -> Fields:
    """It was not calibrated, which equals a pool that weights only the vote's own sums."""
    if "weights_" in fields:
        weights = [1.0, 0.0] if fields["weights"] == "local-accuracy" else [1.0]
        pool_fields = {"weights": np.array(weights), "bias": np.zeros(1)}
        fields["pool"] = build_object("log_linear_pool", pool_fields)
    return fields


def _extend_0_2_class(
    name: str, declaration: str = "", upgrade: Callable[[Fields], Fields] = dict
) -> _ReleasedClass:
    """Return release 0.2's class `name`, with more released names and an earlier upgrade."""
    cls = _CLASSES_0_2_BY_NAME[name]
    return replace(
        cls,
        declaration=f"{cls.declaration} {declaration}",
        upgrade=lambda fields: cls.upgrade(upgrade(fields)),
    )


# Release 0.2's baselines are included, since their pickles did not name a format either.
_CLASSES_0_1 = _CLASSES_0_2 | {
    "apm.displays.EpochCurveDisplay": _extend_0_2_class("EpochCurveDisplay"),
    "apm.displays.ReliabilityDisplay": _extend_0_2_class("ReliabilityDisplay"),
    "apm.estimators.auto.classifier._Market": _ReleasedClass(
        "forest_market",
        "view>feature_expansion leaves>leaf_participants budgets",
        _upgrade_0_1_forest_market,
    ),
    "apm.estimators.auto.classifier.AutoMarketClassifier": _extend_0_2_class(
        "AutoMarketClassifier", "_markets>models", _upgrade_0_1_auto_market
    ),
    "apm.estimators.auto.pool.Pool": _extend_0_2_class("Pool"),
    "apm.estimators.encoding.TableEncoder": _extend_0_2_class(
        "TableEncoder", upgrade=_upgrade_0_1_encoder
    ),
    "apm.estimators.forest.ForestClassifier": _extend_0_2_class(
        "ForestClassifier",
        "_n_rows>row_count _cumulative_weight>cumulative_weights",
        _upgrade_0_1_forest,
    ),
    "apm.estimators.groups.ClassifierGroup": _extend_0_2_class("ClassifierMember"),
    "apm.estimators.groups.ForestGroup": _extend_0_2_class(
        "ForestMember", upgrade=lambda fields: fields | {"has_plain_splits": True}
    ),
    "apm.estimators.inspection.Participant": _extend_0_2_class("Participant"),
    "apm.estimators.inspection.Position": _extend_0_2_class("Position"),
    "apm.estimators.market.MarketClassifier": _extend_0_2_class(
        "MarketClassifier", "_groups>members"
    ),
    "apm.estimators.neighbors.Branch": _extend_0_2_class("Branch"),
    "apm.estimators.neighbors.Leaf": _extend_0_2_class("Leaf"),
    "apm.estimators.neighbors.NeighborIndex": _extend_0_2_class("NeighborIndex"),
    "apm.estimators.specialist.Specialist": _extend_0_2_class("Specialist"),
    "apm.estimators.voting.WeightedVoteClassifier": _extend_0_2_class(
        "WeightedVoteClassifier", upgrade=_upgrade_0_1_vote
    ),
    "apm.evaluation.rivals.calibrated_forest.CalibratedForest": _extend_0_2_class(
        "CalibratedForest", "calibrated_>model_"
    ),
    "apm.evaluation.rivals.leaf_linear.LeafLinear": _extend_0_2_class(
        "LeafLinear", "linear_>model_"
    ),
    "apm.evaluation.rivals.lightgbm.EarlyStoppedLightGBM": _extend_0_2_class(
        "EarlyStoppedLightGBM", "booster_>model_"
    ),
    "apm.evaluation.rivals.tuned_forest.TunedForest": _extend_0_2_class(
        "TunedForest", "forest_>model_"
    ),
    "apm.forest.nodes.Nodes": _extend_0_2_class("NodeParticipants", "_children> _parents>"),
    "apm.market.participants.Beliefs": _ReleasedClass(
        "sparse_probabilities",
        "start>row_offsets level>pair_indices owner> label>class_indices share>probabilities",
    ),
}


# Pickles


class _Dropped:
    """Accepts any pickled arguments and state, and keeps none."""

    def __new__(cls, *arguments: Any) -> Any:
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        pass


class _Format2Unpickler(pickle.Unpickler):
    released_classes: ClassVar = _CLASSES_0_2

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if path in _DROPPED_CLASSES_0_2:
            return _Dropped
        if released := self.released_classes.get(path):
            return _make_migration_class(REGISTRY[released.tag].import_class(), released)
        cls = super().find_class(module, name)
        if isinstance(cls, type) and issubclass(cls, Estimator):  # a user's subclass
            tag = find_base_tag(cls)
            for released in reversed(self.released_classes.values()):
                if released.tag == tag:
                    return _make_migration_class(cls, released)
            # It extends an abstract base class, of which only the baselines' gained a parameter.
            apm_bases = [base for base in cls.__mro__ if base.__module__.startswith("apm.")]
            has_duplicates = any("duplicates" in signature(base).parameters for base in apm_bases)
            return make_converting_class(cls, _add_duplicates if has_duplicates else dict)
        return cls


class _Format1Unpickler(_Format2Unpickler):
    released_classes: ClassVar = _CLASSES_0_1


def _make_migration_class(cls: type, released: _ReleasedClass) -> type:
    """Return a class that unpickles what `released` describes as an instance of `cls`."""

    def build_tuple(_: type, *items: Any) -> tuple:
        fields, _user_state = released.migrate(dict(zip(released.stored_names, items, strict=True)))
        return build_object(released.tag, fields)

    def convert_state(state: State) -> State:
        fields, user_state = released.migrate(state)
        if REGISTRY[released.tag].uses_constructor:
            return vars(build_object(released.tag, fields))
        return user_state | convert_to_state(released.tag, fields)

    if issubclass(cls, tuple):
        return type(cls.__name__, (), {"__new__": build_tuple})
    if not released.stored_names:  # pickle sets no empty state, so a subclass would remain.
        return cls
    return make_converting_class(cls, convert_state)


def load_pickle(content: bytes) -> Any:
    """Unpickle `content`, which any release up to this one may have written."""
    pickle_format = _detect_pickle_format(content)
    if pickle_format > PICKLE_FORMAT:
        raise ValueError(f"it has pickle format {pickle_format}, which needs a later apm")
    unpickler_class = {1: _Format1Unpickler, 2: _Format2Unpickler}.get(
        pickle_format, pickle.Unpickler
    )
    return unpickler_class(io.BytesIO(content)).load()


def _detect_pickle_format(content: bytes) -> int:
    """Return the integer after `FORMAT_KEY`, or 1 if there is none. No pickled code is run."""
    if FORMAT_KEY.encode() in content:
        is_after_key = False
        for opcode, argument, _ in pickletools.genops(content):
            if is_after_key and opcode.name == "BININT1":
                return int(argument or 0)
            is_after_key = is_after_key or argument == FORMAT_KEY
    return 1


# Model files


class Format1Decoder(Decoder):
    unpickler_class = _Format2Unpickler
    class_name_key: ClassVar = "of"

    def _decode_object(self, entry: Json, fields: Fields) -> Any:
        class_name = entry["class"]
        if class_name == "Recurring":
            return None
        if class_name not in _FORMAT_1_CLASSES:
            raise ValueError(f"it names the unknown class {class_name!r}")
        released = _FORMAT_1_CLASSES[class_name]
        fields, user_state = released.migrate(fields)
        value = build_validated_object(released.tag, fields)
        # Release 0.2 also saved the attributes that a user had added. None may replace a method,
        # or a field, which would then escape validation.
        for name, user_value in user_state.items():
            is_reserved = hasattr(value, name) or name in REGISTRY[released.tag].attributes.values()
            if is_reserved or not hasattr(value, "__dict__"):
                raise ValueError(f"{class_name} has the unknown field {name!r}")
            vars(value)[name] = user_value
        return value


def upgrade_0_2_model_parts(parts: dict[str, Any]) -> Any:
    """Return the model in a file of format 1. `apm fit` also stored a `layout` and `classes`."""
    if "layout" not in parts:
        return parts["model"]
    layout = parts["layout"]
    table_schema = {
        "column_names": layout["columns"],
        "target_column": layout["target"],
        "label_type": "text",
        "has_header": layout["has_header"],
        "delimiter": layout["delimiter"],
        "date_order": layout["dates"],
        "times_in_days": True,
        "features": [_upgrade_0_2_feature(*item) for item in layout["features"].items()],
    }
    fields = {
        "estimator": parts["model"],
        "table_schema": table_schema,
        "class_names": parts["classes"],
        "allow_out_of_range": False,
    }
    return build_object("table_model", dict.fromkeys(REGISTRY["table_model"].attributes) | fields)


def _upgrade_0_2_feature(name: str, feature: dict[str, Any]) -> dict[str, object]:
    schema = {
        "name": name,
        "type": feature["type"],
        # Release 0.2 stored the text of invalid training values.
        "placeholder_hashes": list(map(hash_placeholder, feature["placeholders"])),
        "range": None,
    }
    options = feature["how"]
    match feature["type"]:
        case "number":
            schema |= {"decimal_separator": options["mark"], "unit": "", "legacy_scale": True}
        case "date":
            end_year = options.get("last_year")
            schema |= {
                "date_order": _get_0_2_date_order(options["date_format"]),
                "century_end_year": None if end_year is None else int(end_year),
                "timezone": "UTC",
                "requires_offset": False,
            }
        case "category":
            schema |= {"categories": list(options["categories"]), "missing_code": None}
    return schema


def _get_0_2_date_order(date_format: str) -> str | None:
    if date_format.startswith(("%d/", "%d-%m", "%d.")):
        return "day-first"
    return "month-first" if date_format.startswith("%m") else None
