from pathlib import Path

from apm.cli.snakemake.job_logs import job_log
from apm.engine.job_runner import run_job

with job_log(snakemake.log[0]):
    attempt, job = Path(snakemake.input[0]).parent, int(snakemake.wildcards.job)
    run_job(attempt, job, snakemake.params.dask, snakemake.threads, snakemake.log[0])
    # Not Snakemake's `touch`, which would also mark a job that the scheduler has killed.
    Path(snakemake.output[0]).touch()
