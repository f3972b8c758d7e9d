"""The directory in which a study's results are brought up to date.

Snakemake's own metadata can outlive a failed job, so nothing depends on it. A build directory is
named by a hash of all the study's inputs, and is reused only if its report is complete and has no
failure that is worth retrying. A new one costs little: only runs that the store lacks are fitted.
"""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from apm.utils.atomic_write import write_atomically
from apm.utils.hashing import compute_checksum
from apm.utils.workspace import Workspace

JOBS_FILE_NAME = "jobs.json"


@dataclass(frozen=True)
class BuildDirectory:
    path: Path

    @property
    def study_path(self) -> Path:
        return self.path / "study.pickle"

    @property
    def plan_path(self) -> Path:
        return self.path / "plan.pickle"

    @property
    def jobs_path(self) -> Path:
        return self.path / JOBS_FILE_NAME

    @property
    def summary_path(self) -> Path:
        """The text to print when the study ends."""
        return self.path / "outcome.txt"

    @property
    def error_path(self) -> Path:
        """The message with which the study fails after its report is written. It may be empty."""
        return self.path / "error.txt"

    @property
    def checksums_path(self) -> Path:
        return self.path / "complete"

    def mark_complete(self, store_files: Iterable[Path]) -> None:
        """Mark the results as current for as long as the `store_files` are unchanged."""
        checksums = {str(path): compute_checksum(path) for path in store_files}
        with write_atomically(self.checksums_path) as temporary_path:
            temporary_path.write_text(json.dumps(checksums), encoding="utf-8")

    def is_complete(self) -> bool:
        try:
            checksums = json.loads(self.checksums_path.read_text(encoding="utf-8"))
            return all(compute_checksum(Path(path)) == value for path, value in checksums.items())
        except OSError, ValueError:
            return False

    def remove_other_builds(self, workspace: Workspace) -> None:
        """Delete the same study's other build directories, and their logs."""
        for parent in (self.path.parent, workspace.logs_directory / self.path.parent.name):
            for directory in parent.glob("*-*/"):
                if directory.name != self.path.name:
                    shutil.rmtree(directory, ignore_errors=True)
