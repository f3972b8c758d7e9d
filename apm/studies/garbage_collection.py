"""Deleting the runs and tables that no study uses."""

import shutil

from apm.engine.build_directory import BuildDirectory
from apm.engine.compaction import compact_store
from apm.engine.job_manifest import JobManifest
from apm.engine.run_store import RunStore
from apm.studies.results_index import INDEX_FILE, ResultsIndex
from apm.studies.study import get_output_directory
from apm.utils.messages import format_count
from apm.utils.workspace import Workspace


def prune_workspace(workspace: Workspace, dry_run: bool) -> str:
    """Keep what a results directory shows, and what an unfinished study has done so far.

    The config is not consulted, since a workspace's studies may come from several.
    """
    workspace.lock()
    used_groups = [
        (group.key, group.repetition_count)
        for path in workspace.results_directory.rglob(INDEX_FILE)
        for group in ResultsIndex.read(path.parent).groups
    ]
    used_table_keys: set[str] = set()
    obsolete_directories = []
    for build in map(BuildDirectory, workspace.builds_directory.glob("*/*")):
        output_directory = get_output_directory(workspace.results_directory, build.path.parent.name)
        if build.summary_path.exists() and not (output_directory / INDEX_FILE).exists():
            obsolete_directories.append(build.path)  # Its results have been deleted.
        elif build.jobs_path.exists():
            manifest = JobManifest.read(build.jobs_path)
            used_groups.extend(manifest.repetition_counts.items())
            used_table_keys.update(path.parent.name for path in manifest.table_paths)
    unused_tables = [
        path for path in workspace.tables_directory.glob("*") if path.name not in used_table_keys
    ]
    if not dry_run:
        for directory in [*obsolete_directories, *unused_tables]:
            shutil.rmtree(directory)

    # Sorted, so that each group keeps its largest number of repetitions.
    retained_count, dropped_count = compact_store(
        RunStore(workspace.store_directory), dict(sorted(used_groups)), dry_run
    )
    dropped = (
        f"{format_count(dropped_count, 'run')} and {format_count(len(unused_tables), 'table')}"
    )
    retained = format_count(retained_count, "run")
    if dry_run:
        return f"Would drop {dropped}, and keep {retained}."
    return f"Dropped {dropped}, and kept {retained}."
