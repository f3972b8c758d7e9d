"""Other libraries' regression forests, as close to apm's as each allows, on one thread."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

from sklearn.ensemble import RandomForestRegressor

_IN_BAG_FRACTION = 0.632  # of distinct rows; XGBoost and LightGBM sample without replacement


class ForestSettings(NamedTuple):
    tree_count: int
    max_features: int
    min_samples_split: int
    row_count: int
    column_count: int


def make_sklearn_forest(settings: ForestSettings, forest_type: Any = RandomForestRegressor) -> Any:
    return forest_type(
        settings.tree_count,
        max_features=settings.max_features,
        min_samples_split=settings.min_samples_split,
        n_jobs=1,
        random_state=0,
    )


def make_intelex_forest(settings: ForestSettings) -> Any:
    """It uses its default of 256 bins per column."""
    from sklearnex.ensemble import RandomForestRegressor as IntelexForest

    return make_sklearn_forest(settings, IntelexForest)


def make_xgboost_forest(settings: ForestSettings) -> Any:
    from xgboost import XGBRegressor

    return XGBRegressor(
        n_estimators=1,
        num_parallel_tree=settings.tree_count,
        learning_rate=1.0,
        subsample=_IN_BAG_FRACTION,
        colsample_bynode=_compute_feature_fraction(settings),
        max_depth=0,  # no limit
        min_child_weight=settings.min_samples_split // 2,
        reg_lambda=0.0,
        n_jobs=1,
        random_state=0,
    )


def make_lightgbm_forest(settings: ForestSettings) -> Any:
    from lightgbm import LGBMRegressor

    min_leaf_size = settings.min_samples_split // 2
    return LGBMRegressor(
        boosting_type="rf",
        n_estimators=settings.tree_count,
        subsample=_IN_BAG_FRACTION,
        subsample_freq=1,
        feature_fraction_bynode=_compute_feature_fraction(settings),
        num_leaves=int(_IN_BAG_FRACTION * settings.row_count / min_leaf_size),
        min_child_samples=min_leaf_size,
        n_jobs=1,
        random_state=0,
        verbose=-1,
    )


def _compute_feature_fraction(settings: ForestSettings) -> float:
    """Return a fraction that gives `max_features`, whether it is truncated or rounded."""
    return min((settings.max_features + 0.01) / settings.column_count, 1.0)


REGRESSION_PEERS: dict[str, Callable[[ForestSettings], Any] | None] = {
    "scikit-learn": make_sklearn_forest,
    "intelex": make_intelex_forest if find_spec("sklearnex") else None,
    "XGBoost": make_xgboost_forest if find_spec("xgboost") else None,
    "LightGBM": make_lightgbm_forest if find_spec("lightgbm") else None,
}
