"""Importing the user's modules, in a process that apm has started."""

import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from apm.engine.code_fingerprint import is_user_file, list_module_search_paths

_get_cached_code = SourceFileLoader.get_code


def enable_user_modules(module_directory: Path) -> None:
    """Append their directories to `sys.path`, so that none hides a standard module."""
    search_paths = list_module_search_paths(module_directory)
    sys.path.extend(path for path in search_paths if path not in sys.path)
    SourceFileLoader.get_code = _get_current_code  # type: ignore[method-assign, assignment]


def _get_current_code(loader: SourceFileLoader, module_name: str) -> CodeType | None:
    """Compile a user's module from source, however it is imported.

    Python validates cached bytecode by size and modification time, which an edit can preserve.
    """
    if is_user_file(Path(loader.path)):
        return loader.source_to_code(loader.get_data(loader.path), loader.path)
    return _get_cached_code(loader, module_name)
