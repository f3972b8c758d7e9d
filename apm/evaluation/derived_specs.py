"""Methods that are not fitted, but derived from other methods' stored runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Self

from apm.config.methods import BettingFunctionConfig, CombinerConfig, EstimatorConfig
from apm.config.references import PickledObject, get_dotted_name, resolve_reference
from apm.config.search import Dimension, Distribution
from apm.errors import UserError
from apm.evaluation.method_spec import EstimatorSpec, FitInterface, FittedSpec, MethodSpec
from apm.evaluation.search_spaces import SearchSpace, find_search_space, format_search_space
from apm.utils.messages import format_count
from apm.utils.seeding import derive_seed
from apm.utils.tasks import Task

if TYPE_CHECKING:
    from apm.estimators.combiners import Combiner

_COMBINER_TITLES = {
    "log-market": "a log-linear market",
    "market": "a prediction market",
    "greedy": "greedy ensemble selection",
    "mean": "the mean",
    "vote": "a vote",
}
# Drawn values are rounded, so that a platform's last bit of `exp` cannot change a run's key.
_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True, kw_only=True)
class DerivedSpec(MethodSpec):
    @property
    def uses_validation(self) -> bool:
        """Whether it reads its members' validation runs."""
        return True

    def export_estimator(self, name: str, feature_count: int) -> EstimatorSpec:
        raise make_study_only_error(name)


@dataclass(frozen=True, kw_only=True)
class SearchSpec(DerivedSpec):
    """On each split, the trial with the best validation score."""

    config: EstimatorConfig  # with the `search`
    seed: int
    untuned: EstimatorSpec
    space: SearchSpace
    trials: list[EstimatorSpec]

    def list_members(self) -> Sequence[FittedSpec]:
        return self.trials

    def resolve_task(self, task: Task) -> SearchSpec:
        return make_search_spec(self.title, self.config.resolve_task(task), self.seed)

    def list_references(self) -> list[str | PickledObject]:
        return []

    def to_key(self) -> dict[str, object]:
        return {"search": [trial.to_key() for trial in self.trials]}

    def describe(self) -> str:
        return (
            f"{self.untuned.describe()}, the best of "
            f"{format_count(len(self.trials), 'random trial')} of {format_search_space(self.space)}"
        )


@dataclass(frozen=True, kw_only=True)
class EnsembleSpec(DerivedSpec):
    """A combination of its members' predictions, fitted on their validation predictions."""

    config: CombinerConfig
    sources: list[MethodSpec]  # the methods that `config.members` names

    @property
    def uses_validation(self) -> bool:
        config = self.config
        is_majority_vote = config.combiner == "vote" and config.weights == "majority"
        return not (config.combiner == "mean" or is_majority_vote)

    def list_members(self) -> Sequence[FittedSpec]:
        return [member for source in self.sources for member in source.list_fitted()]

    def resolve_task(self, task: Task) -> Self:
        return replace(self, sources=[source.resolve_task(task) for source in self.sources])

    def list_references(self) -> list[str | PickledObject]:
        betting = self.config.betting
        functions = [betting.function] if isinstance(betting, BettingFunctionConfig) else []
        return ["apm.estimators.combiners.COMBINERS", *functions]

    def to_key(self) -> dict[str, object]:
        return {
            "combiner": self.config.combiner,
            "options": repr(self.config.options),
            "members": [member.to_key() for member in self.list_members()],
        }

    def describe(self) -> str:
        options = {key: value for key, value in self.config.options.items() if value is not None}
        if isinstance(self.config.betting, BettingFunctionConfig):
            options["betting"] = get_dotted_name(self.config.betting.function)
        settings = "".join(f", {key}={value}" for key, value in options.items())
        member_names = ", ".join(self.config.members)
        return f"{_COMBINER_TITLES[self.config.combiner]} over {member_names}{settings}"

    def check(self) -> FitInterface:
        self.create_combiner(Task.CLASSIFICATION)
        is_constant = self.config.betting == "constant"  # Other functions bet on single classes.
        supports_regression = is_constant and self.config.combiner != "vote"
        return FitInterface(tasks=list(Task) if supports_regression else [Task.CLASSIFICATION])

    def create_combiner(self, task: Task) -> Combiner:
        from apm.estimators.combiners import COMBINERS

        options = self.config.options
        if isinstance(self.config.betting, BettingFunctionConfig):
            options["betting"] = resolve_reference(self.config.betting.function)
        return COMBINERS[task][self.config.combiner](**options)


def make_study_only_error(name: str) -> UserError:
    return UserError(
        f"The method {name} has a `search` or an `ensemble`, which only a study under `studies` "
        "or `run_study` can run."
    )


def get_trial_name(search_name: str, trial_index: int) -> str:
    return f"{search_name}[trial={trial_index}]"


def make_search_spec(name: str, config: EstimatorConfig, seed: int) -> SearchSpec:
    """`config` has a `search`. Its trials depend on neither `name` nor their number."""
    assert config.search is not None
    space = config.search.space or _get_default_space(name, config)
    fixed_params = {key: value for key, value in config.params.items() if key not in space}

    def make_config(point: dict[str, Any]) -> EstimatorConfig:
        return config.model_copy(update={"params": fixed_params | point, "search": None})

    points = islice(_iter_distinct_points(space, seed), config.search.trials)
    trials = [
        EstimatorSpec(
            names=(get_trial_name(name, index),), config=make_config(point), search_name=name
        )
        for index, point in enumerate(points)
    ]
    untuned = EstimatorSpec(names=(name,), config=make_config({}))
    return SearchSpec(
        names=(name,), config=config, seed=seed, untuned=untuned, space=space, trials=trials
    )


def _get_default_space(name: str, config: EstimatorConfig) -> SearchSpace:
    """Return the estimator's built-in space, without the parameters that `params` fixes."""
    estimator_name = get_dotted_name(config.estimator)
    builtin_space = find_search_space(estimator_name) or {}
    space = {key: value for key, value in builtin_space.items() if key not in config.params}
    if not space:
        cause = "`params` fixes all of the" if builtin_space else "There is no"
        raise UserError(
            f"config: methods.{name}.search needs a `space`. {cause} built-in space for "
            f"{estimator_name}."
        )
    return space


def _iter_distinct_points(space: SearchSpace, seed: int) -> Iterator[dict[str, Any]]:
    """Draw without replacement. Each parameter has a random stream of its own."""
    point_count = math.prod(map(_count_values, space.values()))
    seen_points = set()
    for draw_index in count():
        point = {
            key: _get_quantile(space[key], derive_seed(seed, "search", key, draw_index) / 2**63)
            for key in sorted(space)
        }
        if repr(point) not in seen_points:
            seen_points.add(repr(point))
            yield point
        # Rounding makes a very narrow interval discrete, so the draws are also bounded.
        if len(seen_points) == point_count or draw_index > 100 * len(seen_points):
            return


def _count_values(dimension: Dimension) -> float:
    if not isinstance(dimension, Distribution):
        return len(dimension)
    if dimension.int_uniform:
        return dimension.int_uniform[1] - dimension.int_uniform[0] + 1
    return math.inf


def _get_quantile(dimension: Dimension, level: float) -> Any:
    if not isinstance(dimension, Distribution):
        return dimension[int(level * len(dimension))]
    value = dimension.get_quantile(level)
    return value if dimension.int_uniform else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
