"""Expanding a study's list of names, files, globs and sheets to its data sources."""

import glob
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from apm.config.model import RawConfig, validate_config
from apm.config.references import get_dotted_name
from apm.config.studies import StudyConfig
from apm.datasets.sources import AnySource, DataSource, FileSource, GeneratorSource, OpenmlSource
from apm.errors import UserError
from apm.studies.config import SYNTHETIC, Config
from apm.utils.messages import make_unknown_name_error

_LIST_KEYS = ("ignore", "keep")  # In a sheet, their items are separated by semicolons.


def list_sources(config: Config, section: StudyConfig, prefix: str) -> list[DataSource]:
    """Return the sources, each with a name, except for those that OpenML names later.

    `prefix` precedes the keys of `section` in error messages.
    """
    location = f"{prefix}datasets"
    adapter: TypeAdapter[DataSource] = TypeAdapter(AnySource)
    sources = []
    for index, item in enumerate(section.datasets):
        if isinstance(item, str) and item in config.datasets:
            sources.append(config.get_source(item))
            continue
        for entry in _expand_item(item, config, location):
            entry_location = f"{location}.{entry.get('name', index)}"
            sources.append(validate_config(adapter.validate_python, entry, entry_location))
    sources = _assign_names(list({repr(source): source for source in sources}.values()), location)
    return [_apply_study_defaults(source, section, prefix) for source in sources]


def _assign_names(sources: list[DataSource], location: str) -> list[DataSource]:
    unnamed_files = [
        Path(source.file)
        for source in sources
        if isinstance(source, FileSource) and not source.name
    ]
    name_counts = Counter(
        [SYNTHETIC, *(file.stem for file in unnamed_files), *(source.name for source in sources)]
    )

    def choose_name(source: DataSource) -> str:
        if source.name or isinstance(source, OpenmlSource):
            return source.name
        if isinstance(source, GeneratorSource):
            return get_dotted_name(source.generator).rpartition(".")[2]
        if isinstance(source, FileSource):
            file = Path(source.file)
            is_unique = name_counts[file.stem] == 1
            return file.stem if is_unique else _make_distinct_name(file, unnamed_files)
        raise UserError(f"config: an entry of {location} needs a `name`.")

    names = list(map(choose_name, sources))
    if SYNTHETIC in names:
        raise UserError(f"config: the name {SYNTHETIC!r} in {location} is taken.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise UserError(f"config: two of {location} are called {name!r}. Give each a `name`.")
    return [source.with_name(name) for source, name in zip(sources, names, strict=True)]


def _make_distinct_name(file: Path, files: list[Path]) -> str:
    """Return the part of the path that distinguishes it from the files with the same stem."""
    directories = [other.absolute().parent for other in files if other.stem == file.stem]
    return file.absolute().relative_to(os.path.commonpath(directories)).as_posix()


def _apply_study_defaults(source: DataSource, section: StudyConfig, prefix: str) -> DataSource:
    if not isinstance(source, FileSource):
        return source
    target = source.target or section.target
    task = source.task or section.task
    if not target:
        raise UserError(f"config: {source.file} has no target. Set {prefix}target.")
    source = source.model_copy(update={"target": target, **({"task": task} if task else {})})
    source.check_study_keys()
    return source


def _expand_item(item: str | RawConfig, config: Config, location: str) -> list[RawConfig]:
    """Return the entries that a file, a glob, a sheet or an entry stands for."""
    entry = dict(item) if isinstance(item, Mapping) else {"file": item}
    if "sheet" in entry:
        sheet_path = Path(str(entry.pop("sheet")))
        return [{**entry, **row} for row in _read_sheet(sheet_path)]
    pattern = entry.get("file")
    if not isinstance(pattern, str):
        return [entry]
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    if Path(pattern).exists():
        return [entry | {"file": pattern}]
    if glob.escape(pattern) == pattern:
        if isinstance(item, str) and not Path(pattern).suffix:
            raise make_unknown_name_error(item, location, config.datasets)
        return [entry]  # Its runs will fail with a message that the file is missing.
    matches = sorted(filter(_is_table, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    if not matches:
        raise UserError(f"config: no file matches {pattern!r}, in {location}.")
    return [entry | {"file": match} for match in matches]


def _is_table(path: str) -> bool:
    return Path(path).is_file() or path.endswith(".parquet")


def _read_sheet(path: Path) -> list[RawConfig]:
    """Return an entry for each row. Its files are beside the sheet, or in the working directory."""
    from apm.io.input_file import InputFile
    from apm.io.options import ReadOptions
    from apm.io.reader import read_raw_table

    table = read_raw_table(InputFile(path, ReadOptions("file")))
    table = table.select_rows(~table.find_empty_rows())
    columns = {
        name.casefold(): column.strings.to_arrow().to_pylist() for name, column in table.items()
    }
    if "file" not in columns:
        raise UserError(f"{path} needs a column `file`.")
    entries: list[RawConfig] = []
    for row in zip(*columns.values(), strict=True):
        cells = {key: text for key, text in zip(columns, row, strict=True) if text is not None}
        if "file" not in cells:
            raise UserError(f"Each row of {path} needs a `file`, and one has only {cells}.")
        entry: dict[str, object] = dict(cells)
        for key in cells.keys() & {"file", "test_file"}:
            if (path.parent / cells[key]).exists():
                entry[key] = str(path.parent / cells[key])
        for key in cells.keys() & _LIST_KEYS:
            entry[key] = [column.strip() for column in cells[key].split(";")]
        entries.append(entry)
    if not entries:
        raise UserError(f"{path} lists no data set.")
    return entries
