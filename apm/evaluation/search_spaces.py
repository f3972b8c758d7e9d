"""The search spaces of the built-in methods, for a `search` without a `space`."""

from apm.config.references import format_parameter
from apm.config.search import Dimension, Distribution

type SearchSpace = dict[str, Dimension]


def _make_uniform(low: float, high: float) -> Distribution:
    return Distribution.model_construct(uniform=[low, high])


def _make_log_uniform(low: float, high: float) -> Distribution:
    return Distribution.model_construct(log_uniform=[low, high])


def _make_int_uniform(low: int, high: int) -> Distribution:
    return Distribution.model_construct(int_uniform=[low, high])


_SKLEARN_FOREST_SPACE: SearchSpace = {
    "max_features": _make_log_uniform(0.05, 1),
    "min_samples_leaf": [1, 2, 3, 5, 8, 12, 20],
}
_CRITERION_SPACE: SearchSpace = {"criterion": ["gini", "entropy"]}
_BOOSTING_SPACE: SearchSpace = {
    "learning_rate": _make_log_uniform(0.02, 0.2),
    "max_iter": [1000],
    "max_leaf_nodes": [4, 8, 16, 32, 64, 128],
    "min_samples_leaf": [2, 5, 10, 20, 40, 80],
    "max_features": _make_uniform(0.3, 1),
    "l2_regularization": _make_log_uniform(0.01, 10),
}
_LIGHTGBM_SPACE: SearchSpace = {
    "learning_rate": _make_log_uniform(0.02, 0.2),
    "num_iterations": [1000],
    "num_leaves": [4, 8, 16, 32, 64, 128],
    "min_data_in_leaf": [2, 5, 10, 20, 40, 80],
    "feature_fraction": _make_uniform(0.3, 1),
    "bagging_fraction": _make_uniform(0.6, 1),
    "bagging_freq": [1],
    "lambda_l2": _make_log_uniform(0.01, 10),
    "extra_trees": [False, True],
    "min_data_per_group": [5, 20, 100],
}
_CATBOOST_SPACE: SearchSpace = {
    "learning_rate": _make_log_uniform(0.01, 0.1),
    "depth": _make_int_uniform(4, 8),
    "l2_leaf_reg": _make_log_uniform(0.5, 10),
    "random_strength": _make_log_uniform(0.1, 10),
    "one_hot_max_size": [2, 10, 50],
}
_FOREST_SPACE: SearchSpace = {
    "max_features": _make_log_uniform(0.05, 1),
    "min_samples_split": [2, 3, 5, 10, 20, 40],
    "splitter": ["best", "random"],
}
_PENALTIES = _make_log_uniform(0.01, 1000)

# By the estimator's public import path.
SEARCH_SPACES: dict[str, SearchSpace] = {
    "sklearn.ensemble.RandomForestClassifier": _CRITERION_SPACE | _SKLEARN_FOREST_SPACE,
    "sklearn.ensemble.RandomForestRegressor": _SKLEARN_FOREST_SPACE,
    "sklearn.ensemble.ExtraTreesClassifier": _CRITERION_SPACE | _SKLEARN_FOREST_SPACE,
    "sklearn.ensemble.ExtraTreesRegressor": _SKLEARN_FOREST_SPACE,
    "apm.evaluation.rivals.boosting.Boosting": _BOOSTING_SPACE,
    "apm.evaluation.rivals.boosting.BoostingRegressor": _BOOSTING_SPACE,
    "apm.evaluation.rivals.lightgbm.EarlyStoppedLightGBM": _LIGHTGBM_SPACE,
    "apm.evaluation.rivals.lightgbm.EarlyStoppedLightGBMRegressor": _LIGHTGBM_SPACE,
    "apm.evaluation.rivals.catboost.CatBoost": _CATBOOST_SPACE,
    "apm.evaluation.rivals.catboost.CatBoostRegressor": _CATBOOST_SPACE,
    "apm.evaluation.rivals.chimeraboost.ChimeraBoost": {
        "learning_rate": _make_log_uniform(0.02, 0.2),
        "depth": _make_int_uniform(4, 8),
        "l2_leaf_reg": _make_log_uniform(0.1, 10),
        "subsample": _make_uniform(0.6, 1),
        "colsample": _make_uniform(0.4, 1),
    },
    "apm.evaluation.rivals.quantile_forest.QuantileForest": _SKLEARN_FOREST_SPACE,
    "apm.evaluation.rivals.mixed.linear": {"logisticregression__alpha": _PENALTIES},
    "apm.evaluation.rivals.mixed.make_linear_regressor": {"ridge__alpha": _PENALTIES},
    "apm.ForestClassifier": _FOREST_SPACE,
    "apm.ForestRegressor": _FOREST_SPACE,
    "apm.MarketClassifier": {
        "betting": ["constant", "linear", "aggressive"],
        "eta": _make_log_uniform(0.01, 0.5),
        "nodes": ["leaves", "all"],
    },
    "apm.MarketRegressor": {"eta": _make_log_uniform(0.01, 0.5)},
}


def find_search_space(dotted_name: str) -> SearchSpace | None:
    """Match by package and class, since an instance names the private module of its class."""

    def get_identity(path: str) -> tuple[str, str]:
        return path.partition(".")[0], path.rpartition(".")[2]

    spaces = {get_identity(path): space for path, space in SEARCH_SPACES.items()}
    return spaces.get(get_identity(dotted_name))


def format_search_space(space: SearchSpace) -> str:
    def format_dimension(dimension: Dimension) -> str:
        if isinstance(dimension, Distribution):
            return str(dimension)
        return "{" + ", ".join(map(format_parameter, dimension)) + "}"

    return "; ".join(f"{key} in {format_dimension(dimension)}" for key, dimension in space.items())
