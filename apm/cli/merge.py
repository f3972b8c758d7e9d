"""`apm merge`: add the runs in other results directories to the store."""

from argparse import Namespace

from apm.studies.merging import merge_results, read_finished_index
from apm.studies.private_workspace import make_private_workspace, open_private_workspace
from apm.utils.workspace import Workspace


def run_command(options: Namespace) -> None:
    for directory in options.directories:  # A wrong path must fail before anything is written.
        read_finished_index(directory)
    workspace = make_private_workspace(options.into) if options.into else Workspace()
    with open_private_workspace(workspace) if options.into else workspace:
        if not options.into:
            workspace.lock()
        for directory in options.directories:
            for line in merge_results(directory, workspace):
                print(line)
