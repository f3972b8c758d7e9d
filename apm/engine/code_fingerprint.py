"""Fingerprints of all the code that some import paths depend on, computed without running it."""

import ast
import json
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from apm.config.references import PickledObject, list_import_paths
from apm.utils.hashing import hash_bytes, hash_file, hash_json
from apm.utils.paths import PACKAGE_DIRECTORY

_STANDARD_LIBRARY_DIRECTORY = Path(sysconfig.get_path("stdlib"))
_ALWAYS_USED_PACKAGES = ("numpy", "scipy", "sklearn")
# apm's use of these packages changes no score.
_NEUTRAL_PACKAGES = ("pandas", "psutil", "pyarrow", "pydantic", "pydantic_core")
_NODES_WITH_DOCSTRINGS = ast.Module | ast.ClassDef | ast.FunctionDef


class CodeFingerprint(NamedTuple):
    digest: str  # Comments, docstrings and formatting do not change it.
    module_hashes: dict[str, str]  # the user's modules, each with the hash of its bytes
    package_versions: dict[str, str]  # the installed packages
    import_paths: tuple[str, ...] = ()  # what a worker imports before it calls the code
    requires_new_process: bool = False  # for each call, since its state cannot be inspected
    project_digest: str = ""  # of the modules in the working directory alone; empty without any


def merge_fingerprints(fingerprints: Sequence[CodeFingerprint]) -> CodeFingerprint:
    return CodeFingerprint(
        hash_json([code.digest for code in fingerprints]),
        {name: value for code in fingerprints for name, value in code.module_hashes.items()},
        {name: value for code in fingerprints for name, value in code.package_versions.items()},
        tuple(path for code in fingerprints for path in code.import_paths),
        any(code.requires_new_process for code in fingerprints),
    )


class _ParsedModule(NamedTuple):
    source_hash: str  # without comments, docstrings and formatting
    imported_names: list[str]


class CodeIndex:
    """Locates and parses modules, each once. A new index sees the edits made since."""

    def __init__(self, module_directory: Path) -> None:
        self._module_directory = module_directory
        self._search_paths = list_module_search_paths(module_directory)
        self._package_paths: dict[str, list[Path]] = {}
        self._versions: dict[str, str | None] = {}
        self._modules: dict[Path, _ParsedModule] = {}
        self._fingerprints: dict[str, CodeFingerprint] = {}
        PathFinder.invalidate_caches()

    def compute_fingerprint(
        self, references: Iterable[str | PickledObject], file_paths: Iterable[str] = ()
    ) -> CodeFingerprint:
        """Follow the imports of apm's code and the user's. A package counts by its version."""
        references = list(references)
        file_paths = list(file_paths)
        key = repr([references, file_paths])  # All trials of a search have the same.
        if key not in self._fingerprints:
            self._fingerprints[key] = self._follow_imports(references, file_paths)
        return self._fingerprints[key]

    def _follow_imports(
        self, references: list[str | PickledObject], file_paths: list[str]
    ) -> CodeFingerprint:
        import_paths = list_import_paths(references)
        source_hashes: dict[str, str] = {}
        module_hashes: dict[str, str] = {}
        project_hashes: dict[str, str] = {}
        package_versions: dict[str, str] = {}
        visited_names = set()
        pending_names = [*_ALWAYS_USED_PACKAGES, *import_paths]
        while pending_names:
            name = pending_names.pop()
            package = name.partition(".")[0]
            parent = name.rpartition(".")[0]
            if name in visited_names or package in sys.stdlib_module_names:
                continue
            visited_names.add(name)
            if package != "apm" and (version := self.get_installed_version(package)):
                package_versions[package] = version
            elif name == "apm":  # After `import apm`, any of its public names may be used.
                pending_names.extend(self._public_modules)
            elif name in self._public_modules:
                pending_names.append(self._public_modules[name])
            else:
                if parent not in ("", "apm"):
                    pending_names.append(parent)
                if path := self._locate_module(name):
                    source_hashes[name], imported_names = self._parse_module(path, name)
                    pending_names.extend(imported_names)
                    if package != "apm":
                        module_hashes[name] = hash_file(path)
                    if is_user_file(path) and path.is_relative_to(self._module_directory):
                        project_hashes[name] = source_hashes[name]
        file_hashes = {path: hash_file(Path(path)) for path in file_paths}
        return CodeFingerprint(
            hash_json([package_versions, file_hashes, source_hashes]),
            module_hashes,
            package_versions,
            tuple(import_paths),
            any(isinstance(item, PickledObject) and item.has_inline_code for item in references),
            hash_json(project_hashes) if project_hashes else "",
        )

    def get_installed_version(self, package: str) -> str | None:
        """Return the version of what `import package` finds. None if it has no fixed version."""
        if package not in self._versions:
            paths = self._find_package_paths(package)
            is_versioned = paths and is_installed(paths[0])
            self._versions[package] = _read_version(package) if is_versioned else None
        return self._versions[package]

    @cached_property
    def _public_modules(self) -> dict[str, str]:
        """The module of each of the library's public names, such as `apm.MarketClassifier`."""
        stub = ast.parse((PACKAGE_DIRECTORY / "__init__.pyi").read_bytes())
        return {
            f"apm.{node.names[0].name}": f"apm.{node.module}"
            for node in stub.body
            if isinstance(node, ast.ImportFrom)
            and str(node.module).startswith(("estimators.", "persistence.", "preprocessing."))
        }

    def _find_package_paths(self, package: str) -> list[Path]:
        """Return a top-level package's directories, or a module's path without its suffix."""
        if package not in self._package_paths:
            try:
                spec = find_spec(package) or PathFinder.find_spec(package, self._search_paths)
            except ImportError, ValueError:
                spec = None
            paths = []
            if spec and spec.submodule_search_locations:
                paths = list(map(Path, spec.submodule_search_locations))
            elif spec and spec.origin:
                paths = [Path(spec.origin).with_name(package)]
            self._package_paths[package] = paths
        return self._package_paths[package]

    def _locate_module(self, name: str) -> Path | None:
        package, *submodules = name.split(".")
        for package_path in self._find_package_paths(package):
            stem = package_path.joinpath(*submodules)
            for path in (stem / "__init__.py", stem.with_suffix(".py")):
                if path.is_file():
                    return path
            for suffix in ("so", "pyd"):
                for path in stem.parent.glob(f"{stem.name}.*{suffix}"):
                    return path
        return None

    def _parse_module(self, path: Path, name: str) -> _ParsedModule:
        if path not in self._modules:
            self._modules[path] = _parse_source(path, name)
        return self._modules[path]


