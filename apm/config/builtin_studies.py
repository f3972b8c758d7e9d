"""The settings of the built-in studies. Their defaults are in config/config.yaml."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from apm.config.model import (
    AtLeastTwo,
    ConfigModel,
    Fraction,
    Name,
    NonEmptyList,
    Rate,
    Text,
    UniqueList,
)

_LARGE_REPETITIONS = "The number of splits of a data set with 10,000 rows or more"
_SYNTHETIC_REPETITIONS = "The number of synthetic problems at each Bayes error"


class SyntheticConfig(ConfigModel):
    levels: PositiveInt = Field(description="The number of Bayes errors, evenly spaced up to 0.5")
    repetitions: AtLeastTwo = Field(description=_SYNTHETIC_REPETITIONS)
    trees: PositiveInt = Field(description="The number of trees")
    dimensions: PositiveInt = Field(description="The number of features")
    train_rows: AtLeastTwo = Field(description="The number of training rows")
    test_rows: PositiveInt = Field(description="The number of test rows")
    direction: Literal["angles", "sphere"] = Field(
        description="How the second class's mean is drawn: `angles` or `sphere`"
    )


class RealConfig(ConfigModel):
    repetitions: AtLeastTwo = Field(description="The number of splits")
    trees: PositiveInt = Field(description="The number of trees")
    test_fraction: Fraction = Field(description="The fraction of rows in each test set")
    run: NonEmptyList[Name] = Field(description="The paper's data sets. You may add your own")


class PaperConfig(ConfigModel):
    """The top-level keys that define the paper's experiments."""

    forest: Literal["apm", "scikit-learn"] = Field(
        description="Whose trees the paper's markets use: `apm` or `scikit-learn`"
    )
    min_samples_split: AtLeastTwo = Field(
        description="The minimum number of distinct rows in a node that is split"
    )
    categories: Literal["ordinal", "one-hot"] = Field(
        description="How categories are encoded: `ordinal` or `one-hot`"
    )
    eta: Rate = Field(description="The learning rate")
    epsilon: Rate = Field(description="The width of aggressive betting")
    epochs: NonNegativeInt = Field(description="The number of passes over the training rows")
    linear_rate: Rate = Field(description="The fraction of `eta` at which LB trains")
    synthetic: SyntheticConfig
    real: RealConfig


class OfflineConfig(ConfigModel):
    run: NonEmptyList[Name] = Field(description="The data sets that replace `real.run`")


class TutorialConfig(ConfigModel):
    dataset: str | None = Field(
        description="The data set of the [voting experiment](reproduction.md#voting-on-few-rows), "
        "or `null` to skip it"
    )
    seeds: int = Field(ge=5, description="The number of its repetitions")


class CompareConfig(ConfigModel):
    repetitions: AtLeastTwo = Field(description="The number of splits")
    slow_repetitions: AtLeastTwo = Field(description="The number of splits for `slow_methods`")
    large_repetitions: AtLeastTwo = Field(description=f"{_LARGE_REPETITIONS}, for `slow_methods`")
    synthetic_repetitions: AtLeastTwo = Field(description=_SYNTHETIC_REPETITIONS)
    methods: NonEmptyList[Name] = Field(
        description="The methods to compare on `real.run`. They must include `forest`"
    )
    slow_methods: UniqueList[Name] = Field(description="The methods that run fewer splits")
    synthetic_methods: UniqueList[Name] = Field(
        description="The methods to compare on synthetic problems"
    )


class EvaluateConfig(ConfigModel):
    dataset: str | None = Field(description="The data set. [`apm evaluate`](own-data.md) sets it")
    repetitions: AtLeastTwo = Field(description="The number of splits")
    test_fraction: Fraction = Field(description="The fraction of rows in each test set")
    methods: NonEmptyList[Name] = Field(description="The methods. They must include `forest`")
    time_limit: PositiveFloat | None = Field(description="Seconds for one run, or `null`")
    positive_class: Text | None = Field(
        default=None,
        description="Of two classes, the one whose precision and recall are shown. By default, the "
        "rarer",
    )


class VariantConfig(ConfigModel):
    description: str = Field(description="The variant's text in the report")
    # Validated by applying them to the whole config.
    settings: dict[str, object] = Field(
        description="The paper's settings, or `datasets`, that the "
        "[variant](workflow.md#add-a-variant) overrides"
    )


class AblationConfig(ConfigModel):
    repetitions: AtLeastTwo = Field(description="The number of splits")
    large_repetitions: AtLeastTwo = Field(description=_LARGE_REPETITIONS)
    synthetic_repetitions: AtLeastTwo = Field(description=_SYNTHETIC_REPETITIONS)
    run: NonEmptyList[Name] = Field(description="The variants to run")
    variants: dict[Name, VariantConfig]
