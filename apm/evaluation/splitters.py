"""The ways to divide a table's rows into a training set and a test set.

A repetition is one split. It does not depend on the number of repetitions, so more can be added to
a finished study.

To add a kind of split, subclass `Splitter`, and register a function that creates it with
`_register_kind`. If the default significance test does not suit it, add it to `_DEPENDENCES`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from apm.config.studies import SplitsConfig
from apm.errors import UserError
from apm.utils.messages import make_unknown_name_error
from apm.utils.seeding import derive_seed

if TYPE_CHECKING:
    from apm.datasets.table import Table

Strategy = Literal["random", "stratified", "grouped"]

DEFAULT_REPEAT_COUNT = 10
INDEPENDENT_SPLIT_NAME = "independent"  # of generated data, whose runs share no row
_DEFAULT_FOLD_COUNT = 10
_DEFAULT_TEST_FRACTION = 0.2
# Time windows cover all but the earliest rows, so that a result does not rest on one period.
_NEVER_TESTED_FRACTION = 0.1


class SplitDependence(Enum):
    """How a data set's runs depend on each other, which determines the significance test."""

    INDEPENDENT = auto()
    RESAMPLED_ROWS = auto()
    GROUPED_HOLD_OUT = auto()
    GROUPED_FOLDS = auto()
    TIME_WINDOWS = auto()
    FIXED_TEST_SET = auto()


_DEPENDENCES = {
    INDEPENDENT_SPLIT_NAME: SplitDependence.INDEPENDENT,
    "grouped": SplitDependence.GROUPED_HOLD_OUT,
    "grouped k-fold": SplitDependence.GROUPED_FOLDS,
    "time": SplitDependence.TIME_WINDOWS,
    "fixed": SplitDependence.FIXED_TEST_SET,
}


def get_split_dependence(split_name: str) -> SplitDependence:
    """`split_name` is a `Splitter.name`, as in the scores' column `split`."""
    return _DEPENDENCES.get(split_name, SplitDependence.RESAMPLED_ROWS)


class RowStructure(NamedTuple):
    """Why a table's rows are not independent. Each array has a value for each row."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None  # They take precedence over `groups`.
    duplicate_ids: np.ndarray | None = None

    @property
    def unit_ids(self) -> np.ndarray | None:
        """Equal for rows that a random fold must keep together. None if there are none."""
        return self.duplicate_ids if self.groups is None else self.groups


class SplitContext(NamedTuple):
    repetition: int
    row_order: np.ndarray  # this repetition's permutation of the rows
    rng: np.random.Generator  # this repetition's
    dataset_seed: int  # for what several repetitions share


@dataclass(frozen=True)
class Splitter(ABC):
    tag: ClassVar[str]  # identifies the class in run keys, together with its fields' values

    @property
    @abstractmethod
    def name(self) -> str:
        """The value of the scores' column `split`."""

    @abstractmethod
    def get_test_fraction(self) -> float: ...

    @abstractmethod
    def get_train_test_masks(
        self, table: Table, context: SplitContext
    ) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def describe(self) -> str: ...

    def count_splits(self, requested_repeats: int | None) -> tuple[int, int]:
        """Return the number of repeats, and the number of splits in each."""
        return requested_repeats or DEFAULT_REPEAT_COUNT, 1

    def get_structure(self, table: Table) -> RowStructure:
        """Return what this kind of split respects, and so the inner folds of its training rows."""
        groups = table.groups if self.name.startswith("grouped") else None
        return RowStructure(groups, None, table.duplicate_group_ids)

    def to_key(self) -> list[object]:
        return [self.tag, *astuple(self)]

    def split(self, table: Table, context: SplitContext) -> tuple[np.ndarray, np.ndarray]:
        """Return the training rows, shuffled since files are often sorted, and the test rows."""
        is_train, is_test = self.get_train_test_masks(table, context)
        if not is_train.any():
            raise UserError(f"The {self.name} split leaves no rows to train on.")
        duplicate_ids = table.duplicate_group_ids
        if duplicate_ids is not None:  # Groups, times and predefined splits can separate them.
            is_test = is_test & ~np.isin(duplicate_ids, duplicate_ids[is_train])
            if not is_test.any():
                raise UserError(
                    f"Each test row of the {self.name} split is a duplicate of a training row. If "
                    "they are independent cases, add --copies ordinary (in a config, `copies`)."
                )
        return context.row_order[is_train[context.row_order]], np.flatnonzero(is_test)


