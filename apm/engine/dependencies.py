"""The files that a method or a data source depends on, besides the modules that it imports."""

import glob
from pathlib import Path

from apm.config.references import list_import_paths
from apm.datasets.sources import DataSource
from apm.engine.run_store import RunStore
from apm.errors import UserError
from apm.evaluation.method_spec import MethodSpec
from apm.io.limits import MAX_BYTES
from apm.utils.hashing import hash_file, hash_json


def hash_source_files(source: DataSource) -> dict[str, str]:
    """Hash a user's files by path, since the paths in a partitioned Parquet directory are data."""
    # The reader rejects a file above the limit sooner than it could be hashed.
    return {
        str(path): hash_file(path)
        for path in source.list_files()
        if not path.is_file() or path.stat().st_size <= MAX_BYTES
    }


def compute_imports_id(method: MethodSpec) -> str:
    """Return the name under which the store records a method's hidden imports."""
    return hash_json(list_import_paths(method.list_references()))


def list_method_files(method: MethodSpec, store: RunStore) -> list[str]:
    """Return the files that the method declares, and those that it was seen to import."""
    declared_paths = [
        path for pattern in method.list_file_patterns() for path in _expand_pattern(pattern, method)
    ]
    return [*declared_paths, *store.list_hidden_imports(compute_imports_id(method))]


def _expand_pattern(pattern: str, method: MethodSpec) -> list[str]:
    """Return the files that an item of a method's `files` names: a file, a directory or a glob."""
    expanded = Path(pattern).expanduser()
    if expanded.exists():
        matches = [expanded]
    else:
        matches = sorted(map(Path, glob.glob(str(expanded), recursive=True)))  # noqa: PTH207
    paths = [
        path
        for match in matches
        for path in [match, *sorted(match.rglob("*", recurse_symlinks=True))]
        if path.is_file() and "__pycache__" not in path.parts
    ]
    if not paths:
        raise UserError(
            f"config: no file matches {pattern!r}, in the `files` of the method "
            f"{method.config_name}."
        )
    return list(map(str, paths))
