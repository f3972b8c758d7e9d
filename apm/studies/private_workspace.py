"""A workspace inside an output directory, for `apm evaluate` and `run_study`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apm.utils.workspace import Workspace

_DIRECTORY_NAME = ".apm"


def make_private_workspace(output_directory: Path) -> Workspace:
    """Return the workspace, without creating any directory."""
    return Workspace(output_directory.absolute() / _DIRECTORY_NAME, module_directory=Path.cwd())


@contextmanager
def open_private_workspace(workspace: Workspace) -> Iterator[None]:
    """Create and lock it. Afterwards only the runs, logs and downloads remain, and no table."""
    workspace.root.mkdir(parents=True, exist_ok=True)
    workspace.root.chmod(0o700)  # It holds copies of the user's tables while the study runs.
    (workspace.root / ".gitignore").write_text("*\n")
    with workspace:
        workspace.lock()
        try:
            yield
        finally:
            for directory in (workspace.tables_directory, workspace.builds_directory):
                shutil.rmtree(directory, ignore_errors=True)
