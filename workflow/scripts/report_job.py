from pathlib import Path

from apm.cli.snakemake.jobs import run_as_job
from apm.cli.snakemake.markers import NOTICE_PREFIX
from apm.engine.build_directory import BuildDirectory
from apm.studies.driver import StudyDriver

log_path = Path(snakemake.log[0])
with run_as_job(snakemake.params.root, log_path) as workspace:
    build = BuildDirectory(Path(snakemake.input[0]).parent)
    driver = StudyDriver.from_build(workspace, build, log_path, NOTICE_PREFIX)
    driver.report(Path(snakemake.output[0]).parent, snakemake.threads)
