"""Atomic replacement of a file: readers never see a partial one, and a failure keeps the old."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block does not raise."""
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
