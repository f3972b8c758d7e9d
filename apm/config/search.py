"""A method's `search`: the distributions from which its trials' parameters are drawn."""

import math
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, FiniteFloat, PositiveInt, Tag, model_validator

from apm.config.model import ConfigModel, NonEmptyList

type _Bounds[Number] = Annotated[list[Number], Field(min_length=2, max_length=2)]

MAX_TRIAL_COUNT = 10_000


class Distribution(ConfigModel):
    """Exactly one key is set, to the lower and the upper bound. Both are included."""

    uniform: _Bounds[FiniteFloat] | None = None
    log_uniform: _Bounds[FiniteFloat] | None = None
    int_uniform: _Bounds[int] | None = None

    def get_quantile(self, level: float) -> float:
        """Return the value below which the fraction `level`, in [0, 1), of the draws lie."""
        if self.int_uniform:
            first, last = self.int_uniform
            return first + int(level * (last - first + 1))
        if self.log_uniform:
            low, high = self.log_uniform
            return low * math.exp(level * math.log(high / low))
        assert self.uniform is not None
        low, high = self.uniform
        return low + level * (high - low)

    def __str__(self) -> str:
        ((name, (low, high)),) = self.model_dump(exclude_none=True).items()
        return f"{name}({low:g}, {high:g})"

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        bounds_by_name = self.model_dump(exclude_none=True)
        if len(bounds_by_name) != 1:
            raise ValueError("give one of `uniform`, `log_uniform` and `int_uniform`.")
        ((name, (low, high)),) = bounds_by_name.items()
        if low > high:
            raise ValueError(f"`{name}` takes the lower bound first; got [{low:g}, {high:g}].")
        if self.log_uniform and low <= 0:
            raise ValueError(f"`log_uniform` needs positive bounds; got [{low:g}, {high:g}].")
        return self


type Dimension = Annotated[
    Annotated[NonEmptyList[Any], Tag("[choices]")] | Annotated[Distribution, Tag("[distribution]")],
    Discriminator(
        lambda value: "[distribution]" if isinstance(value, dict | Distribution) else "[choices]"
    ),
]


class SearchConfig(ConfigModel):
    trials: PositiveInt = Field(
        default=20,
        le=MAX_TRIAL_COUNT,
        description="The number of random trials of a [search](tuning.md#search)",
    )
    space: dict[str, Dimension] | None = Field(
        default=None,
        min_length=1,
        description="For each parameter a list of choices, or `{uniform: [LOW, HIGH]}`, "
        "`{log_uniform: [LOW, HIGH]}` or `{int_uniform: [LOW, HIGH]}`. By default, the "
        "estimator's [built-in space](#built-in-search-spaces)",
    )
