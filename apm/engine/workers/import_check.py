"""Checks the code that a worker has loaded against the fingerprint in its runs' keys.

A *hidden import* is a file of the user's that was loaded although no import statement names it.
The module's variables describe this process's imports.
"""

import os
import sys
from functools import cache
from pathlib import Path

from apm.engine.code_fingerprint import CodeFingerprint, CodeIndex, is_user_file
from apm.errors import UserError
from apm.utils.hashing import hash_file

_code_index = CodeIndex(Path())  # for the versions of installed packages
_examined_modules: set[str] = set()
_expected_modules: set[str] = set()  # those in any fingerprint so far
_user_modules: dict[str, tuple[Path, str]] = {}  # by name: the path, and its hash when first seen
_opened_sources: set[Path] = set()  # the user's, which need not be in `sys.modules`


def ignore_imported_modules() -> None:
    """Exclude the modules that this process has imported so far from every check."""
    _examined_modules.update(sys.modules)


def register_code(code: CodeFingerprint) -> None:
    """Call this before `code` is imported."""
    _expected_modules.update(code.module_hashes)
    if code.module_hashes:
        _install_open_hook()


def check_loaded_code(code: CodeFingerprint) -> list[str]:
    """Raise a `UserError` if any code differs from `code`. Return the hidden imports."""
    _record_new_modules(code)
    for package, version in code.package_versions.items():
        local_version = _code_index.get_installed_version(package)
        if local_version != version:
            raise UserError(
                f"A worker has {package} {local_version}, but the study began with {version}."
            )
    loaded_paths = set(_opened_sources)
    expected_paths = set()
    for name, (path, digest) in _user_modules.items():
        if code.module_hashes.get(name, digest) != digest:
            raise UserError(f"The module {name} has changed since the study began.")
        loaded_paths.add(path)
        if name in _expected_modules:
            expected_paths.add(path)
    return sorted(map(str, loaded_paths - expected_paths)) if code.module_hashes else []


def list_user_modules() -> list[str]:
    """Return the names of the user's modules that `check_loaded_code` has seen."""
    return sorted(_user_modules)


@cache
def _install_open_hook() -> None:
    sys.addaudithook(_record_opened_source)


def _record_opened_source(event: str, arguments: tuple) -> None:
    """Detect a module that is loaded by its path, as by `spec_from_file_location` or `runpy`."""
    if event == "open" and isinstance(arguments[0], str | os.PathLike):
        name = os.fsdecode(arguments[0])
        if name.endswith(".py") and is_user_file(path := Path(name).absolute()):
            _opened_sources.add(path)


def _record_new_modules(code: CodeFingerprint) -> None:
    for name in sys.modules.keys() - _examined_modules:
        _examined_modules.add(name)
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if isinstance(file, str) and (name in code.module_hashes or is_user_file(Path(file))):
            _user_modules[name] = Path(file), hash_file(Path(file))
