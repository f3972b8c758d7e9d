"""The data sources that the config's `datasets` can name.

To add one, subclass `TableSource` here, and list it in `SOURCE_TYPES`. The Snakefile imports this
module, so each `read` imports its own libraries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, Union

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
    model_validator,
)

from apm.config.model import ConfigModel, HttpUrl, NameOr, NonEmptyList, TaskName, Text, UniqueList
from apm.config.references import ObjectReference, PickledObject, iter_references
from apm.datasets.hosts import HostMonitor
from apm.errors import UserError
from apm.utils.paths import list_files

if TYPE_CHECKING:
    from apm.datasets.table import Table


def _check_not_empty(path: str) -> str:
    if not path:
        raise ValueError("should not be empty.")
    return path


# pydantic's own length check would reject a file name that is not valid UTF-8.
_FilePath = Annotated[str, AfterValidator(_check_not_empty)]
_Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_HeaderRow = Annotated[
    Annotated[PositiveInt, Tag("[number]")] | Annotated[Literal["none"], Tag("[text]")],
    Discriminator(lambda value: "[text]" if isinstance(value, str) else "[number]"),
]
DeclaredType = Literal["number", "date", "time", "duration", "category", "text"]


@dataclass(frozen=True)
class DownloadOptions:
    cache_directory: Path
    mirror: str | None = None  # a directory or URL that replaces the UCI repository
    hosts: HostMonitor = field(default_factory=HostMonitor)


class Expansion(NamedTuple):
    """The named data sets that an entry stands for."""

    sources: Sequence[DataSource]
    error_messages: Mapping[str, str] = {}  # by name, for those of `sources` that cannot be read
    notice: str | None = None  # about what it has skipped


class DataSource(ConfigModel):
    """A data set, under `datasets: {NAME: ...}` or in a study's list.

    A name consists of letters, digits, `_` and `-`. An entry with the name of a built-in data set
    changes it or, if it is of another type, replaces it.
    """

    # An entry that has any of these keys is of this type.
    identifying_keys: ClassVar[tuple[str, ...]] = ()

    name: str = Field(default="", description="Its name, if it is an item of a study's list")
    credit: Text | None = Field(default=None, description="Its authors, for the reports")
    doi: Text | None = Field(default=None, description="Its DOI, for the reports")
    licence: Text | None = Field(default=None, description="Its licence, for the reports")
    note: str | None = Field(default=None, description="A remark, for the reports")

    @property
    def fallback_name(self) -> str:
        """The name under which a failure of `expand` is reported."""
        return self.name

    def with_name(self, name: str) -> Self:
        return self.model_copy(update={"name": name})

    def expand(self, options: DownloadOptions) -> Expansion:
        """It may use the network."""
        return Expansion([self])

    def list_files(self) -> list[Path]:
        """Return the user's files that it reads."""
        return []

    def list_references(self) -> list[str | PickledObject]:
        """Return the user's code that it calls."""
        return []


class TableSource(DataSource):
    """A source with a fixed set of rows, which a splitter divides."""

    def read(self, options: DownloadOptions) -> Table:
        raise NotImplementedError


