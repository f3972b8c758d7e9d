"""The classes that a model file can hold: each one's tag, import path and fields.

Tags and stored field names are the file format, and never change. Import paths and attribute names
are not stored, so renaming a module, class or attribute edits only its line here.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any

Fields = dict[str, Any]  # by stored name

_resolve_path = cache(resolve_name)


@dataclass(frozen=True)
class StoredClass:
    """How the instances of one class are converted to and from their fields."""

    path: str  # "module:Class", imported on first use
    # Separated by spaces: `stored_name=attribute`, or one name if the two are equal.
    declaration: str = ""
    # Whether the fields are the constructor's arguments, in order, and it derives all other state.
    uses_constructor: bool = False
    # Whether the fields are a mapping's items, and so can have any names.
    is_mapping: bool = False
    # If set, it returns the fields, which are then the constructor's keyword arguments.
    get_arguments: Callable[[Any], tuple] | None = None
    # False for a class that only released pickles hold. A model file cannot name it.
    is_model_part: bool = True
    attributes: dict[str, str] = field(init=False)  # by stored name

    def __post_init__(self) -> None:
        pairs = (item.partition("=") for item in self.declaration.split())
        attributes = {name: attribute or name for name, _, attribute in pairs}
        object.__setattr__(self, "attributes", attributes)

    def import_class(self) -> type:
        return _resolve_path(self.path)


def _declare_estimator(path: str, declaration: str) -> StoredClass:
    return StoredClass(path, f"{declaration} {_SKLEARN_FIELDS}")


def _declare_baseline(path: str, declaration: str = "") -> StoredClass:
    return _declare_estimator(path, f"{declaration} {_BASELINE_FIELDS} classes_")


def _declare_regression_baseline(path: str, declaration: str = "") -> StoredClass:
    return _declare_estimator(path, f"{declaration} {_BASELINE_FIELDS} target_scale_")


def _declare_value(
    path: str, declaration: str, get_arguments: Callable[[Any], tuple] | None = None
) -> StoredClass:
    """Declare another library's class. By default, its arguments are also its attributes."""

    def get_attributes(value: Any) -> tuple:
        return tuple(getattr(value, name) for name in declaration.split())

    return StoredClass(path, declaration, get_arguments=get_arguments or get_attributes)


def _declare_pickled(path: str, declaration: str) -> StoredClass:
    return StoredClass(path, declaration, is_model_part=False)


# scikit-learn sets these: in `fit`, `set_output` and `set_fit_request`.
_SKLEARN_FIELDS = """n_features_in_ feature_names_in_ output_config=_sklearn_output_config
    metadata_request=_metadata_request"""
_BASELINE_FIELDS = "random_state duplicates encoder_ model_ n_duplicates_"
_FOREST_FIELDS = """n_estimators max_features min_samples_split splitter duplicates n_jobs
    random_state verbose encoder_ forest_ n_duplicates_
    tree_seeds=_seeds bootstrap_distribution=_bootstrap_distribution"""
_FOREST_MEMBER_FIELDS = """name model transformers=steps forest is_frozen=frozen participants=nodes
    has_plain_splits=plain_splits has_missing_values"""
_TREE_FIELDS = """split_offsets=first_split splits missing_goes_right leaf_weights=leaf_weight
    class_count=n_classes"""
_BETTING_FIELDS = "epsilon function_address=address"
_DISPLAY_FIELDS = "name ax_ figure_ line_"
_TIME_FIELDS = "hour minute second microsecond tzinfo"

