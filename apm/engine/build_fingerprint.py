"""The hash of all of a study's inputs, which names its build directory."""

from pathlib import Path

from apm.config.model import RawConfig
from apm.engine.build_directory import BuildDirectory
from apm.engine.code_fingerprint import CodeIndex
from apm.engine.dependencies import hash_source_files, list_method_files
from apm.engine.run_store import RunStore
from apm.engine.study_spec import StudySpec
from apm.evaluation.method_spec import FittedSpec
from apm.utils.hashing import hash_bytes, read_package_sources
from apm.utils.paths import PACKAGE_DIRECTORY, PUBLISHED_DIRECTORY
from apm.utils.workspace import Workspace

_RECORDED_DISTRIBUTIONS = (
    *("numpy", "numba", "scipy", "scikit-learn", "statsmodels", "pandas", "pyarrow"),
    *("matplotlib", "dask", "distributed", "snakemake", "lightgbm"),
)


def resolve_build_directory(
    workspace: Workspace, spec: StudySpec, recorded_config: RawConfig
) -> BuildDirectory:
    """Return a complete build of the same inputs, or else a directory that does not exist yet."""
    prefix = _hash_inputs(workspace, spec, recorded_config)
    parent = workspace.builds_directory / spec.name
    existing_paths = list(parent.glob(f"{prefix}-*"))
    for build in map(BuildDirectory, existing_paths):
        if build.is_complete():
            return build
    last_number = max((int(path.name.rpartition("-")[2]) for path in existing_paths), default=0)
    return BuildDirectory(parent / f"{prefix}-{last_number + 1}")


def get_package_versions(code_index: CodeIndex) -> dict[str, str]:
    """Return the installed versions of the distributions that a report lists."""
    versions = {
        name: code_index.get_installed_version("sklearn" if name == "scikit-learn" else name)
        for name in _RECORDED_DISTRIBUTIONS
    }
    return {name: version for name, version in versions.items() if version}


def _hash_inputs(workspace: Workspace, spec: StudySpec, recorded_config: RawConfig) -> str:
    methods = [
        method.resolve_task(task) if isinstance(method, FittedSpec) else method
        for method in spec.methods
        for task in spec.metrics
    ]
    references = [
        *(reference for method in methods for reference in method.list_references()),
        *(reference for source in spec.sources for reference in source.list_references()),
        *(metric.function for metric in spec.list_metrics() if metric.function),
    ]
    store = RunStore(workspace.store_directory)
    code_index = CodeIndex(workspace.module_directory)
    # All of apm's code is hashed as bytes below, which is faster than following its imports.
    external_code = code_index.compute_fingerprint(
        [item for item in references if not (isinstance(item, str) and item.startswith("apm."))],
        [path for method in methods for path in list_method_files(method, store)],
    )
    data_hashes = list(map(hash_source_files, spec.sources))
    versions = get_package_versions(code_index)
    description = repr([spec, recorded_config, external_code.digest, data_hashes, versions])
    templates = (path.read_bytes() for path in _list_report_inputs())
    return hash_bytes([description.encode(), *read_package_sources(PACKAGE_DIRECTORY), *templates])


def _list_report_inputs() -> list[Path]:
    """Return the templates, and the tables of published numbers."""
    paths = [
        *PACKAGE_DIRECTORY.glob("report/*/*"),
        *PACKAGE_DIRECTORY.glob("studies/*/*"),
        *PUBLISHED_DIRECTORY.glob("*.csv"),
    ]
    return sorted(path for path in paths if path.suffix in (".html", ".css", ".md", ".tex", ".csv"))
