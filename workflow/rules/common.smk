import atexit
import os
import sys
import time
from functools import cache
from pathlib import Path

# In a checkout, this process and its jobs run the code beside the Snakefile, installed or not.
CHECKOUT = Path(str(workflow.current_basedir)).parents[1]
if (CHECKOUT / "apm").is_dir():
    sys.path.insert(0, str(CHECKOUT))
    search_path = filter(None, [str(CHECKOUT), os.getenv("PYTHONPATH")])
    os.environ.update(PYTHONPATH=os.pathsep.join(search_path))

from apm.cli.snakemake.lifetime import bind_snakemake_to_launcher
from apm.cli.snakemake.markers import BUILD_PREFIX, ERROR_PREFIX
from apm.cli.snakemake.resources import (
    count_job_threads,
    estimate_job_memory_mb,
    estimate_job_minutes,
)
from apm.engine.build_directory import JOBS_FILE_NAME
from apm.engine.job_log import list_logged_errors
from apm.engine.job_manifest import JobManifest
from apm.errors import UserError
from apm.studies.config import load_config
from apm.studies.registry import define_study, list_study_names
from apm.studies.study import COMMON_FILES, PAGE_FILE, get_output_directory
from apm.utils.workspace import Workspace

START_TIME = time.time()
# As a module with a `prefix`, Snakemake puts every path that a rule declares below `ROOT`.
ROOT = Path(workflow.modifier.path_modifier.replace_prefix("resources")).parent
WORKSPACE = Workspace(ROOT, module_directory=Path())
DECLARED_PATHS = Workspace()
BUILD_PATTERN = f"{DECLARED_PATHS.builds_directory}/{{study}}/{{build}}"
JOBS_PATTERN = f"{BUILD_PATTERN}/{JOBS_FILE_NAME}"


def call_or_exit(function, *arguments):
    """Print a `UserError` as one line. Snakemake would show it inside a traceback."""
    try:
        return function(*arguments)
    except UserError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        os._exit(1)


if workflow.is_main_process:
    bind_snakemake_to_launcher()
CONFIG = call_or_exit(load_config, config, workflow.config_settings.config_args or ())
STUDIES = {name: define_study(CONFIG, name) for name in list_study_names(CONFIG)}


wildcard_constraints:
    study="[^/]+",
    build="[^/]+",
    job=r"\d+",


onstart:
    call_or_exit(WORKSPACE.lock)


onerror:
    # Printed at exit, so that they follow Snakemake's own messages.
    for message in reversed(list_logged_errors(WORKSPACE.logs_directory, START_TIME)):
        atexit.register(print, f"{ERROR_PREFIX}{message}", file=sys.stderr)


@cache
def get_build_path(name):
    build = call_or_exit(STUDIES[name].resolve_build, WORKSPACE)
    print(f"{BUILD_PREFIX}{build.path}", file=sys.stderr)
    if workflow.dryrun and workflow.output_settings.dryrun:
        print_run_count(name)
    return build.path.relative_to(ROOT)


def print_run_count(name):
    from apm.studies.dry_run import describe_pending_runs

    # Printed at exit, so that it follows Snakemake's list of jobs.
    atexit.register(print, call_or_exit(describe_pending_runs, STUDIES[name], WORKSPACE))


def make_untracked_param(function):
    """Snakemake reruns no job for a param whose function takes `output`. The build tracks ours."""
    return lambda wildcards, output: function(wildcards)


def is_on_cluster():
    return workflow.non_local_exec or workflow.remote_exec


def get_max_job_count():
    """One job can keep a machine or a Dask cluster busy, and each further one starts slowly."""
    return (workflow.nodes or 100) if is_on_cluster() and CONFIG.dask.is_local else 1


@cache
def read_jobs(path, modification_time):
    return JobManifest.read(path).jobs


def list_jobs(path):
    return read_jobs(path, path.stat().st_mtime_ns)


def get_job(wildcards):
    return list_jobs(ROOT / JOBS_PATTERN.format(**wildcards))[int(wildcards.job)]


def count_scoring_threads(wildcards):
    if not CONFIG.dask.is_local:
        return 1
    job = get_job(wildcards)
    return count_job_threads(job) if is_on_cluster() else job.max_thread_count


def count_scoring_gpus(wildcards):
    return get_job(wildcards).gpus_per_run if CONFIG.dask.is_local else 0


def scale_by_attempt(estimate):
    """A job's second attempt requests twice as much."""
    return lambda wildcards, threads, attempt: attempt * estimate(get_job(wildcards), threads)


def list_scoring_outputs(name):
    build_path = get_build_path(name)
    checkpoints.plan.get(study=name, build=build_path.name)
    jobs_path = build_path / JOBS_FILE_NAME
    job_indices = range(len(list_jobs(ROOT / jobs_path)))
    return [str(jobs_path), *(str(build_path / f"{index}.done") for index in job_indices)]


def list_build_outputs(name):
    """The plan is listed too, so that an outdated report never satisfies a study's target."""
    return [str(get_build_path(name) / file) for file in (JOBS_FILE_NAME, "checked")]


def get_page_path(name):
    return str(get_output_directory(DECLARED_PATHS.results_directory, name) / PAGE_FILE)


def list_report_files(name):
    """The page comes first. Each figure is a PDF, and a PNG for `snakemake --report`."""
    directory = get_output_directory(DECLARED_PATHS.results_directory, name)
    outputs = STUDIES[name].list_outputs()
    files = [report(get_page_path(name), caption="../report/page.rst", category=name)]
    files.extend(f"{directory}/{file}" for file in [*COMMON_FILES, *outputs.files])
    for figure in outputs.figure_captions:
        stem = f"{directory}/figures/{figure}"
        files.append(f"{stem}.pdf")
        files.append(report(f"{stem}.png", caption="../report/figure.rst", category=name))
    return files
