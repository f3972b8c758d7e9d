"""Adding the runs in other people's results directories to a workspace."""

import json
from collections.abc import Iterator
from pathlib import Path

from apm.engine.build_directory import BuildDirectory
from apm.engine.code_fingerprint import CodeIndex
from apm.engine.run_store import RunStore
from apm.errors import UserError
from apm.studies.results_index import INDEX_FILE, ResultsIndex
from apm.studies.results_store import merge_runs
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.workspace import Workspace


def merge_results(directory: Path, workspace: Workspace) -> Iterator[str]:
    """Copy the runs that the locked `workspace` lacks, and yield the lines to print."""
    index = read_finished_index(directory)
    source = RunStore(directory / index.store_path)
    keys = [group.key for group in index.groups]
    copied_count, skipped_count = merge_runs(source, keys, RunStore(workspace.store_directory))
    if not (copied_count or skipped_count):
        raise UserError(
            f"{source.root} holds no finished run. Copy the whole results directory, with its "
            "hidden files."
        )
    if copied_count:  # A finished study may now have more runs to report.
        for build in map(BuildDirectory, workspace.builds_directory.glob("*/*")):
            build.checksums_path.unlink(missing_ok=True)
    yield (
        f"Added {format_count(copied_count, 'run')} from {directory}. "
        f"{skipped_count:,} {'was' if skipped_count == 1 else 'were'} here already."
    )
    if differences := _list_version_differences(directory, workspace):
        yield replace_control_characters(
            f"They ran with other versions: {'; '.join(differences)}. A method that uses these "
            "packages, and can be imported here, will be fitted again."
        )


def read_finished_index(directory: Path) -> ResultsIndex:
    if not ((directory / INDEX_FILE).exists() and (directory / "run.json").exists()):
        raise UserError(
            f"{directory} is not a study's results directory: it lacks {INDEX_FILE} or run.json."
        )
    return ResultsIndex.read(directory)


def _list_version_differences(directory: Path, workspace: Workspace) -> list[str]:
    provenance = json.loads((directory / "run.json").read_text(encoding="utf-8"))
    versions = {
        package: version
        for method in provenance.get("methods", {}).values()
        for package, version in method.get("packages", {}).items()
    }
    code_index = CodeIndex(workspace.module_directory)
    return [
        f"{package} {version}, and here {local_version}"
        for package, version in versions.items()
        if (local_version := code_index.get_installed_version(package)) not in (None, version)
    ]
