"""Samplers draw a run's training and test rows: from a table, a generator, or Gaussian classes.

A sampler is a small value that determines all of its splits.
"""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from apm.config.references import build_value, get_dotted_name, resolve_reference
from apm.datasets.sources import GaussianSource, GeneratorSource
from apm.datasets.synthetic import compute_mean_distance, draw_direction, draw_rows
from apm.datasets.table import Table
from apm.errors import UserError
from apm.evaluation.scoring_inputs import ScoringInput, make_scoring_input
from apm.evaluation.splitters import (
    INDEPENDENT_SPLIT_NAME,
    RowStructure,
    SplitContext,
    SplitDependence,
    Splitter,
    get_split_dependence,
)
from apm.utils.seeding import derive_seed
from apm.utils.tasks import Task

_MAX_BLOCK_COUNT = 200


class TrainingSize(NamedTuple):
    """A reduction of each split's training rows: to `max_row_count`, and then to `fraction`."""

    max_row_count: int | None = None
    fraction: float = 1.0

    def count_rows(self, available_count: int) -> int:
        return math.ceil(self.fraction * min(available_count, self.max_row_count or math.inf))

    def select_rows(self, y: np.ndarray, row_indices: np.ndarray, task: Task) -> np.ndarray:
        """Return a stratified sample of the shuffled `row_indices`. It includes any smaller one."""
        row_count = self.count_rows(len(row_indices))
        if row_count == len(row_indices):
            return row_indices
        strata = task.compute_strata(y[row_indices])
        quantiles = np.empty(len(row_indices))  # A stratum's first row has 0, and so is selected.
        for stratum in range(strata.max() + 1):
            is_member = strata == stratum
            quantiles[is_member] = np.linspace(0, 1, is_member.sum(), endpoint=False)
        return row_indices[np.sort(np.argsort(quantiles, kind="stable")[:row_count])]


_ALL_ROWS = TrainingSize()


