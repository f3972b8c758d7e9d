from pathlib import Path

from apm.cli.snakemake.jobs import run_as_job
from apm.engine.build_directory import BuildDirectory
from apm.errors import UserError

with run_as_job(snakemake.params.root, Path(snakemake.log[0])):
    build = BuildDirectory(Path(snakemake.input[0]).parent)
    if error_message := build.error_path.read_text(encoding="utf-8"):
        raise UserError(error_message)
