"""The working directory that a set of studies share, and the resources held while they run."""

import errno
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from apm.errors import UserError

_LOCKS_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class Workspace(AbstractContextManager):
    """Owns the paths below `root`, its lock, and worker pools. Closing it releases the last two.

    The user's modules are imported from `module_directory` and its `src`. By default, it is `root`.
    """

    def __init__(self, root: Path = Path(), module_directory: Path | None = None) -> None:
        self.root = root
        self.module_directory = (module_directory or root).absolute()
        self.downloads_directory = root / "resources" / "downloads"
        self.tables_directory = root / "resources" / "tables"
        self.store_directory = root / "resources" / "runs"
        self.builds_directory = root / "resources" / "studies"
        self.logs_directory = root / "logs"
        self.results_directory = root / "results"
        self._resources = ExitStack()

    def lock(self) -> None:
        """Exclude other studies, unless the file system does not support locks.

        The lock ends with its process. Snakemake's outlives a kill, and would block the next run.
        """
        import locket

        path = self.root / "resources" / "lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.register(locket.lock_file(path, timeout=0))
        except locket.LockError:
            raise UserError(
                f"Another run is working in {self.root.absolute()}. Wait for it to end."
            ) from None
        except OSError as error:
            if error.errno not in _LOCKS_UNSUPPORTED:
                raise

    def register[Resource](self, resource: AbstractContextManager[Resource]) -> Resource:
        """Enter a context manager, and exit it when the workspace closes."""
        return self._resources.enter_context(resource)

    def __exit__(self, *_: object) -> None:
        self._resources.close()
