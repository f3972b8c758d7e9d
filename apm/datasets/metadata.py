"""What reports say about a data set."""

from dataclasses import dataclass, field
from enum import StrEnum

from apm.datasets.sources import FileSource
from apm.utils.tasks import Task


class ColumnRole(StrEnum):
    FEATURE = "feature"
    TARGET = "target"
    GROUP = "group"
    TIME = "time"
    FOLD = "fold"
    WEIGHT = "weight"
    IGNORED = "ignored"  # by the user
    UNUSED = "not learnt from"  # by the reader: an identifier or an empty column


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: str  # as reports show it
    role: ColumnRole


@dataclass(frozen=True)
class ExcludedRows:
    reason: str
    row_count: int


class LeakType(StrEnum):
    TARGET_LEAK = "answer"  # a column that alone predicts the target
    REPEATED_ID = "id"
    DUPLICATE_ROWS = "copies"


@dataclass(frozen=True)
class Leak:
    type: LeakType
    column: str | None = None
    row_count: int = 0  # of `DUPLICATE_ROWS`


@dataclass(frozen=True, kw_only=True)
class DatasetMetadata:
    name: str
    row_count: int
    feature_count: int
    class_count: int  # 0 for regression
    task: Task = Task.CLASSIFICATION
    credit: str | None = None
    doi: str | None = None
    licence: str | None = None
    note: str | None = None
    file_hashes: dict[str, str] = field(default_factory=dict)  # SHA-256, by path or description
    columns: list[ColumnInfo] = field(default_factory=list)
    excluded_rows: list[ExcludedRows] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    split_description: str | None = None  # set when a study is planned

    # Only for a user's file.
    file_source: FileSource | None = None
    target_column: str | None = None  # as the file spells it
    reader_notes: list[str] = field(default_factory=list)