class FileSource(TableSource):
    """Your own file."""

    identifying_keys = ("file", "target")

    file: _FilePath = Field(
        description="A file in [any format](data.md#formats), or a directory of Parquet files"
    )
    target: Text | None = Field(
        default=None,
        description="The column to predict. Required, unless the study has a `target`. Column "
        "names match in any letter case",
    )
    task: TaskName | None = Field(
        default=None,
        description="`classification` or `regression`. By default it is "
        "[inferred from the target](data.md#the-task)",
    )
    ignore: list[Text] = Field(default=[], description="Columns not to use as features")
    keep: list[Text] = Field(
        default=[],
        description="Columns to use as features although they look like identifiers, or are the "
        "`time` or the `weight`",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description='`"."` or `","`: the decimal separator, where a value such as `1,234` is '
        "ambiguous",
    )
    dates: Literal["day-first", "month-first"] | None = Field(
        default=None, description="`day-first` or `month-first`, for a value such as `01/02/2024`"
    )
    timezone: Text | None = Field(
        default=None,
        description="The time zone of timestamps that have no UTC offset, such as `America/Denver`",
    )
    types: dict[str, DeclaredType] = Field(
        default={},
        description="Column types, such as `{zip: category}`: `number`, `date`, `time`, "
        "`duration`, `category` or `text`",
    )
    header: _HeaderRow | None = Field(
        default=None, description="The header's row, counted from 1, or `none`"
    )
    worksheet: Text | None = Field(default=None, description="The sheet of a workbook")
    encoding: Text | None = Field(
        default=None, description="The text encoding, by Python's name for it, such as `cp1251`"
    )
    test_file: _FilePath | None = Field(
        default=None, description="A fixed test set with the same columns, in any order"
    )
    allow_out_of_range: bool = Field(
        default=False,
        description="Accept a `test_file` in which a column is mostly outside its training range",
    )
    weight: Text | None = Field(
        default=None,
        description="A column of row weights, for fitting and for scoring. Not a feature",
    )
    group: Text | None = Field(
        default=None,
        description="A column whose equal values mark rows that belong together. Not a feature",
    )
    time: Text | None = Field(
        default=None, description="A column of numbers or dates that orders the rows. Not a feature"
    )
    fold: Text | None = Field(
        default=None,
        description="A column that names each row's test fold. Rows marked `train` are never "
        "tested. Not a feature",
    )
    split: Literal["stratified", "random", "grouped", "time"] | None = Field(
        default=None,
        description="`stratified`, `random`, `grouped` (needs `group`) or `time` (needs `time`)",
    )
    copies: Literal["together", "ordinary"] = Field(
        default="together",
        description="`together` keeps [duplicate rows](statistics.md#leaks) on one side of a "
        "split. `ordinary` treats all rows as independent, also inside the methods whose `params` "
        "do not set `duplicates`",
    )

    @property
    def duplicates(self) -> str:
        """The value of the estimators' `duplicates` parameter that `copies` implies."""
        return "independent" if self.copies == "ordinary" else "auto"

    def list_files(self) -> list[Path]:
        paths = filter(None, [self.file, self.test_file])
        return [file for path in paths for file in list_files(Path(path))]

    def check_study_keys(self) -> None:
        """Raise a `UserError` unless a study can use the file. `read_table` accepts more."""
        if self.target is None:
            raise UserError(f"config: datasets.{self.name} needs a `target`.")
        if self.fold and self.test_file:
            raise UserError(f"config: datasets.{self.name}: give `fold` or `test_file`, not both.")

    def read(self, options: DownloadOptions) -> Table:
        from apm.datasets.file_reading import read_file_source
        from apm.datasets.leakage import annotate_leakage

        # Other sources are not checked, since published data sets keep their published protocols.
        return annotate_leakage(read_file_source(self), self)

    @model_validator(mode="after")
    def _check_split_columns(self) -> Self:
        if self.split == "grouped" and not self.group:
            raise ValueError("`split: grouped` needs the key `group`.")
        if self.split == "time" and not self.time:
            raise ValueError("`split: time` needs the key `time`.")
        return self


class SklearnSource(TableSource):
    """A data set of scikit-learn."""

    identifying_keys = ("sklearn",)

    sklearn: Literal[
        "load_breast_cancer", "load_diabetes", "load_digits", "load_iris", "load_wine"
    ] = Field(
        description="The loader: `load_breast_cancer`, `load_digits`, `load_iris` or `load_wine`; "
        "or `load_diabetes`, for regression"
    )

    def read(self, options: DownloadOptions) -> Table:
        from apm.datasets.sklearn_datasets import read_sklearn_source

        return read_sklearn_source(self)


class GeneratorSource(DataSource):
    """A generator.

    It is a [function that draws new rows](studies.md#data) for each run.
    """

    identifying_keys = ("generator",)

    generator: ObjectReference = Field(description="The import path of the function")
    params: dict[str, Any] = Field(default={}, description="Its keyword arguments")
    task: TaskName = Field(default="classification", description="`classification` or `regression`")
    train_rows: PositiveInt = Field(default=1000, description="The number of training rows")
    test_rows: PositiveInt = Field(default=1000, description="The number of test rows")

    def list_references(self) -> list[str | PickledObject]:
        return [self.generator, *iter_references(self.params)]