class TrainTestSplit(NamedTuple):
    X: pd.DataFrame | np.ndarray  # all rows
    y: np.ndarray  # (rows,): indices into `classes`, or the numeric targets
    classes: list[str]  # empty for regression
    train_indices: np.ndarray
    test_indices: np.ndarray
    seed: int  # from which the split was drawn
    model_seed: int
    true_probabilities: np.ndarray | None = None  # (test rows, classes)
    groups: np.ndarray | None = None  # (rows,)
    blocks: np.ndarray | None = None  # (test rows,): only for a fixed test set
    duplicates: str = "auto"  # for the estimators' parameter of that name
    weights: np.ndarray | None = None  # (rows,)
    structure: RowStructure = RowStructure()  # what inner folds must respect

    @property
    def task(self) -> Task:
        return Task.CLASSIFICATION if self.classes else Task.REGRESSION

    def get_weights(self, row_indices: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[row_indices]

    def make_scoring_input(self, predictions: np.ndarray) -> ScoringInput:
        """`predictions` are those of the test rows."""
        return make_scoring_input(
            self.task,
            self.y[self.test_indices],
            predictions,
            self.classes,
            self.true_probabilities,
            self.blocks,
            self.get_weights(self.test_indices),
        )


class Sampler(Protocol):
    @property
    def split_name(self) -> str:
        """The value of the scores' column `split`."""

    def draw_split(self, repetition: int, table: Table | None) -> TrainTestSplit: ...

    def to_key(self) -> dict[str, object]:
        """Return, as JSON, all the settings that determine its splits."""


@dataclass(frozen=True)
class TableSampler:
    dataset_name: str
    seed: int
    splitter: Splitter
    table_digest: str  # The table itself is sent to workers separately.
    duplicates: str = "auto"
    training_size: TrainingSize = _ALL_ROWS

    @property
    def split_name(self) -> str:
        return self.splitter.name

    def draw_split(self, repetition: int, table: Table | None) -> TrainTestSplit:
        assert table is not None
        seed = derive_seed(self.seed, self.dataset_name, repetition)
        rng = np.random.default_rng(seed)
        y = table.y
        dataset_seed = derive_seed(self.seed, self.dataset_name)
        context = SplitContext(repetition, rng.permutation(len(y)), rng, dataset_seed)
        train_indices, test_indices = self.splitter.split(table, context)
        blocks = None
        if get_split_dependence(self.split_name) is SplitDependence.FIXED_TEST_SET:
            unit_ids = self.splitter.get_structure(table).unit_ids
            blocks = assign_blocks(test_indices if unit_ids is None else unit_ids[test_indices])
        return TrainTestSplit(
            table.features,
            y,
            table.class_names,
            self.training_size.select_rows(y, train_indices, table.task),
            test_indices,
            seed,
            draw_model_seed(rng),
            groups=table.groups,
            blocks=blocks,
            duplicates=self.duplicates,
            weights=table.weights,
            structure=self.splitter.get_structure(table),
        )

    def to_key(self) -> dict[str, object]:
        return {
            "name": self.dataset_name,
            "seed": self.seed,
            "table": self.table_digest,
            "split": self.splitter.to_key(),
            "duplicates": self.duplicates,
            "training_size": self.training_size,
        }


@dataclass(frozen=True)
class GeneratorSampler:
    source: GeneratorSource
    seed: int
    training_size: TrainingSize = _ALL_ROWS
    split_name = INDEPENDENT_SPLIT_NAME

    def draw_split(self, repetition: int, table: Table | None = None) -> TrainTestSplit:
        source = self.source
        seed = derive_seed(self.seed, source.name, repetition)
        rng = np.random.default_rng(seed)
        row_count = source.train_rows + source.test_rows
        params = {key: build_value(value) for key, value in source.params.items()}
        X, y, *optional_results = resolve_reference(source.generator)(row_count, rng, **params)
        if not isinstance(X, pd.DataFrame):
            X = np.asarray(X, float)
        y = np.asarray(y)
        probabilities = np.asarray(optional_results[0], float) if optional_results else None
        task = Task(source.task)
        self._check_shapes(X, y)
        if task is Task.CLASSIFICATION:
            classes = list(map(str, range(self._count_classes(y, probabilities))))
            y = y.astype(np.int64)
        else:
            self._check_numeric_targets(y, probabilities)
            classes = []
            y = y.astype(np.float64)
        # Shuffled, since a generator may return the rows sorted by class.
        train_indices, test_indices = np.split(rng.permutation(row_count), [source.train_rows])
        return TrainTestSplit(
            X,
            y,
            classes,
            self.training_size.select_rows(y, train_indices, task),
            test_indices,
            seed,
            draw_model_seed(rng),
            None if probabilities is None else probabilities[test_indices],
        )

    def to_key(self) -> dict[str, object]:
        return {
            "name": self.source.name,
            "seed": self.seed,
            "generator": repr(self.source.generator),
            "params": repr(self.source.params),
            "rows": [self.source.train_rows, self.source.test_rows],
            "training_size": self.training_size,
            **({"task": self.source.task} if self.source.task == Task.REGRESSION else {}),
        }

    @property
    def _generator_name(self) -> str:
        return get_dotted_name(self.source.generator)

    def _check_shapes(self, X: pd.DataFrame | np.ndarray, y: np.ndarray) -> None:
        row_count = self.source.train_rows + self.source.test_rows
        if not (X.ndim == 2 and y.shape == (len(X),) == (row_count,)):
            raise UserError(
                f"{self._generator_name} must return {row_count} rows, and a target for each; got "
                f"X of shape {X.shape} and y of shape {y.shape}."
            )

    def _check_numeric_targets(self, y: np.ndarray, probabilities: np.ndarray | None) -> None:
        if not (y.dtype.kind in "biuf" and np.isfinite(y).all() and probabilities is None):
            raise UserError(
                f"With `task: regression`, {self._generator_name} must return only X and a y of "
                "finite numbers."
            )

    def _count_classes(self, y: np.ndarray, probabilities: np.ndarray | None) -> int:
        """Also validate the classes and their probabilities."""
        name = self._generator_name
        if y.dtype.kind not in "biu":
            raise UserError(
                f"{name} must return an integer class for each row; got {y.dtype} y. For a numeric "
                "target, set `task: regression`."
            )
        class_count = int(y.max()) + 1 if probabilities is None else probabilities.shape[-1]
        if probabilities is not None:
            has_valid_shape = probabilities.shape == (len(y), class_count)
            if not (has_valid_shape and np.allclose(probabilities.sum(axis=1), 1)):
                raise UserError(
                    f"{name} must return a row of probabilities, with sum 1, for each row; got "
                    f"shape {probabilities.shape}."
                )
        if not 0 <= y.min() <= y.max() < class_count:
            raise UserError(
                f"{name} must number its classes 0, 1, ...; got classes from {y.min()} to "
                f"{y.max()}."
            )
        return class_count


@dataclass(frozen=True)
class GaussianSampler:
    """The problems of the paper's Figure 4 at one Bayes error."""

    source: GaussianSource
    seed: int
    bayes_error: float
    split_name = INDEPENDENT_SPLIT_NAME

    def draw_split(self, repetition: int, table: Table | None = None) -> TrainTestSplit:
        source = self.source
        seed = derive_seed(self.seed, source.name, self.bayes_error, repetition)
        rng = np.random.default_rng(seed)
        direction = draw_direction(source.direction, source.dimensions, rng)
        mean = compute_mean_distance(self.bayes_error) * direction
        X_train, y_train, _ = draw_rows(mean, source.train_rows, rng)
        X_test, y_test, positive_probabilities = draw_rows(mean, source.test_rows, rng)
        y = np.concatenate([y_train, y_test])
        train_indices, test_indices = np.split(np.arange(len(y)), [source.train_rows])
        return TrainTestSplit(
            np.vstack([X_train, X_test]),
            y,
            ["0", "1"],
            train_indices,
            test_indices,
            seed,
            draw_model_seed(rng),
            np.column_stack([1 - positive_probabilities, positive_probabilities]),
        )

    def to_key(self) -> dict[str, object]:
        return {
            "name": self.source.name,
            "seed": self.seed,
            "bayes_error": self.bayes_error,
            "dimensions": self.source.dimensions,
            "direction": self.source.direction,
            "rows": [self.source.train_rows, self.source.test_rows],
        }


def draw_seeded_split(sampler: Sampler, repetition: int, table: Table | None) -> TrainTestSplit:
    """Return the split, and leave the global generators seeded for its method. For workers only."""
    seed_global_generators(repetition)
    split = sampler.draw_split(repetition, table)
    seed_global_generators(split.model_seed)
    return split


def seed_global_generators(seed: int) -> None:
    """Code that draws from these would otherwise depend on what its process ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def draw_model_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def assign_blocks(unit_ids: np.ndarray) -> np.ndarray:
    """Return a block index for each row of a fixed test set. Rows of one unit share a block."""
    unit_indices = np.unique(unit_ids, return_inverse=True)[1]
    unit_blocks = np.random.default_rng(0).permutation(unit_indices.max() + 1) % _MAX_BLOCK_COUNT
    return unit_blocks[unit_indices]
