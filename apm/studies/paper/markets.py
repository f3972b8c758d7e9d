"""The paper's four markets, in the order of its tables, and those that a config adds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from apm.config.builtin_studies import PaperConfig
from apm.config.methods import BettingFunctionConfig, EstimatorConfig, FeaturesConfig, MarketConfig
from apm.config.references import PickledObject, resolve_reference
from apm.evaluation.method_spec import EstimatorSpec, FittedSpec
from apm.utils.messages import format_count

if TYPE_CHECKING:
    from apm.evaluation.methods import Method


class PaperMarket(NamedTuple):
    title: str
    description: str
    betting: str | None  # None for the forest itself, which is never trained


PAPER_MARKETS = {
    "RF": PaperMarket(
        "untrained market", "All budgets stay equal, which gives a plain random forest.", None
    ),
    "CB": PaperMarket(
        "constant betting", "Each leaf bets in proportion to its belief, at any price.", "constant"
    ),
    "LB": PaperMarket(
        "linear betting",
        "Each leaf bets less on a class as its price rises.",
        "linear",
    ),
    "AB": PaperMarket(
        "aggressive betting",
        "Each leaf bets all it has on a class priced below its belief.",
        "aggressive",
    ),
}
MARKETS = list(PAPER_MARKETS)
UNTRAINED_MARKET, *TRAINED_MARKETS = MARKETS
ALL_MARKETS = "markets"  # in a list of methods: the paper's four, and the config's `markets`
ALPHA = 0.01  # the significance level of the paper's tests


class TrainedMarket(NamedTuple):
    betting: str | BettingFunctionConfig
    eta: float


@dataclass(frozen=True, kw_only=True)
class ForestMarketsSpec(FittedSpec):
    """Markets that train together on the leaves of one forest."""

    forest_library: str
    tree_count: int
    min_samples_split: int
    category_encoding: str
    epochs: int
    epsilon: float
    trained_markets: dict[str, TrainedMarket]  # by name; any other of `names` is the untrained one

    def list_references(self) -> list[str | PickledObject]:
        betting_functions = [
            market.betting.function
            for market in self.trained_markets.values()
            if isinstance(market.betting, BettingFunctionConfig)
        ]
        return ["apm.evaluation.paper_markets.SharedForestMarkets", *betting_functions]

    def to_key(self) -> dict[str, object]:
        markets = [
            [betting if isinstance(betting, str) else repr(betting.function), eta]
            for betting, eta in self.trained_markets.values()
        ]
        return {
            "forest": self.forest_library,
            "trees": self.tree_count,
            "min_samples_split": self.min_samples_split,
            "categories": self.category_encoding,
            "epochs": self.epochs,
            "epsilon": self.epsilon,
            "untrained": UNTRAINED_MARKET in self.names,
            "markets": markets,
        }

    def describe(self) -> str:
        return f"on the leaves of one forest of {format_count(self.tree_count, 'tree')}"

    def create_method(self) -> Method:
        from apm.evaluation.paper_markets import SharedForestMarkets

        return SharedForestMarkets(
            forest_library=self.forest_library,
            tree_count=self.tree_count,
            min_samples_split=self.min_samples_split,
            category_encoding=self.category_encoding,
            epochs=self.epochs,
            epsilon=self.epsilon,
            includes_untrained=UNTRAINED_MARKET in self.names,
            betting_functions=[
                betting if isinstance(betting, str) else resolve_reference(betting.function)
                for betting, _ in self.trained_markets.values()
            ],
            etas=[market.eta for market in self.trained_markets.values()],
        )

    def export_estimator(self, name: str, feature_count: int) -> EstimatorSpec:
        forest_class = "apm.ForestClassifier"
        forest_params: dict[str, Any] = {
            "n_estimators": self.tree_count,
            "min_samples_split": self.min_samples_split,
        }
        if self.forest_library != "apm":
            forest_class = "sklearn.ensemble.RandomForestClassifier"
            forest_params["criterion"] = "entropy"
            forest_params["max_features"] = math.ceil(math.sqrt(feature_count))
        params: dict[str, Any] = {"estimator": {"estimator": forest_class, "params": forest_params}}
        if name in self.trained_markets:
            betting, eta = self.trained_markets[name]
            params["betting"] = betting if isinstance(betting, str) else dict(betting)
            params |= {"eta": eta, "epsilon": self.epsilon, "epochs": self.epochs}
        else:
            params["epochs"] = 0
        params["duplicates"] = "independent"
        config = EstimatorConfig(
            estimator="apm.MarketClassifier",
            params=params,
            input="one-hot" if self.category_encoding == "one-hot" else None,
            features=FeaturesConfig(integers=False),
        )
        return EstimatorSpec(names=(name,), config=config)


def make_paper_markets_spec(config: PaperConfig, tree_count: int) -> ForestMarketsSpec:
    """The paper's four markets are one run, since they train together."""
    trained_markets = {
        name: TrainedMarket(
            market.betting, config.eta * (config.linear_rate if market.betting == "linear" else 1)
        )
        for name, market in PAPER_MARKETS.items()
        if market.betting is not None
    }
    return _make_spec(config, MARKETS, trained_markets, tree_count)


def make_extra_market_spec(
    config: PaperConfig, name: str, market: MarketConfig, tree_count: int
) -> ForestMarketsSpec:
    """Each is a run of its own, so that adding one, or its failure, does not affect the others."""
    overrides = market.model_dump(include={"eta", "epsilon", "epochs"}, exclude_none=True)
    config = config.model_copy(update=overrides)
    return _make_spec(config, [name], {name: TrainedMarket(market.betting, config.eta)}, tree_count)


def order_markets(names: Iterable[str]) -> list[str]:
    """Return the paper's four, and then any others."""
    return list(dict.fromkeys([*MARKETS, *names]))


def get_market_title(name: str) -> str:
    return f"{name}: {PAPER_MARKETS[name].title}" if name in PAPER_MARKETS else name


def _make_spec(
    config: PaperConfig,
    names: list[str],
    trained_markets: dict[str, TrainedMarket],
    tree_count: int,
) -> ForestMarketsSpec:
    return ForestMarketsSpec(
        names=tuple(names),
        forest_library=config.forest,
        tree_count=tree_count,
        min_samples_split=config.min_samples_split,
        category_encoding=config.categories,
        epochs=config.epochs,
        epsilon=config.epsilon,
        trained_markets=trained_markets,
    )
