from pathlib import Path

from apm.cli.snakemake.jobs import run_as_job
from apm.cli.snakemake.markers import NOTICE_PREFIX
from apm.engine.build_directory import BuildDirectory
from apm.studies.driver import StudyDriver

log_path = Path(snakemake.log[0])
with run_as_job(snakemake.params.root, log_path) as workspace:
    build = BuildDirectory(Path(snakemake.output[0]).parent)
    driver = StudyDriver(
        workspace, snakemake.params.study, build, log_path=log_path, notice_prefix=NOTICE_PREFIX
    )
    driver.plan(snakemake.threads, snakemake.params.max_job_count)
