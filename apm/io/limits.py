"""Size limits for a user's table. docs/data.md repeats these numbers."""

from pathlib import Path

from apm.errors import UserError

MAX_BYTES = 2_000_000_000
MAX_CELLS = 200_000_000
MAX_CLASSES = 5_000


def check_limit(path: Path, count: int, limit: int, unit: str) -> None:
    """Raise a `UserError` if `count`, the number of `unit` in `path`, exceeds `limit`."""
    if count > limit:
        raise UserError(f"{path} has {count:,} {unit}; the limit is {limit:,}.")