REGISTRY: dict[str, StoredClass] = {
    # Estimators
    "auto_market_classifier": _declare_estimator(
        "apm.estimators.auto.classifier:AutoMarketClassifier",
        """participants train_budgets feature_extractor duplicates n_jobs random_state verbose
        classes_ epochs_ pool_weights_ feature_extractor_ out_of_fold_scores_ n_duplicates_
        encoder=_encoder preprocessor=_preprocessor models=_models pool=_pool
        observed_class_indices=_fitted_class_indices""",
    ),
    "auto_market_regressor": _declare_estimator(
        "apm.estimators.auto.regressor:AutoMarketRegressor",
        """participants feature_extractor duplicates n_jobs random_state verbose
        pool_weights_ feature_extractor_ out_of_fold_scores_ n_duplicates_
        encoder=_encoder preprocessor=_preprocessor models=_models pool=_pool
        is_non_negative=_is_non_negative
        error_scale=_error_scale error_shape=_error_shape""",
    ),
    "forest_classifier": _declare_estimator(
        "apm.estimators.forest:ForestClassifier",
        f"{_FOREST_FIELDS} classes_ leaf_participants=_leaves",
    ),
    "forest_regressor": _declare_estimator(
        "apm.estimators.forest:ForestRegressor", f"{_FOREST_FIELDS} router=_leaves"
    ),
    "market_classifier": _declare_estimator(
        "apm.estimators.market.classifier:MarketClassifier",
        """estimator nodes betting eta epsilon epochs duplicates n_jobs random_state verbose
        classes_ class_count_ budgets_ estimators_ epochs_ validation_scores_ n_duplicates_
        members=_members""",
    ),
    "market_regressor": _declare_estimator(
        "apm.estimators.market.regressor:MarketRegressor",
        """estimator eta epochs duplicates n_jobs random_state verbose
        budgets_ estimators_ epochs_ validation_scores_ n_duplicates_
        members=_members calibration=_calibration""",
    ),
    "specialist": _declare_estimator(
        "apm.estimators.market.specialist:Specialist",
        "estimator domain classes_ class_prior_ estimator_",
    ),
    "weighted_vote_classifier": _declare_estimator(
        "apm.estimators.voting.classifier:WeightedVoteClassifier",
        """estimators weights n_neighbors prune validation_fraction duplicates n_jobs random_state
        classes_ weights_ estimators_ named_estimators_ n_duplicates_
        row_weights=_row_weights correct_vote_weights=_correct_weights encoder=_encoder
        neighbor_index=_neighbor_index pool=_pool""",
    ),
    "table_model": StoredClass(
        "apm.io.table_model:ClassificationTableModel",
        """estimator feature_extractor table_schema training_summary class_names decimal dates
        timezone allow_out_of_range""",
        uses_constructor=True,
    ),
    "regression_table_model": StoredClass(
        "apm.io.table_model:RegressionTableModel",
        """estimator feature_extractor table_schema training_summary decimal dates timezone
        allow_out_of_range""",
        uses_constructor=True,
    ),
    # Parts of estimators
    "classifier_member": StoredClass(
        "apm.estimators.market.members:ClassifierMember", "name model classes is_frozen=frozen"
    ),
    "forest_member": StoredClass(
        "apm.estimators.market.members:ForestMember",
        f"{_FOREST_MEMBER_FIELDS} classes n_participants",
    ),
    "regression_forest_member": StoredClass(
        "apm.estimators.market.regression_members:RegressionForestMember", _FOREST_MEMBER_FIELDS
    ),
    "regressor_member": StoredClass(
        "apm.estimators.market.regression_members:RegressorMember", "model std"
    ),
    "feature_preprocessor": StoredClass(
        "apm.estimators.auto.features:FeaturePreprocessor",
        "target_encodings scaler",
    ),
    "fitted_learner": StoredClass("apm.estimators.auto.fold_participants:FittedLearner", "model"),
    "fold_models": StoredClass(
        "apm.estimators.auto.fold_participants:FoldModels", "models classes"
    ),
    "forest_market": StoredClass(
        "apm.estimators.auto.forests:ForestMarket",
        "feature_expansion leaf_participants=leaves market",
    ),
    "fitted_forest": StoredClass(
        "apm.estimators.auto.regression_participants:FittedForest", "router"
    ),
    "fitted_sum": StoredClass(
        "apm.estimators.auto.regression_participants:FittedSum", "models model_weights transform"
    ),
    "error_scale": StoredClass("apm.estimators.auto.residuals:ErrorScale", "knots model"),
    "error_shape": StoredClass("apm.estimators.auto.residuals:ErrorShape", "predictions quantiles"),
    "linear_pool": StoredClass("apm.estimators.linear_pool:LinearPool", "weights center"),
    "log_linear_pool": StoredClass("apm.estimators.log_linear_pool:LogLinearPool", "weights bias"),
    "neighbor_index": StoredClass(
        "apm.estimators.voting.neighbors:NeighborIndex",
        """columns=_columns numeric_column_count=_numeric_count row_count=_row_count
        mean=_mean scale=_scale root=_root""",
    ),
    "kd_tree_branch": StoredClass(
        "apm.estimators.voting.neighbors:Branch",
        "lower_bounds=low upper_bounds=high column threshold children",
    ),
    "kd_tree_leaf": StoredClass(
        "apm.estimators.voting.neighbors:Leaf",
        "lower_bounds=low upper_bounds=high row_indices=rows values",
    ),
    # Preprocessing
    "table_encoder": _declare_estimator(
        "apm.preprocessing.table_encoder:TableEncoder",
        """categories_ unseen_ origins_ spacings_
        category_codes=_codes duration_columns=_durations""",
    ),
    "feature_extractor": _declare_estimator(
        "apm.estimators.feature_extractor:FeatureExtractor",
        """dates text integers keep_identifiers task duplicates random_state column_types_
        encodings=_encodings""",
    ),
    "calendar_encoding": StoredClass(
        "apm.preprocessing.calendar_encoder:CalendarEncoding", "feature_indices"
    ),
    "integer_encoding": StoredClass(
        "apm.preprocessing.integer_encoder:IntegerEncoding", "values target_encoding"
    ),
    "text_encoding": StoredClass(
        "apm.preprocessing.text_encoder:TextEncoding", "buckets idf projection component_count"
    ),
    "target_scale": StoredClass("apm.utils.target_scale:TargetScale", "center scale"),
    "target_transform": StoredClass(
        "apm.preprocessing.target_transform:TargetTransform",
        "center width output_scale max_output gain",
    ),
    "passthrough_encoder": StoredClass("apm.persistence.passthrough_encoder:PassthroughEncoder"),
    "float32_remapping": StoredClass(
        "apm.preprocessing.float32_precision:Spacing",
        "offset remapped_values=moved min_codes=floor",
    ),
    "unseen_category": StoredClass(
        "apm.preprocessing.unseen_categories:UnseenCategory", "code substitutes"
    ),
    "target_encoding": StoredClass(
        "apm.preprocessing.target_encoder:TargetEncoding", "column table"
    ),
    "soft_clip_scaler": StoredClass(
        "apm.preprocessing.scaler:SoftClipScaler",
        """numeric_columns center scale missing_value_columns=incomplete_columns
        indicator_columns indicator_codes indicator_means""",
    ),
    "identity_features": StoredClass("apm.preprocessing.feature_expansion:IdentityFeatures"),
    "indicator_features": StoredClass(
        "apm.preprocessing.feature_expansion:IndicatorFeatures", "columns values"
    ),
    "pairwise_features": StoredClass(
        "apm.preprocessing.feature_expansion:PairwiseFeatures",
        "first_columns=first second_columns=second factors=factor",
    ),
    # Learners
    "additive_model": StoredClass("apm.learners.additive:AdditiveModel", "basis layer"),
    "piecewise_linear_basis": StoredClass(
        "apm.learners.additive:PiecewiseLinearBasis", "columns=column starts=start slopes=slope"
    ),
    "boosted_trees": StoredClass("apm.learners.boosting.training:BoostedTrees", "prior trees"),
    "oblivious_trees": StoredClass(
        "apm.learners.boosting.trees:ObliviousTrees",
        "features=feature thresholds=threshold leaf_values=value",
    ),
    "gaussian_process_ensemble": StoredClass(
        "apm.learners.gaussian_process.training:GaussianProcesses", "rank_features processes"
    ),
    "gaussian_process": StoredClass(
        "apm.learners.gaussian_process.training:GaussianProcess",
        "feature_scales centers coefficients",
    ),
    "rank_features": StoredClass(
        "apm.learners.gaussian_process.training:RankFeatures", "columns knots ranks"
    ),
    "dense_layer": StoredClass("apm.learners.dense:Dense", "weights bias"),
    "network_ensemble": StoredClass("apm.learners.network:Networks", "networks=folds"),
    # Markets and forests
    "markets": StoredClass("apm.market.markets:Markets", "betting_functions=bettings budgets"),
    "constant_betting": StoredClass("apm.market.betting:Constant", _BETTING_FIELDS),
    "node_participants": StoredClass(
        "apm.market.nodes:NodeParticipants",
        "forest includes_internal_nodes=inner",
        uses_constructor=True,
    ),
    "forest": StoredClass("apm.forest.trees:Forest", f"{_TREE_FIELDS} leaf_probabilities=leaves"),
    "regression_forest": StoredClass(
        "apm.forest.trees:RegressionForest", f"{_TREE_FIELDS} leaf_moments=leaves"
    ),
    "leaf_moments": StoredClass("apm.forest.trees:LeafMoments", "means=mean stds=std"),
    "leaf_forecasters": StoredClass(
        "apm.market.forecasts:LeafForecasters", "forest", uses_constructor=True
    ),
    "quantile_calibration": StoredClass(
        "apm.market.calibration:QuantileCalibration",
        "levels residuals std_offset lower_bound upper_bound",
    ),
    "router": StoredClass("apm.forest.routing:Router", "forest", uses_constructor=True),
    "bootstrap_distribution": StoredClass(
        "apm.forest.sampling:BootstrapDistribution",
        """row_count=n_rows cumulative_weights=cumulative_weight group_count=n_groups
        group_ids=group row_weights=weight""",
    ),
    "sparse_probabilities": StoredClass(
        "apm.native.sparse_probabilities:SparseProbabilities",
        "row_offsets=start pair_indices=pair class_indices=label probabilities=probability",
    ),
    # Baselines, which `apm fit` can store
    "boosting_baseline": _declare_baseline("apm.evaluation.rivals.boosting:Boosting", "params"),
    "calibrated_forest_baseline": _declare_baseline(
        "apm.evaluation.rivals.calibrated_forest:CalibratedForest"
    ),
    "catboost_baseline": _declare_baseline("apm.evaluation.rivals.catboost:CatBoost", "params"),
    "chimeraboost_baseline": _declare_baseline(
        "apm.evaluation.rivals.chimeraboost:ChimeraBoost", "params"
    ),
    "leaf_linear_baseline": _declare_baseline(
        "apm.evaluation.rivals.leaf_linear:LeafLinear", "forest_"
    ),
    "lightgbm_baseline": _declare_baseline(
        "apm.evaluation.rivals.lightgbm:EarlyStoppedLightGBM", "params"
    ),
    "tuned_forest_baseline": _declare_baseline("apm.evaluation.rivals.tuned_forest:TunedForest"),
    "boosting_regression_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.boosting:BoostingRegressor", "params"
    ),
    "catboost_regression_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.catboost:CatBoostRegressor", "params"
    ),
    "leaf_linear_regression_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.leaf_linear:LeafLinearRegressor", "forest_"
    ),
    "lightgbm_regression_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.lightgbm:EarlyStoppedLightGBMRegressor", "params"
    ),
    "quantile_forest_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.quantile_forest:QuantileForest", "params"
    ),
    "tuned_forest_regression_baseline": _declare_regression_baseline(
        "apm.evaluation.rivals.tuned_forest:TunedForestRegressor"
    ),
    "stacking_baseline": _declare_estimator(
        "apm.evaluation.rivals.mixed:Stacking",
        "random_state duplicates model_ classes_ n_duplicates_",
    ),
    "stacking_regression_baseline": _declare_estimator(
        "apm.evaluation.rivals.mixed:StackingRegressor",
        "random_state duplicates model_ n_duplicates_",
    ),
    "indicator_encoder": _declare_estimator(
        "apm.evaluation.inputs:IndicatorEncoder", "max_categories=most encoder_ codes_"
    ),
    # Only in pickles
    "linear_betting": _declare_pickled("apm.market.betting:Linear", _BETTING_FIELDS),
    "aggressive_betting": _declare_pickled("apm.market.betting:Aggressive", _BETTING_FIELDS),
    "custom_betting": _declare_pickled("apm.market.betting:Custom", _BETTING_FIELDS),
    "participant_summary": _declare_pickled(
        "apm.estimators.market.inspection:Participant", "participant member rule budget belief"
    ),
    "participant_position": _declare_pickled(
        "apm.estimators.market.inspection:Position", "participant member rule budget belief stakes"
    ),
    "column_importance": _declare_pickled(
        "apm.estimators.inspection.importance:Importance", "column log_loss_added standard_error"
    ),
    "epoch_curve_display": _declare_pickled(
        "apm.estimators.inspection.displays:EpochCurveDisplay",
        f"scores selected_epoch=chosen score_name {_DISPLAY_FIELDS}",
    ),
    "reliability_display": _declare_pickled(
        "apm.estimators.inspection.displays:ReliabilityDisplay",
        f"prob_true prob_pred counts {_DISPLAY_FIELDS}",
    ),
    # Other libraries' classes, most of them possible types of a category or label
    "bunch": StoredClass("sklearn.utils:Bunch", is_mapping=True),
    "frozen_estimator": _declare_value("sklearn.frozen:FrozenEstimator", "estimator"),
    "date": _declare_value("datetime:date", "year month day"),
    "datetime": _declare_value("datetime:datetime", f"year month day {_TIME_FIELDS}"),
    "time": _declare_value("datetime:time", _TIME_FIELDS),
    "timedelta": _declare_value("datetime:timedelta", "days seconds microseconds"),
    "timezone": _declare_value("datetime:timezone", "offset", lambda zone: (zone.utcoffset(None),)),
    "zone_info": _declare_value("zoneinfo:ZoneInfo", "key"),
    "decimal": _declare_value("decimal:Decimal", "value", lambda number: (str(number),)),
    "uuid": _declare_value("uuid:UUID", "hex"),
    "pandas_interval": _declare_value("pandas:Interval", "left right closed"),
    "pandas_period": _declare_value(
        "pandas:Period", "ordinal frequency=freq", lambda period: (period.ordinal, period.freqstr)
    ),
    "pandas_timedelta": _declare_value(
        "pandas:Timedelta", "value", lambda duration: (duration.to_timedelta64(),)
    ),
    "pandas_timestamp": _declare_value(
        "pandas:Timestamp", "iso_format=ts_input", lambda timestamp: (timestamp.isoformat(),)
    ),
}