def list_module_search_paths(module_directory: Path) -> list[str]:
    """Return the directories of the user's modules. They are searched after `sys.path`."""
    return [str(module_directory), str(module_directory / "src")]


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def is_user_file(path: Path) -> bool:
    """Return whether `path` is outside apm, the installed packages and the standard library."""
    return not (
        is_installed(path)
        or path.is_relative_to(_STANDARD_LIBRARY_DIRECTORY)
        or path.is_relative_to(PACKAGE_DIRECTORY)
    )


def _read_version(package: str) -> str | None:
    try:
        distribution = metadata.distribution({"sklearn": "scikit-learn"}.get(package, package))
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(package)
        if not names:
            return None
        distribution = metadata.distribution(names[0])
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if "dir_info" in origin:  # It was installed from a local directory.
        return None
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{distribution.version}+{commit}" if commit else distribution.version


def _parse_source(path: Path, module_name: str) -> _ParsedModule:
    content = path.read_bytes()
    try:
        tree = ast.parse(content)
    except SyntaxError, ValueError:  # It is an extension module, or its import reports the error.
        return _ParsedModule(hash_bytes([content]), [])
    package_parts = module_name.split(".")
    if path.stem != "__init__":
        package_parts.pop()
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = package_parts[: len(package_parts) + 1 - node.level] if node.level else []
            source = ".".join(filter(None, [*base, node.module]))
            names.extend(f"{source}.{alias.name}".removesuffix(".*") for alias in node.names)
        elif isinstance(node, ast.Import):
            names.extend(alias.name for alias in node.names)
            names.extend(alias.name.partition(".")[0] for alias in node.names if not alias.asname)
        elif isinstance(node, _NODES_WITH_DOCSTRINGS) and ast.get_docstring(node):
            del node.body[0]
    if module_name.startswith("apm."):  # These import `apm` itself only for its metadata.
        names = [
            name
            for name in names
            if name != "apm" and name.partition(".")[0] not in _NEUTRAL_PACKAGES
        ]
    return _ParsedModule(hash_bytes([ast.unparse(tree).encode()]), names)
