"""From a study's `splits` and a data set to its samplers, and their number of repetitions."""

from typing import NamedTuple

from apm.datasets.sources import FileSource, GaussianSource, GeneratorSource
from apm.engine.dataset_cache import PreparedDataset
from apm.engine.study_spec import Experiment
from apm.evaluation.samplers import (
    GaussianSampler,
    GeneratorSampler,
    Sampler,
    TableSampler,
    TrainingSize,
)
from apm.evaluation.splitters import (
    DEFAULT_REPEAT_COUNT,
    SplitRequest,
    choose_splitter,
)
from apm.utils.messages import format_count


class SplitPlan(NamedTuple):
    samplers: list[Sampler]
    repetition_count: int  # of each sampler
    train_row_count: int
    test_row_count: int
    description: str


def plan_splits(experiment: Experiment, dataset: PreparedDataset, seed: int) -> SplitPlan:
    if isinstance(dataset.source, GeneratorSource | GaussianSource):
        return _plan_generated_splits(experiment, dataset.source, seed)
    return _plan_table_splits(experiment, dataset, seed)


def _get_training_size(experiment: Experiment) -> TrainingSize:
    return TrainingSize(experiment.max_train_rows, experiment.train_fraction)


def _plan_generated_splits(
    experiment: Experiment, source: GeneratorSource | GaussianSource, seed: int
) -> SplitPlan:
    samplers: list[Sampler]
    size = _get_training_size(experiment)
    train_row_count = size.count_rows(source.train_rows)
    if isinstance(source, GeneratorSource):
        samplers = [GeneratorSampler(source, seed, size)]
    else:
        samplers = [GaussianSampler(source, seed, error) for error in source.bayes_errors]
    repeat_count = experiment.splits.repeats or DEFAULT_REPEAT_COUNT
    description = (
        f"{format_count(repeat_count, 'fresh draw')} of {train_row_count:,} training and "
        f"{source.test_rows:,} test rows"
    )
    return SplitPlan(samplers, repeat_count, train_row_count, source.test_rows, description)


def _plan_table_splits(experiment: Experiment, dataset: PreparedDataset, seed: int) -> SplitPlan:
    summary = dataset.summary
    assert summary is not None
    assert dataset.metadata is not None
    file_source = dataset.source if isinstance(dataset.source, FileSource) else None
    config = experiment.splits
    if experiment.stratifies_only_files:
        config = config.model_copy(update={"stratified": file_source is not None})
    splitter = choose_splitter(
        SplitRequest(
            config,
            has_groups=summary.effective_group_count is not None,
            has_times=summary.has_times,
            predefined_split=summary.predefined_split,
            dataset_split=file_source.split if file_source else None,
        )
    )

    row_count = dataset.metadata.row_count
    test_row_count = round(row_count * splitter.get_test_fraction())
    train_row_count = row_count - test_row_count
    # A data set counts as large by all the rows that any of its splits can train on.
    trainable_count = train_row_count if splitter.name == "fixed" else row_count
    requested_repeats = config.repeats
    if config.large_repeats and trainable_count >= config.large_rows:
        requested_repeats = config.large_repeats
    repeat_count, fold_count = splitter.count_splits(requested_repeats)

    description = splitter.describe()
    if repeat_count > 1:
        description += f", repeated {repeat_count:,} times"
    size = _get_training_size(experiment)
    if size.count_rows(train_row_count) < train_row_count:
        train_row_count = size.count_rows(train_row_count)
        description += f", with the training rows sampled to {train_row_count:,}"
    description += f" ({format_count(repeat_count * fold_count, 'run')})"
    duplicates = file_source.duplicates if file_source else "auto"
    sampler = TableSampler(dataset.name, seed, splitter, summary.digest, duplicates, size)
    return SplitPlan(
        [sampler], repeat_count * fold_count, train_row_count, test_row_count, description
    )