@cache
def _list_candidate_tags(package: str, class_name: str) -> list[str]:
    """Compare names only, so that no unrelated module is imported."""
    return [
        tag
        for tag, stored in REGISTRY.items()
        if stored.path.startswith(package) and stored.path.endswith(f":{class_name}")
    ]


def find_tag(cls: type) -> str | None:
    """Return the tag of exactly `cls`, or None if it is not declared."""
    candidates = _list_candidate_tags(cls.__module__.partition(".")[0], cls.__name__)
    return next((tag for tag in candidates if REGISTRY[tag].import_class() is cls), None)


def find_base_tag(cls: type) -> str | None:
    """Return the tag of the nearest declared apm class in the MRO of `cls`, or None."""
    tags = (find_tag(base) for base in cls.__mro__ if base.__module__.startswith("apm."))
    return next(filter(None, tags), None)


def get_fields(tag: str, value: Any) -> Fields:
    """Return the fields of `value`. Raise a `ValueError` if it has an undeclared attribute."""
    stored = REGISTRY[tag]
    if stored.is_mapping:
        return dict(value)
    if stored.get_arguments:
        return dict(zip(stored.attributes, stored.get_arguments(value), strict=True))
    if stored.uses_constructor:
        return {name: getattr(value, attribute) for name, attribute in stored.attributes.items()}
    state = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
    fields, undeclared = split_state(tag, state)
    if undeclared:
        raise ValueError(
            f"Cannot save {type(value).__name__}.{next(iter(undeclared))}: the attribute is not "
            f"declared for the tag {tag!r} in {__name__}. Delete it, or use pickle."
        )
    return fields


