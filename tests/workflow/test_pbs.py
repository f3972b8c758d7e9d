"""The generic profile and dask-jobqueue, against shell scripts that stand in for PBS."""

import os
import signal
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
from projects import wait_for_output

from apm.config.merging import read_config_file
from apm.utils.paths import WORKFLOW_ROOT

PROFILE = read_config_file(WORKFLOW_ROOT / "profiles/cluster-generic/config.yaml")


@pytest.fixture
def install_command(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo '    job_state = R'", "running"),
        ("echo '    job_state = F'", "success"),
        ("echo 'qstat: Unknown Job Id 12.server' >&2; exit 153", "success"),
        ("echo 'qstat: 12.server Job has finished, use -x or -H' >&2; exit 35", "success"),
        ("echo 'qstat: cannot connect to server' >&2; exit 1", "running"),
    ],
)
def test_status_command(install_command, script, expected):
    install_command("qstat", script)
    command = f"{PROFILE['cluster-generic-status-cmd']} 12.server"
    assert subprocess.check_output(command, shell=True, text=True) == f"{expected}\n"


@pytest.mark.parametrize(("gpu_count", "expected"), [(0, "mem=900mb "), (2, "mem=900mb:ngpus=2 ")])
def test_submit_command_requests_gpus(install_command, gpu_count, expected):
    install_command("qsub", 'echo "$@"')
    resources = SimpleNamespace(mem_mb=900, runtime=1, gpu=gpu_count)
    command = PROFILE["cluster-generic-submit-cmd"].format(threads=1, resources=resources)
    assert expected in subprocess.check_output(command, shell=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("process_count", [1, 2])
def test_jobqueue_replaces_expired_job(project, reference_project, install_command, process_count):
    """As PBS does, the mock starts each job outside the working directory."""
    ids_path = project / "job_ids"
    install_command(
        "qsub",
        'script="$PWD/job$$.sh"; cp "$1" "$script"; cd /\n'
        'setsid bash "$script" >"$script.log" 2>&1 </dev/null &\n'
        f'echo $! >>"{ids_path}"; echo $!.server',
    )
    install_command("qdel", 'kill -TERM -"${1%.server}"')
    options = {"cores": process_count, "processes": process_count, "memory": "4GB"}
    options["scheduler_options"] = {"host": "127.0.0.1"}
    dask_config = {"wait_seconds": 90, "jobqueue": {"kind": "pbs", "jobs": 1, "options": options}}
    (project / "gate").touch()
    try:
        with project.start_workflow("gated", dask=dask_config) as workflow:
            project.wait_for_blocked_fits()
            os.killpg(int(ids_path.read_text()), signal.SIGTERM)
            (project / "gate").unlink()
            wait_for_output(workflow)
    finally:
        for job_id in ids_path.read_text().split():
            with suppress(ProcessLookupError):
                os.killpg(int(job_id), signal.SIGKILL)
    assert len(ids_path.read_text().split()) == 2
    project.assert_same_scores(reference_project)
