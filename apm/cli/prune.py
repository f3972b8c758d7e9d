"""`apm prune`: delete the stored runs and tables that no study uses."""

from argparse import Namespace

from apm.studies.garbage_collection import prune_workspace
from apm.utils.workspace import Workspace


def run_command(options: Namespace) -> None:
    with Workspace() as workspace:
        print(prune_workspace(workspace, options.dry_run))