def split_state(tag: str, state: Mapping[str, Any]) -> tuple[Fields, dict[str, Any]]:
    """Return the declared attributes by stored name, and the others by attribute name."""
    stored_names = {attribute: name for name, attribute in REGISTRY[tag].attributes.items()}
    fields = {stored_names[key]: value for key, value in state.items() if key in stored_names}
    return fields, {key: value for key, value in state.items() if key not in stored_names}


def convert_to_state(tag: str, fields: Fields) -> dict[str, Any]:
    """Return `fields` by attribute name. Raise a `ValueError` if one is not declared."""
    attributes = REGISTRY[tag].attributes
    if unknown_names := fields.keys() - attributes.keys():
        raise ValueError(f"{tag} has the unknown field {min(unknown_names)!r}")
    return {attributes[name]: value for name, value in fields.items()}


def build_object(tag: str, fields: Fields) -> Any:
    """Return an instance of the class that has `tag`. The values are not validated."""
    stored = REGISTRY[tag]
    cls = stored.import_class()
    if stored.is_mapping:
        return cls(**fields)
    state = convert_to_state(tag, fields)
    if stored.uses_constructor:
        return cls(*(fields[name] for name in stored.attributes))
    if stored.get_arguments or issubclass(cls, tuple):
        return cls(**state)
    value: Any = object.__new__(cls)
    vars(value).update(state)
    return value
