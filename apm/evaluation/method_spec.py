"""Specifications of methods. They are small, picklable, and import no estimator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from apm.config.methods import DEFAULT_RESOURCES, EstimatorConfig, ResourcesConfig
from apm.config.references import (
    PickledObject,
    format_parameter,
    get_dotted_name,
    iter_references,
)
from apm.utils.redaction import redact_settings, strip_local_directories
from apm.utils.tasks import Task

if TYPE_CHECKING:
    from apm.evaluation.methods import Method

# "native" is the table as it is. The others are documented in `EstimatorConfig.input`.
InputFormat = Literal["native", "codes", "one-hot", "frame"]


class FitInterface(NamedTuple):
    """Which tasks a method's model can be fitted for, and how to pass it groups and weights."""

    groups_keyword: str | None = None  # of its `fit`; None if it takes no groups
    duplicates_parameters: Sequence[str] = ()  # the keys that `copies: ordinary` sets
    weight_keyword: str = "sample_weight"
    tasks: Sequence[Task] = (Task.CLASSIFICATION,)


@dataclass(frozen=True, kw_only=True)
class MethodSpec(ABC):
    """What has a result on each split. One run may give the predictions of several `names`."""

    relative_cost: ClassVar[float] = 1  # its expected CPU time over that of the paper's markets

    names: tuple[str, ...]
    grid_name: str | None = None  # the config's name for a method with a `grid`
    grid_point: Mapping[str, Any] = field(default_factory=dict)
    search_name: str | None = None  # the config's name for the method of which this is a trial

    @property
    def title(self) -> str:
        return ", ".join(self.names)

    @property
    def config_name(self) -> str:
        """The name that messages use. All points of a grid, or trials of a search, share it."""
        return self.grid_name or self.search_name or self.title

    @property
    def resources(self) -> ResourcesConfig:
        return DEFAULT_RESOURCES

    @property
    def required_package(self) -> str | None:
        """The package without which it is skipped."""
        return None

    def list_members(self) -> Sequence[FittedSpec]:
        """Return the methods from whose stored runs its result is derived, if it is not fitted."""
        return ()

    def list_fitted(self) -> Sequence[FittedSpec]:
        """Return itself if it is fitted, and otherwise its members."""
        return [self] if isinstance(self, FittedSpec) else self.list_members()

    def resolve_task(self, task: Task) -> Self:
        """Return its form for `task`, if it has one. `check` tells which tasks a form supports."""
        return self

    def list_file_patterns(self) -> list[str]:
        """Return the paths and globs of the other files that it reads."""
        return []

    @abstractmethod
    def list_references(self) -> list[str | PickledObject]:
        """Return the code that its results depend on."""

    @abstractmethod
    def to_key(self) -> dict[str, object]:
        """Return, as JSON, the settings that its results depend on."""

    @abstractmethod
    def describe(self) -> str:
        """Return its settings as text for a report, without credentials or local paths."""

    def check(self) -> FitInterface:
        """Build the model without fitting it, and raise if its settings are invalid."""
        return FitInterface()

    @abstractmethod
    def export_estimator(self, name: str, feature_count: int) -> EstimatorSpec:
        """Return one of its `names` as a single estimator, to be fitted outside a study."""


@dataclass(frozen=True, kw_only=True)
class FittedSpec(MethodSpec):
    """A method that is fitted on each split's training rows."""

    @abstractmethod
    def create_method(self) -> Method: ...

    def check(self) -> FitInterface:
        return self.create_method().check()


@dataclass(frozen=True, kw_only=True)
class EstimatorSpec(FittedSpec):
    """A method that is one scikit-learn-style estimator."""

    relative_cost = 5

    config: EstimatorConfig  # Its `params` include those of the grid point or the trial.

    @property
    def estimator_name(self) -> str:
        return get_dotted_name(self.config.estimator)

    @property
    def input_format(self) -> InputFormat:
        return self.config.input or (
            "native" if self.estimator_name.startswith("apm.") else "codes"
        )

    @property
    def extracts_own_features(self) -> bool:
        """Whether the estimator takes the `FeatureExtractor`, instead of its output."""
        return self.input_format == "native" and self.estimator_name.endswith(
            (".AutoMarketClassifier", ".AutoMarketRegressor")
        )

    @property
    def resources(self) -> ResourcesConfig:
        return self.config.resources

    @property
    def required_package(self) -> str | None:
        return self.config.requires

    def resolve_task(self, task: Task) -> Self:
        config = self.config.resolve_task(task)
        return self if config is self.config else replace(self, config=config)

    def list_file_patterns(self) -> list[str]:
        return self.config.files

    def list_references(self) -> list[str | PickledObject]:
        return [self.config.estimator, *iter_references(list(self.config.params.values()))]

    def to_key(self) -> dict[str, object]:
        # `repr` keeps the types and the order of `params`, on which a model can depend.
        return {
            "estimator": repr(self.config.estimator),
            "params": repr(self.config.params),
            "input": self.input_format,
            "features": self.config.features.model_dump(),
            # These change the wall time, and can change the result. The memory changes neither.
            "devices": [self.resources.threads, self.resources.gpus or 0],
        }

    def describe(self) -> str:
        """Return the estimator as a call, without the parameters that its grid sets."""
        params = strip_local_directories(redact_settings(self.config.params))
        arguments = ",".join(
            f"{key}={format_parameter(value)}"
            for key, value in params.items()
            if key not in self.grid_point
        )
        estimator = self.config.estimator
        if isinstance(estimator, PickledObject) and estimator.is_instance:
            return f"{estimator}.set_params({arguments})" if arguments else str(estimator)
        return f"{estimator}({arguments})"

    def create_method(self) -> Method:
        from apm.evaluation.estimator_method import EstimatorMethod

        return EstimatorMethod(self)

    def export_estimator(self, name: str, feature_count: int) -> EstimatorSpec:
        return self


def expand_grid(name: str, config: EstimatorConfig) -> list[EstimatorSpec]:
    """Return the method, or one for each point of its `grid`."""
    if not config.grid:
        return [EstimatorSpec(names=(name,), config=config)]
    specs = []
    for values in product(*config.grid.values()):
        point = dict(zip(config.grid, values, strict=True))
        label = ",".join(f"{key}={format_parameter(value)}" for key, value in point.items())
        point_config = config.model_copy(update={"params": config.params | point, "grid": {}})
        specs.append(
            EstimatorSpec(
                names=(f"{name}[{label}]",), config=point_config, grid_name=name, grid_point=point
            )
        )
    return specs
