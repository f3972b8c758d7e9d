"""Reading a study's data sets into the workspace's cache of tables, each once."""

import logging
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from joblib import Parallel, delayed

from apm.datasets.metadata import DatasetMetadata
from apm.datasets.sources import DataSource, DownloadOptions, Expansion, GaussianSource, TableSource
from apm.datasets.table import Table
from apm.engine.dependencies import hash_source_files
from apm.errors import CellError, UserError
from apm.evaluation.splitters import PredefinedSplit, find_predefined_split
from apm.stats.intervals import count_effective_groups
from apm.utils.atomic_write import write_atomically
from apm.utils.hashing import hash_bytes, hash_json, read_package_sources
from apm.utils.messages import format_error
from apm.utils.paths import PACKAGE_DIRECTORY
from apm.utils.tasks import Task
from apm.utils.workspace import Workspace

logger = logging.getLogger(__name__)

_BYTES_PER_PROCESS = 20_000_000  # With less to read, starting another takes longer than it saves.


@dataclass(frozen=True)
class TableSummary:
    """What planning needs to know about a table without loading it."""

    digest: str
    classes: list[str]
    effective_group_count: float | None  # None if it has no groups
    has_times: bool
    predefined_split: PredefinedSplit | None


@dataclass
class PreparedDataset:
    source: DataSource
    table_path: Path | None = None
    summary: TableSummary | None = None
    metadata: DatasetMetadata | None = None  # None for the paper's synthetic problems
    error: UserError | None = None  # why it cannot be used

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def task(self) -> Task | None:
        """None if it could not be read."""
        if isinstance(self.source, GaussianSource):
            return Task.CLASSIFICATION
        return self.metadata.task if self.metadata else None

    @property
    def classes(self) -> list[str]:
        """The class names. Generated data and regression have none."""
        return self.summary.classes if self.summary else []

    @property
    def feature_count(self) -> int:
        if isinstance(self.source, GaussianSource):
            return self.source.dimensions
        assert self.metadata is not None
        return self.metadata.feature_count

    @property
    def public_error_message(self) -> str | None:
        """The message of `error` for a report, which must not quote the table."""
        if isinstance(self.error, CellError):
            return self.error.public_message
        return None if self.error is None else format_error(self.error)


class DatasetReader:
    """`report_error` is called as soon as a data set turns out to be unreadable."""

    def __init__(
        self,
        workspace: Workspace,
        options: DownloadOptions,
        report_error: Callable[[PreparedDataset], None],
    ) -> None:
        self._workspace = workspace
        self._options = options
        self._report_error = report_error
        self.notices: list[str] = []  # about what the sources have skipped

    def prepare(
        self, sources: Iterable[DataSource], core_count: int, read_tables: Mapping[str, Table]
    ) -> dict[str, list[PreparedDataset]]:
        """Return the data sets of each source, by its `repr`. An OpenML suite has several.

        The files of `read_tables`, which has the same keys, are not read again.
        """
        datasets = {repr(source): self._expand_source(source) for source in sources}
        reader_hash = _hash_reader_code()
        by_path: dict[Path, list[PreparedDataset]] = defaultdict(list)
        for dataset in (dataset for group in datasets.values() for dataset in group):
            if isinstance(dataset.source, TableSource) and dataset.error is None:
                table = read_tables.get(repr(dataset.source))
                file_hashes = (
                    table.metadata.file_hashes
                    if table and table.metadata
                    else hash_source_files(dataset.source)
                )
                key = hash_json([repr(dataset.source), file_hashes, reader_hash])
                path = self._workspace.tables_directory / key / "table.parquet"
                if table:
                    _write_table(table, path)
                by_path[path].append(dataset)

        uncached = {path: group[0].source for path, group in by_path.items() if not path.exists()}
        for path, error in self._cache_tables(uncached, core_count):
            for dataset in by_path.pop(path) if error else ():
                dataset.error = error
                self._report_error(dataset)
        for path, group in by_path.items():
            for dataset in group:
                dataset.table_path = path
                sidecar = path.with_suffix(".pickle").read_bytes()
                dataset.summary, dataset.metadata = pickle.loads(sidecar)
        return datasets

    def _expand_source(self, source: DataSource) -> list[PreparedDataset]:
        try:
            expansion = source.expand(self._options)
        except Exception as error:
            logger.exception("Listing %s failed", source.fallback_name)
            name = source.fallback_name
            expansion = Expansion([source.with_name(name)], {name: format_error(error)})
        if expansion.notice:
            self.notices.append(expansion.notice)
        datasets = list(map(PreparedDataset, expansion.sources))
        for dataset in datasets:
            if message := expansion.error_messages.get(dataset.name):
                dataset.error = UserError(message)
                self._report_error(dataset)
        return datasets

    def _cache_tables(
        self, sources: Mapping[Path, DataSource], core_count: int
    ) -> Iterator[tuple[Path, UserError | None]]:
        """Downloads stay in this process, so that they share the record of unreachable hosts."""
        files = {path: source for path, source in sources.items() if source.list_files()}
        for path, source in sources.items():
            if path not in files:
                yield path, _cache_table(source, self._options, path)
        paths = [file for source in files.values() for file in source.list_files()]
        byte_count = sum(file.stat().st_size for file in paths if file.is_file())
        process_count = max(1, min(core_count, len(files), byte_count // _BYTES_PER_PROCESS))
        errors = Parallel(process_count, return_as="generator")(
            delayed(_cache_table)(source, self._options, path) for path, source in files.items()
        )
        yield from zip(files, errors, strict=True)


def summarize_table(table: Table) -> TableSummary:
    return TableSummary(
        table.compute_digest(),
        table.class_names,
        None if table.groups is None else count_effective_groups(table.groups),
        table.times is not None,
        find_predefined_split(table),
    )


def _hash_reader_code() -> str:
    packages = ("datasets", "engine", "io", "preprocessing")
    sources = [item for name in packages for item in read_package_sources(PACKAGE_DIRECTORY / name)]
    versions = [version(name).encode() for name in ("numpy", "pandas", "pyarrow", "scikit-learn")]
    return hash_bytes([*sources, *versions])


def _cache_table(source: DataSource, options: DownloadOptions, path: Path) -> UserError | None:
    """Read and write the table, or return the error that reading raised."""
    assert isinstance(source, TableSource)
    try:
        table = source.read(options)
    except Exception as error:
        logger.exception("Reading %s failed", source.name)
        return error if isinstance(error, CellError) else UserError(format_error(error))
    _write_table(table, path)
    return None


def _write_table(table: Table, path: Path) -> None:
    assert table.metadata is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    sidecar = pickle.dumps((summarize_table(table), table.metadata))
    path.with_suffix(".pickle").write_bytes(sidecar)
    with write_atomically(path) as temporary_path:  # It is written last, and marks completion.
        table.save(temporary_path)
