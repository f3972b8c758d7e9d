from pathlib import Path

from apm.cli.snakemake.jobs import run_as_job
from apm.studies.reference import update_reference

with run_as_job(snakemake.params.root, Path(snakemake.log[0])) as workspace:
    update_reference(workspace.results_directory, workspace.results_directory / "reference")
