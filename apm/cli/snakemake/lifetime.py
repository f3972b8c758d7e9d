"""Ends Snakemake when `apm run` is killed, and a local job when Snakemake is."""

import os

import psutil

from apm.utils.processes import call_after_exit, interrupt_process_tree, kill_process_tree

LAUNCHER_PID_VARIABLE = "APM_LAUNCHER_PID"
_SNAKEMAKE_PID_VARIABLE = "APM_SNAKEMAKE_PID"
_CANCEL_TIMEOUT_SECONDS = 5  # for Snakemake to cancel its jobs on a cluster


def bind_snakemake_to_launcher() -> None:
    """Call this in Snakemake's main process."""
    os.environ[_SNAKEMAKE_PID_VARIABLE] = str(os.getpid())
    launcher_pid = os.environ.pop(LAUNCHER_PID_VARIABLE, None)
    if launcher_pid is None:
        return
    launcher = _find_ancestor(launcher_pid)
    if launcher is None:  # It has already ended, and no job has started.
        os._exit(1)
    call_after_exit(
        launcher, lambda: interrupt_process_tree(psutil.Process(), _CANCEL_TIMEOUT_SECONDS)
    )


def bind_job_to_snakemake() -> None:
    """Call this in a job's process. On a cluster, Snakemake is not its ancestor."""
    snakemake = _find_ancestor(os.environ.get(_SNAKEMAKE_PID_VARIABLE))
    if snakemake is not None:
        call_after_exit(snakemake, lambda: kill_process_tree(os.getpid()))


def _find_ancestor(pid: str | None) -> psutil.Process | None:
    return next((parent for parent in psutil.Process().parents() if str(parent.pid) == pid), None)
