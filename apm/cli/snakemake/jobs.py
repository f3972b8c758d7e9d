"""The set-up that the scripts in workflow/scripts/ share."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apm.cli.snakemake.lifetime import bind_job_to_snakemake
from apm.cli.snakemake.markers import ERROR_PREFIX
from apm.engine.job_log import log_job
from apm.errors import UserError
from apm.utils.workspace import Workspace

_INTERRUPTED_EXIT_STATUS = 130


@contextmanager
def run_as_job(root: Path, log_path: Path) -> Iterator[Workspace]:
    """Log the block, and end the process with one line if it fails."""
    bind_job_to_snakemake()
    try:
        with log_job(log_path), Workspace(root, module_directory=Path()) as workspace:
            yield workspace
    except UserError as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_EXIT_STATUS)
    gc.freeze()  # The collections at exit then skip all that was imported, which saves 0.3 s.
