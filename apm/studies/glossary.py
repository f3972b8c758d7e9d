"""The titles and descriptions that the reports give to the built-in methods and metrics."""

from collections.abc import Iterable
from typing import NamedTuple

from apm.config.methods import EstimatorConfig
from apm.config.references import get_dotted_name
from apm.evaluation.metrics import Metric
from apm.studies.config import Config
from apm.studies.paper.markets import PAPER_MARKETS, get_market_title
from apm.utils.losses import MIN_PROBABILITY
from apm.utils.tasks import Task


class GlossaryEntry(NamedTuple):
    title: str
    description: str


_PRIOR_NOUNS = {Task.CLASSIFICATION: "class shares", Task.REGRESSION: "mean"}
_DEFAULT_MEMBERS = "a forest, a logistic regression and five nearest neighbours"
# By a method's name and its estimator's name, so that a redefined method has no entry. A name
# without `Classifier` or `Regressor` at its end stands for both.
_METHOD_ENTRIES = {
    ("forest", "RandomForest"): GlossaryEntry("Random forest", "scikit-learn's random forest."),
    ("forest", "Forest"): GlossaryEntry("Random forest", "apm's random forest."),
    ("market", "Market"): GlossaryEntry(
        "Market", "A market of a forest's leaves, which chooses how long to train."
    ),
    ("auto-market", "AutoMarketClassifier"): GlossaryEntry(
        "Auto market",
        "Three forests' markets, pooled with boosting, a network and an additive model.",
    ),
    ("auto-market", "AutoMarketRegressor"): GlossaryEntry(
        "Auto market", "A pool of a forest, boosted trees and a Gaussian process."
    ),
    ("tuned-forest", "TunedForest"): GlossaryEntry(
        "Tuned forest", "A forest with searched settings."
    ),
    ("calibrated-forest", "CalibratedForest"): GlossaryEntry(
        "Calibrated forest", "A forest whose probabilities are corrected on held-out rows."
    ),
    ("boosting", "Boosting"): GlossaryEntry(
        "Boosting", "scikit-learn's histogram boosting, stopped early."
    ),
    ("lightgbm", "EarlyStoppedLightGBM"): GlossaryEntry(
        "LightGBM", "Gradient boosting, stopped early."
    ),
    ("catboost", "CatBoost"): GlossaryEntry("CatBoost", "Gradient boosting."),
    ("chimeraboost", "ChimeraBoost"): GlossaryEntry("ChimeraBoost", "Gradient boosting."),
    ("linear", "linear"): GlossaryEntry(
        "Linear model", "Logistic regression on standardised columns."
    ),
    ("linear", "make_linear_regressor"): GlossaryEntry(
        "Linear model", "Ridge regression on standardised columns."
    ),
    ("quantile-forest", "QuantileForest"): GlossaryEntry(
        "Quantile forest", "A random forest that predicts the quantiles of its leaves' targets."
    ),
    ("leaf-linear", "LeafLinear"): GlossaryEntry(
        "Leaf linear", "A linear model of the forest's leaves that a row reaches."
    ),
    ("stacking", "stacking"): GlossaryEntry(
        "Stacking", f"A logistic regression over {_DEFAULT_MEMBERS}."
    ),
    ("stacking", "StackingRegressor"): GlossaryEntry(
        "Stacking", "A linear model over a forest, a ridge regression and five nearest neighbours."
    ),
    ("majority-vote", "WeightedVoteClassifier"): GlossaryEntry(
        "Majority vote", f"One vote for each member: by default {_DEFAULT_MEMBERS}."
    ),
    ("log-odds-vote", "WeightedVoteClassifier"): GlossaryEntry(
        "Log-odds vote", "A vote in which members weigh by their accuracy."
    ),
    ("local-vote", "WeightedVoteClassifier"): GlossaryEntry(
        "Local vote", "A vote in which members weigh by their accuracy near each row."
    ),
}


class Glossary:
    def __init__(self, config: Config, task: Task = Task.CLASSIFICATION) -> None:
        self._config = config
        self._task = task

    @property
    def prior_noun(self) -> str:
        """What the prior baseline predicts."""
        return _PRIOR_NOUNS[self._task]

    def get_title(self, method_name: str) -> str:
        """The title of a user's method is its `label`, or else its name."""
        config_name, _, grid_point = method_name.removesuffix("]").partition("[")
        if label := getattr(self._config.methods.get(config_name), "label", None):
            return f"{label} ({grid_point})" if grid_point else label
        entry = self._find_entry(method_name)
        return entry.title if entry else method_name

    def list_titles(self, method_names: Iterable[str]) -> list[str]:
        return list(map(self.get_title, method_names))

    def describe_methods(self, method_names: Iterable[str]) -> dict[str, GlossaryEntry]:
        """Return the entries of those methods that have one, by name."""
        return {
            name: entry._replace(title=self.get_title(name))
            for name in method_names
            if (entry := self._find_entry(name))
        }

    def describe_metrics(self, metrics: Iterable[Metric]) -> list[GlossaryEntry]:
        """Return the entries of the built-in metrics among `metrics`."""
        entries = []
        for metric in metrics:
            if metric.function is None:
                description = metric.description.format(clip=metric.clip or MIN_PROBABILITY)
                direction = metric.direction.capitalize()
                entries.append(GlossaryEntry(metric.title, f"{description} {direction} is better."))
        return entries

    def has_market(self, method_names: Iterable[str]) -> bool:
        return any(
            name in PAPER_MARKETS or name.endswith("market")
            for name in self.describe_methods(method_names)
        )

    def _find_entry(self, name: str) -> GlossaryEntry | None:
        if name in PAPER_MARKETS:
            return GlossaryEntry(get_market_title(name), PAPER_MARKETS[name].description)
        if name in self._config.markets:
            return GlossaryEntry(name, "A market that this run's config adds, on the same forest.")
        method = self._config.methods.get(name)
        if not isinstance(method, EstimatorConfig):
            return None
        estimator = method.resolve_task(self._task).estimator
        class_name = get_dotted_name(estimator).rpartition(".")[2]
        stem = class_name.removesuffix("Classifier").removesuffix("Regressor")
        entry = _METHOD_ENTRIES.get((name, class_name)) or _METHOD_ENTRIES.get((name, stem))
        if entry and method.search:
            return entry._replace(title=f"{entry.title} (tuned)")
        return entry
