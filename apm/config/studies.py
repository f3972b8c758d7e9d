"""A user's study: a section of the config's `studies`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from apm.config.model import (
    AtLeastTwo,
    ConfigModel,
    Fraction,
    Name,
    NameOr,
    NonEmptyList,
    TaskName,
    UniqueList,
)
from apm.config.references import ObjectReference
from apm.utils.losses import MIN_PROBABILITY


class SplitsConfig(ConfigModel):
    """`apm.evaluation.splitters` defines the kinds, and the keys that each accepts."""

    kind: str | None = Field(
        default=None,
        description="How rows are [split](studies.md#splits). By default, each data set's own kind",
    )
    folds: AtLeastTwo | None = Field(
        default=None, description="The number of cross-validation folds: 10 by default"
    )
    repeats: PositiveInt | None = Field(
        default=None, description="The number of hold-out splits, or of repeats of all folds"
    )
    large_repeats: PositiveInt | None = Field(
        default=None, description="Replaces `repeats` on a data set with at least `large_rows` rows"
    )
    large_rows: PositiveInt = Field(
        default=10_000, description="The size from which `large_repeats` applies"
    )
    test_fraction: Fraction | None = Field(
        default=None, description="The fraction of rows in a hold-out test set: 0.2 by default"
    )
    stratified: bool | None = Field(
        default=None,
        description="Whether splits keep the proportions of the classes, or of a numeric target's "
        "quantile ranges: true by default",
    )

    @model_validator(mode="after")
    def _check_size_keys(self) -> Self:
        if self.folds and self.test_fraction:
            raise ValueError("give `folds` or `test_fraction`, not both.")
        return self


class ValidationConfig(ConfigModel):
    folds: AtLeastTwo = Field(
        default=5,
        description="The number of [inner folds](tuning.md#validation-predictions) for searches "
        "and ensembles",
    )
    metric: str | None = Field(
        default=None,
        description="The one of `metrics` by which a search selects a trial. By default, and on "
        "the other task, the first",
    )


class MetricConfig(ConfigModel):
    """A user's metric, as an item of a study's `metrics`."""

    function: ObjectReference = Field(description="The import path of the function")
    direction: Literal["lower", "higher"] = Field(description="Which values are better")
    name: Name | None = Field(default=None, description="By default, the function's name")
    task: TaskName | None = Field(
        default=None,
        description="`classification` or `regression`. Required in a study that has both",
    )


class StudyConfig(ConfigModel):
    """A study, under `studies: {NAME: ...}`."""

    # An item is validated once its glob or sheet has been expanded, which reads files.
    datasets: list[NameOr[dict[str, object]]] = Field(
        min_length=1, description="Names, files, globs [and more](studies.md#data)"
    )
    target: str | None = Field(
        default=None, description="The column to predict, for files that name no other"
    )
    task: TaskName | None = Field(
        default=None,
        description="`classification` or `regression`, for files that name no other. By default it "
        "is inferred from each target",
    )
    methods: NonEmptyList[Name] = Field(description="Names of [methods](studies.md#methods)")
    baselines: NonEmptyList[str] | None = Field(
        default=None, description="What the others are tested against. By default, the first method"
    )
    splits: SplitsConfig = SplitsConfig.model_construct()
    validation: ValidationConfig = ValidationConfig.model_construct()
    max_train_rows: AtLeastTwo | None = Field(
        default=None, description="Reduces each split's training rows to a stratified sample"
    )
    train_fractions: UniqueList[Fraction] = Field(
        default=[],
        description="Fractions of the training rows on which every method also runs, for "
        "[learning curves](studies.md#learning-curves)",
    )
    metrics: NonEmptyList[NameOr[MetricConfig]] | None = Field(
        default=None,
        description="[Metrics](studies.md#metrics). A task's first orders its summary. A task with "
        "none has `[log_loss, brier, error, roc_auc]` or `[rmse, mae, r2, crps, coverage]`",
    )
    log_loss_clip: Fraction = Field(
        default=MIN_PROBABILITY, description="The smallest probability that log loss counts"
    )
    time_limit: PositiveFloat | None = Field(
        default=3600,
        description="Seconds for one run, or `null` for no limit. Imports and compilation do not "
        "count",
    )
    predictions_mb: NonNegativeFloat = Field(
        default=2000,
        description="The maximum megabytes of "
        "[predictions](studies.md#scores-and-predictions-in-python) in the results directory",
    )
