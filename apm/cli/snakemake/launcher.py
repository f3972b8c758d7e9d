"""`apm run`: start Snakemake on the workflow that is installed with this package."""

import argparse
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from apm.cli.snakemake.lifetime import LAUNCHER_PID_VARIABLE
from apm.cli.snakemake.markers import ERROR_PREFIX
from apm.cli.snakemake.monitor import monitor_snakemake
from apm.utils.paths import SNAKEFILE, WORKFLOW_ROOT
from apm.utils.workspace import Workspace

# With any of these, the user wants Snakemake's own output.
_PASSTHROUGH_OPTIONS = (
    *("-n", "--dry", "--dag", "--rulegraph", "--filegraph", "--d3dag", "--list", "-l", "--lint"),
    *("-S", "--summary", "--detailed-summary", "--report", "--verbose", "-p", "--printshellcmds"),
    *("--debug", "--unlock", "--delete-", "--version", "--print-compilation"),
)
_EXECUTION_OPTIONS = ("--cores", "-c", "--jobs", "-j", "--executor", "-e")


def run_command(options: argparse.Namespace) -> None:
    arguments = add_default_arguments(options.snakemake)
    # -P keeps a file such as random.py in the working directory from hiding Python's own.
    command = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={SNAKEFILE}", *arguments]
    if any(argument.startswith(_PASSTHROUGH_OPTIONS) for argument in arguments):
        sys.exit(subprocess.call(command, env=_make_environment()))
    log_path = Workspace().logs_directory / "snakemake.log"
    log_path.parent.mkdir(exist_ok=True)
    result = monitor_snakemake(command, _make_environment(), log_path)
    for build in result.builds:
        if build.summary_path.exists():
            print(build.summary_path.read_text(encoding="utf-8"), end="", flush=True)
    if result.error_messages:
        sys.exit("\n".join(f"{ERROR_PREFIX}{message}" for message in result.error_messages))


def add_default_arguments(arguments: list[str]) -> list[str]:
    """Resolve the names of profiles, and use all cores unless the user says where to run."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", action="append", default=[])
    options, other_arguments = parser.parse_known_args(arguments)
    profiles = [f"--profile={_find_profile(name)}" for name in options.profile]
    has_execution_option = any(item.startswith(_EXECUTION_OPTIONS) for item in other_arguments)
    # On a cluster, --cores would limit the cores of all jobs together.
    if profiles or has_execution_option or "SNAKEMAKE_PROFILE" in os.environ:
        return [*profiles, *other_arguments]
    return ["--cores=all", *other_arguments]


def _make_environment() -> dict[str, str]:
    """Return the caller's environment, as if this installation had been activated."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, LAUNCHER_PID_VARIABLE: str(os.getpid())}


def _find_profile(name: str) -> str | Path:
    """Return the user's profile of that name, or else the one that is installed with apm."""
    from snakemake.cli import get_profile_dir

    bundled_path = WORKFLOW_ROOT / "profiles" / name.removeprefix("profiles/")
    return bundled_path if bundled_path.is_dir() and get_profile_dir(name) is None else name