@dataclass(frozen=True)
class HoldOut(Splitter):
    tag = "hold-out"

    strategy: Strategy
    test_fraction: float

    @property
    def name(self) -> str:
        return self.strategy

    def get_test_fraction(self) -> float:
        return self.test_fraction

    def get_train_test_masks(
        self, table: Table, context: SplitContext
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.strategy == "grouped":
            groups = _require_groups(table)
            shuffled_groups = context.rng.permutation(np.unique(groups))
            test_size = _compute_test_size(len(shuffled_groups), self.test_fraction)
            is_test = np.isin(groups, shuffled_groups[:test_size])
            return ~is_test, is_test

        order = context.row_order
        is_test = np.zeros(len(order), bool)
        duplicate_ids = table.duplicate_group_ids
        if duplicate_ids is not None:  # The first row of each group decides for its duplicates.
            order = order[duplicate_ids[order] == order]
        test_size = _compute_test_size(len(order), self.test_fraction)
        if self.strategy == "stratified":  # Systematic sampling of the rows, by stratum.
            positions = (np.arange(test_size) + context.rng.random()) * len(order) / test_size
            is_test[_sort_by_stratum(table, order)[positions.astype(int)]] = True
        else:
            is_test[order[:test_size]] = True
        if duplicate_ids is not None:
            is_test = is_test[duplicate_ids]
        return ~is_test, is_test

    def describe(self) -> str:
        units = "groups" if self.strategy == "grouped" else "rows"
        return f"{self.name} hold-out splits that test on {self.test_fraction:.0%} of the {units}"


@dataclass(frozen=True)
class KFold(Splitter):
    tag = "k-fold"

    strategy: Strategy
    fold_count: int

    @property
    def name(self) -> str:
        return "grouped k-fold" if self.strategy == "grouped" else "k-fold"

    def get_test_fraction(self) -> float:
        return 1 / self.fold_count

    def count_splits(self, requested_repeats: int | None) -> tuple[int, int]:
        return requested_repeats or 1, self.fold_count

    def get_train_test_masks(
        self, table: Table, context: SplitContext
    ) -> tuple[np.ndarray, np.ndarray]:
        repeat, fold = divmod(context.repetition, self.fold_count)
        if self.strategy == "grouped":
            unit_ids = _require_groups(table)
        elif table.duplicate_group_ids is not None:
            unit_ids = table.duplicate_group_ids
        else:
            unit_ids = np.arange(len(context.row_order))
        rng = np.random.default_rng(derive_seed(context.dataset_seed, repeat))
        order = rng.permutation(np.unique(unit_ids))
        if len(order) < self.fold_count:
            units = "groups" if self.strategy == "grouped" else "rows"
            raise UserError(
                f"{self.fold_count} folds need as many {units}, and there are {len(order)}."
            )
        if self.strategy == "stratified":
            order = _sort_by_stratum(table, order)
        is_test = np.isin(unit_ids, order[fold :: self.fold_count])
        return ~is_test, is_test

    def describe(self) -> str:
        return f"{self.strategy} {self.fold_count}-fold cross-validation"


@dataclass(frozen=True)
class TimeOrdered(Splitter):
    """Tests on a window of rows, after training on all earlier ones. Equal times stay together."""

    tag = "time"

    test_fraction: float

    @property
    def name(self) -> str:
        return "time"

    def get_test_fraction(self) -> float:
        return self.test_fraction

    def get_train_test_masks(
        self, table: Table, context: SplitContext
    ) -> tuple[np.ndarray, np.ndarray]:
        times = table.times
        if times is None:
            raise UserError("A time-ordered split needs the data set's `time` column.")
        sorted_times = np.sort(times)
        # With one distinct window, the significance test would see only the methods' randomness.
        if self._find_window(sorted_times, 0)[0] == self._find_window(sorted_times, 1)[0]:
            raise UserError(
                "Every time split would train on the same rows: the times take too few values, or "
                "the test fraction is too large. For one split, give the later rows as a test file."
            )
        start, end = self._find_window(sorted_times, context.repetition)
        return times < start, (start <= times) & (times <= end)

    def get_structure(self, table: Table) -> RowStructure:
        return RowStructure(None, table.times, table.duplicate_group_ids)

    def describe(self) -> str:
        return (
            f"time-ordered splits that test on {self.test_fraction:.0%} of the rows, in windows "
            "from the end back to the first tenth, and train on all earlier rows"
        )

    def _find_window(self, sorted_times: np.ndarray, repetition: int) -> tuple[float, float]:
        """Return the first and last time of a repetition's test window."""
        # Distances from the latest window follow van der Corput: 0, 1, 1/2, 1/4, 3/4, 1/8, ...
        bits = f"{repetition - 1:b}"
        distance = repetition if repetition < 2 else int(bits[::-1], 2) / 2 ** len(bits)
        row_count = len(sorted_times)
        size = _compute_test_size(row_count, self.test_fraction)
        latest_start = row_count - size
        start_range = max(latest_start - row_count * _NEVER_TESTED_FRACTION, 0)
        start = round(latest_start - distance * start_range)
        # The rows of the earliest time always train.
        earliest_start = int(np.searchsorted(sorted_times, sorted_times[0], side="right"))
        start = max(start, min(earliest_start, row_count - 1))
        return sorted_times[start], sorted_times[min(start + size, row_count) - 1]


@dataclass(frozen=True)
class PredefinedSplit(Splitter):
    """The data set's own folds, or its one test set, on which only the methods' seeds vary."""

    tag = "supplied"

    fold_count: int
    repeat_count: int
    test_fraction: float

    @property
    def name(self) -> str:
        return "fixed" if self.fold_count * self.repeat_count == 1 else "supplied"

    def get_test_fraction(self) -> float:
        return self.test_fraction

    def count_splits(self, requested_repeats: int | None) -> tuple[int, int]:
        if self.name == "fixed":
            return requested_repeats or 1, 1
        return min(requested_repeats or self.repeat_count, self.repeat_count), self.fold_count

    def get_train_test_masks(
        self, table: Table, context: SplitContext
    ) -> tuple[np.ndarray, np.ndarray]:
        if table.folds is None:
            is_test = np.asarray(table.is_test)
        else:
            repeat, fold = divmod(context.repetition, self.fold_count)
            is_test = table.folds[:, repeat % self.repeat_count] == fold
        return ~is_test, is_test

    def get_structure(self, table: Table) -> RowStructure:
        """How the splits were made is unknown, so all that the data set declares applies."""
        return RowStructure(table.groups, table.times, table.duplicate_group_ids)

    def describe(self) -> str:
        return "the data set's own " + ("test set" if self.name == "fixed" else "splits")


def find_predefined_split(table: Table) -> PredefinedSplit | None:
    if table.folds is not None:
        fold_count = int(table.folds.max()) + 1
        tested_fraction = float((table.folds >= 0).mean())
        return PredefinedSplit(fold_count, table.folds.shape[1], tested_fraction / fold_count)
    if table.is_test is not None:
        return PredefinedSplit(1, 1, float(table.is_test.mean()))
    return None


@dataclass(frozen=True)
class SplitRequest:
    """A study's `splits`, and the properties of one data set that decide how it is split."""

    config: SplitsConfig
    has_groups: bool = False
    has_times: bool = False
    predefined_split: PredefinedSplit | None = None
    dataset_split: str | None = None  # the data set's key `split`

    @property
    def strategy(self) -> Strategy:
        """Groups stay together, unless the data set's `split` says otherwise."""
        if self.config.kind is None and self.dataset_split == "random":
            return "random"
        if self.config.kind is None and self.dataset_split == "stratified":
            return "stratified"
        if self.has_groups:
            return "grouped"
        return "random" if self.config.stratified is False else "stratified"

    @property
    def test_fraction(self) -> float:
        return self.config.test_fraction or _DEFAULT_TEST_FRACTION


type _Factory = Callable[[SplitRequest], Splitter]


class _SplitKind(NamedTuple):
    create: _Factory
    accepted_keys: frozenset[str]


_COMMON_KEYS = ("kind", "repeats", "large_repeats", "large_rows")
_SPLIT_KINDS: dict[str, _SplitKind] = {}


def _register_kind(kind: str, *keys: str) -> Callable[[_Factory], _Factory]:
    """Register a value of `splits.kind`, and the keys that it accepts besides `_COMMON_KEYS`."""

    def register(create: _Factory) -> _Factory:
        _SPLIT_KINDS[kind] = _SplitKind(create, frozenset({*_COMMON_KEYS, *keys}))
        return create

    return register


@_register_kind("hold-out", "test_fraction", "stratified")
def _create_hold_out(request: SplitRequest) -> Splitter:
    return HoldOut(request.strategy, request.test_fraction)


@_register_kind("k-fold", "folds", "stratified")
def _create_k_fold(request: SplitRequest) -> Splitter:
    return KFold(request.strategy, request.config.folds or _DEFAULT_FOLD_COUNT)


@_register_kind("grouped", "folds", "test_fraction")
def _create_grouped(request: SplitRequest) -> Splitter:
    if not request.has_groups:
        raise UserError("A grouped split needs the data set's `group` column.")
    return _create_resampling(request)


@_register_kind("time", "test_fraction")
def _create_time_ordered(request: SplitRequest) -> Splitter:
    if not request.has_times:
        raise UserError("A time split needs the data set's `time` column.")
    return TimeOrdered(request.test_fraction)


@_register_kind("supplied")
def _create_predefined(request: SplitRequest) -> Splitter:
    if request.predefined_split is None:
        raise UserError("A supplied split needs the data set's `test_file` or `fold` column.")
    return request.predefined_split


def _create_resampling(request: SplitRequest) -> Splitter:
    return _create_hold_out(request) if request.config.test_fraction else _create_k_fold(request)


def choose_splitter(request: SplitRequest) -> Splitter:
    """Return the splitter of the study's `kind` or, without one, of the data set's own kind."""
    if request.config.kind is not None:
        return _SPLIT_KINDS[request.config.kind].create(request)
    if request.predefined_split is not None:
        return request.predefined_split
    if request.has_times and request.dataset_split in (None, "time"):
        return _create_time_ordered(request)
    return _create_resampling(request)


def check_splits_config(config: SplitsConfig, location: str) -> None:
    """Raise a `UserError` for an unknown `kind`, or for a key that the kind does not use."""
    if config.kind is None:
        return
    if config.kind not in _SPLIT_KINDS:
        raise make_unknown_name_error(config.kind, f"{location}.kind", _SPLIT_KINDS)
    unused_keys = sorted(config.model_fields_set - _SPLIT_KINDS[config.kind].accepted_keys)
    if unused_keys:
        raise UserError(f"config: {location}: a {config.kind} split has no `{unused_keys[0]}`.")


def _compute_test_size(unit_count: int, test_fraction: float) -> int:
    return max(1, round(unit_count * test_fraction))


def _sort_by_stratum(table: Table, row_indices: np.ndarray) -> np.ndarray:
    strata = table.task.compute_strata(table.y[row_indices])
    return row_indices[np.argsort(strata, kind="stable")]


def _require_groups(table: Table) -> np.ndarray:
    if table.groups is None:
        raise UserError("A grouped split needs the data set's `group` column.")
    return table.groups
