from pathlib import Path

from apm.cli.snakemake.jobs import run_as_job
from apm.studies.reference import verify_results
from apm.utils.paths import REFERENCE_DIRECTORY

with run_as_job(snakemake.params.root, Path(snakemake.log[0])) as workspace:
    local_reference = workspace.results_directory / "reference"
    reference = local_reference if local_reference.exists() else REFERENCE_DIRECTORY
    verify_results(workspace.results_directory, reference)