class OpenmlSource(TableSource):
    """OpenML.

    These are [classification and regression tasks](studies.md#data), with their official splits.
    """

    identifying_keys = ("openml_task", "openml_suite")

    openml_task: PositiveInt | None = Field(default=None, description="A task's number")
    openml_suite: NameOr[int] | None = Field(default=None, description="A suite's number or alias")
    server: HttpUrl | None = Field(default=None, description="Another server than openml.org")

    @property
    def fallback_name(self) -> str:
        return self.name or f"OpenML {self.openml_suite or self.openml_task}"

    def expand(self, options: DownloadOptions) -> Expansion:
        if self.name and self.openml_suite is None:
            return Expansion([self])
        from apm.datasets.openml import expand_tasks

        return expand_tasks(self, options)

    def read(self, options: DownloadOptions) -> Table:
        from apm.datasets.openml import read_task

        return read_task(self, options)

    @model_validator(mode="after")
    def _check_task_or_suite(self) -> Self:
        if self.openml_task is None and self.openml_suite is None:
            raise ValueError("give `openml_task` or `openml_suite` a value.")
        return self


class DownloadFile(ConfigModel):
    """An item of a download's `train` or `test`."""

    # No part starts with a dot, so that the path stays inside the cache directory.
    path: str = Field(
        pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)*$",
        description="Its path at UCI, in a mirror and in the cache. A `.Z` file is decompressed",
    )
    url: HttpUrl | None = Field(default=None, description="Its URL, if it is not at UCI")
    rows: PositiveInt = Field(description="The expected number of rows")
    sha256: _Sha256 = Field(description="The expected hash")
    values_sha256: _Sha256 | None = Field(
        default=None, description="Verifies a file of numbers by their values instead"
    )


class CategoricalColumns(ConfigModel):
    """An item of a download's `categorical`."""

    columns: UniqueList[NonNegativeInt] = Field(description="Their indices")
    order: NonEmptyList[Text] | None = Field(default=None, description="The order of their values")


class UciSource(TableSource):
    """A download.

    The format is that of the UCI repository.
    Columns count from 0, and `?` is a missing value. A column that is not all numbers is
    categorical, in alphabetical order. The counts of rows, columns and classes are always checked.
    """

    identifying_keys = ("train",)

    train: list[DownloadFile] = Field(min_length=1, description="The files")
    test: list[DownloadFile] = Field(default=[], description="The files of a fixed test set")
    zip: Text | None = Field(
        default=None, description="UCI's zip of the data set, as `ID/NAME.zip`"
    )
    separator: Literal["comma", "blanks"] = Field(
        description="`comma`, or `blanks` for whitespace. A line that ends in a comma continues "
        "on the next"
    )
    skip_lines: NonNegativeInt = Field(default=0, description="The number of lines before the data")
    fold_case: bool = Field(default=False, description="Convert all letters to lower case")
    spell_out_last: bool = Field(
        default=False, description="Split the last column into one column for each letter"
    )
    columns: PositiveInt = Field(
        description="The number of columns, including the label and those in `drop`"
    )
    label: NonNegativeInt = Field(description="The column of classes")
    classes: PositiveInt = Field(description="The number of classes")
    drop: UniqueList[NonNegativeInt] = Field(
        default=[], description="Columns that are not features"
    )
    categorical: list[CategoricalColumns] = Field(
        default=[], description="Columns that are categorical even if written in digits"
    )

    def read(self, options: DownloadOptions) -> Table:
        from apm.datasets.uci.layout import read_uci_source

        return read_uci_source(self, options)


class GaussianSource(DataSource):
    """The paper's synthetic problems. The config's `synthetic` section defines them."""

    bayes_errors: list[float]
    dimensions: int
    direction: str
    train_rows: int
    test_rows: int


SOURCE_TYPES: list[type[DataSource]] = [
    FileSource,
    SklearnSource,
    GeneratorSource,
    OpenmlSource,
    UciSource,
]


def find_source_type(entry: object) -> type[DataSource] | None:
    """Return the first type that has an identifying key in a raw config entry."""
    keys = entry.keys() if isinstance(entry, Mapping) else set()
    return next((cls for cls in SOURCE_TYPES if keys & set(cls.identifying_keys)), None)


def _get_source_tag(entry: object) -> str:
    source_type = type(entry) if isinstance(entry, DataSource) else find_source_type(entry)
    return f"[{(source_type or UciSource).__name__}]"


if TYPE_CHECKING:
    AnySource = DataSource
else:
    AnySource = Annotated[
        Union[*(Annotated[cls, Tag(f"[{cls.__name__}]")] for cls in SOURCE_TYPES)],
        Discriminator(_get_source_tag),
    ]
