"""Moving a study's staged files to its output directory, without overwriting a user's files."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from apm.errors import UserError
from apm.studies.results_index import (
    INDEX_FILE,
    STORE_DIRECTORY,
    DamagedIndexError,
    IndexedGroup,
    ResultsIndex,
)

if TYPE_CHECKING:
    from apm.engine.plan import Plan


class OverwriteGuard:
    """Protects a directory that the user names. Only an earlier run's results may be replaced.

    An earlier run is recognized by `marker_file` beside `run.json`. `option_name` is how the user
    names the directory.
    """

    def __init__(
        self, directory: Path, marker_file: str, input_paths: Sequence[Path], option_name: str
    ) -> None:
        if directory.exists() and not directory.is_dir():
            raise UserError(f"{option_name} must be a directory, but {directory} is a file.")
        self._directory = directory
        self._input_paths = list(filter(Path.exists, input_paths))
        self._option_name = option_name
        self._has_results = (directory / marker_file).exists() and (directory / "run.json").exists()

    def check(self, file_names: Iterable[str]) -> None:
        for path in filter(Path.exists, map(self._directory.joinpath, file_names)):
            if not self._has_results or any(map(path.samefile, self._input_paths)):
                raise UserError(
                    f"The results would overwrite {path}. Choose another {self._option_name}."
                )


def publish_results(
    plan: Plan,
    staging_directory: Path,
    output_directory: Path,
    guard: OverwriteGuard | None = None,
) -> None:
    """Rename each file into place, and delete the files that only the previous results had."""
    from apm.engine.plan import GroupRole

    staged_paths = filter(Path.is_file, staging_directory.rglob("*"))
    file_names = sorted(path.relative_to(staging_directory).as_posix() for path in staged_paths)
    if guard is not None:
        guard.check(file_names)
    groups = [
        IndexedGroup(
            planned.dataset.name,
            list(planned.method.names) if planned.train_fraction == 1 else [],
            planned.group.key,
            planned.repetition_count,
            planned.dataset.classes or None,
            planned.role is GroupRole.VALIDATION,
        )
        for planned in plan.groups
        if planned.group
    ]
    ResultsIndex(STORE_DIRECTORY, file_names, groups).write(staging_directory)

    with suppress(OSError, DamagedIndexError):  # There may be no previous index.
        obsolete_names = set(ResultsIndex.read(output_directory).files).difference(file_names)
        for path in map(output_directory.joinpath, obsolete_names):
            # The index may have come from someone else.
            if path.resolve().is_relative_to(output_directory.resolve()):
                path.unlink(missing_ok=True)
    for name in [INDEX_FILE, *file_names]:
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staging_directory / name, output_directory / name)
