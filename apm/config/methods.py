"""The config's `methods` and `markets`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, NonNegativeInt, PositiveInt, Tag, model_validator

from apm.config.model import ConfigModel, Name, NameOr, NonEmptyList, Rate, Text
from apm.config.references import ObjectReference
from apm.config.search import SearchConfig

if TYPE_CHECKING:
    from apm.utils.tasks import Task

_LABEL_DESCRIPTION = "Its name in the report, the figures and the LaTeX and Markdown tables"
_BETTING_DESCRIPTION = (
    "A built-in [betting function](markets.md#the-equations), or `{function: lab.cautious}`"
)
# The keys of an `ensemble` that only one combiner takes.
_COMBINER_KEYS = {"market": ("betting", "eta", "epsilon", "epochs"), "vote": ("weights",)}


class FeaturesConfig(ConfigModel):
    """A method's `features`: what is [extracted](library.md#dates-text-and-ids) for it."""

    dates: bool = Field(
        default=True, description="Calendar features. If false, a date stays a timestamp"
    )
    text: bool = Field(
        default=True,
        description="Features of free text's n-grams. If false, the text stays a column of strings",
    )
    integers: bool = Field(
        default=True, description="Target statistics for integers that act as categories"
    )


class ResourcesConfig(ConfigModel):
    """What one run of a method is allocated."""

    threads: PositiveInt = Field(
        default=1, description="The [cores](clusters.md#threads-gpus-and-memory) for one run"
    )
    gpus: NonNegativeInt | None = Field(default=None, description="The GPUs for one run")
    memory_mb: PositiveInt | None = Field(
        default=None,
        description="The megabytes to reserve for one run. By default, an estimate from the "
        "table's size",
    )


DEFAULT_RESOURCES = ResourcesConfig.model_construct()


class EstimatorConfig(ConfigModel):
    """A method, under `methods: {NAME: ...}`."""

    estimator: ObjectReference = Field(
        description="The import path of a class, or of a function that returns a model. The model "
        "needs `fit`, and `predict_proba` or `predict`"
    )
    regressor: ObjectReference | None = Field(
        default=None,
        description="Replaces `estimator` on [regression](studies.md#regression) data sets, with "
        "the same `params`. An entry that changes `estimator` does not inherit it",
    )
    base: Name | None = Field(
        default=None,
        description="Another method, whose keys other than `label` are the defaults of this one. "
        "It can replace `estimator`",
    )
    label: Text | None = Field(default=None, description=_LABEL_DESCRIPTION)
    params: dict[str, Any] = Field(
        default={},
        description="Its arguments. Among them, `{estimator: ..., params: ...}` builds another "
        "model, and `{function: lab.f}` passes a function. A key such as `svc__C` goes to "
        "`set_params`",
    )
    grid: dict[str, NonEmptyList[Any]] = Field(
        default={},
        description="Lists of values for parameters. Each combination is a method, named as in "
        "`extra-trees[min_samples_leaf=5]`",
    )
    search: SearchConfig | None = None
    resources: ResourcesConfig = DEFAULT_RESOURCES
    input: Literal["codes", "one-hot", "frame"] | None = Field(
        default=None,
        description="The format of `X`. `codes`: a float array with categories as integers. "
        "`one-hot`: with a column for each of the 100 most frequent categories. `frame`: a "
        "DataFrame with the categories of the training rows, in which any other is missing. "
        "Missing values are NaN in all. By default, apm's estimators get a DataFrame or an array, "
        "and others get `codes`",
    )
    features: FeaturesConfig = Field(
        default=FeaturesConfig(),
        description="Turns off extracted features, as in `{integers: false}`. They follow the "
        "table's own columns, in every `input` format",
    )
    files: list[str] = Field(
        default=[],
        description="Other files that it reads, as paths, directories or globs, so that an edit "
        "to one reruns it. An item that matches no file is an error",
    )
    requires: str | None = Field(
        default=None,
        description="A package without which the method is skipped, unless it has stored runs",
    )

    def resolve_task(self, task: Task) -> Self:
        """Return the entry whose `estimator` is the one for `task`."""
        if task == "regression" and self.regressor is not None:
            return self.model_copy(update={"estimator": self.regressor, "regressor": None})
        return self

    @model_validator(mode="after")
    def _check_grid_or_search(self) -> Self:
        if self.grid and self.search:
            raise ValueError("give `grid` or `search`, not both.")
        return self


class BettingFunctionConfig(ConfigModel):
    function: ObjectReference


class CombinerConfig(ConfigModel):
    members: NonEmptyList[Name] = Field(
        description="The methods to [combine](tuning.md#ensembles). One with a `search` "
        "contributes all its trials, and one with a `grid` all its points"
    )
    combiner: Literal["log-market", "market", "greedy", "mean", "vote"] = Field(
        default="log-market", description="`log-market`, `market`, `greedy`, `mean` or `vote`"
    )
    betting: NameOr[BettingFunctionConfig] = Field(
        default="constant", description=f"For `market`. {_BETTING_DESCRIPTION}"
    )
    eta: Rate | None = Field(
        default=None,
        description="For `market`: the learning rate. By default it is inversely proportional to "
        "the number of rows",
    )
    epsilon: Rate = Field(default=0.01, description="For `market`: the width of aggressive betting")
    epochs: NonNegativeInt = Field(
        default=10, description="For `market`: the passes over the validation predictions"
    )
    weights: Literal["majority", "log-odds", "local-accuracy"] = Field(
        default="majority",
        description="For `vote`: `majority`, `log-odds` or `local-accuracy`, as in "
        "[`WeightedVoteClassifier`](voting.md)",
    )

    @property
    def options(self) -> dict[str, Any]:
        """The values of the keys that apply to `combiner`."""
        return {key: getattr(self, key) for key in _COMBINER_KEYS.get(self.combiner, ())}

    @model_validator(mode="after")
    def _check_combiner_keys(self) -> Self:
        unused_keys = self.model_fields_set - {"members", "combiner", *self.options}
        if unused_keys:
            raise ValueError(f"the combiner `{self.combiner}` has no `{min(unused_keys)}`.")
        return self


class EnsembleConfig(ConfigModel):
    """A method that combines the stored predictions of others, under `methods: {NAME: ...}`."""

    ensemble: CombinerConfig
    label: Text | None = Field(default=None, description=_LABEL_DESCRIPTION)


def _get_method_tag(entry: object) -> str:
    has_ensemble_key = isinstance(entry, Mapping) and "ensemble" in entry
    return "[ensemble]" if has_ensemble_key or isinstance(entry, EnsembleConfig) else "[estimator]"


type MethodConfig = Annotated[
    Annotated[EstimatorConfig, Tag("[estimator]")] | Annotated[EnsembleConfig, Tag("[ensemble]")],
    Discriminator(_get_method_tag),
]


class MarketConfig(ConfigModel):
    """An additional market on the paper's forest, under `markets: {NAME: ...}`."""

    betting: NameOr[BettingFunctionConfig] = Field(description=_BETTING_DESCRIPTION)
    eta: Rate | None = Field(default=None, description="Overrides the top-level `eta`")
    epsilon: Rate | None = Field(default=None, description="Overrides the top-level `epsilon`")
    epochs: NonNegativeInt | None = Field(
        default=None, description="Overrides the top-level `epochs`"
    )
