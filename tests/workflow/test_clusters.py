"""Each kind of cluster gives the scores of a local run."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path

import psutil
import pytest
from distributed import Client
from projects import Project, get_last_line, has_ended, start_process, wait_for_output, wait_until

from apm.errors import UserError
from apm.utils.paths import WORKFLOW_ROOT

pytestmark = pytest.mark.slow

DASK_EXECUTABLE = Path(sys.executable).with_name("dask")
LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
POLLING_OPTIONS = ("--seconds-between-status-checks", "1")
SLURM_OPTIONS = (
    *("--profile", WORKFLOW_ROOT / "profiles/slurm"),
    # This Slurm has no accounting, so `sacct` cannot report a job's status.
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "2"),
    *POLLING_OPTIONS,
)
JOBQUEUE_CONFIG = {
    "kind": "slurm",
    "jobs": 1,
    "options": {"cores": 1, "memory": "1GB", "scheduler_options": {"host": "127.0.0.1"}},
}


class DaskCluster:
    """`dask scheduler` and `dask worker` processes, in a directory that holds no data."""

    def __init__(self, exit_stack, directory):
        self._exit_stack = exit_stack
        self._directory = directory
        path = directory / "scheduler.json"
        self._start_dask("scheduler", "--port", "0", "--scheduler-file", path)
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))
        self.address = json.loads(path.read_text())["address"]

    def add_worker(self, module_directory):
        environment = os.environ | {"PYTHONPATH": f"{module_directory}{os.pathsep}{WORKFLOW_ROOT}"}
        options = ("--nthreads", "1", "--no-nanny")
        return self._start_dask("worker", self.address, *options, env=environment)

    def _start_dask(self, *arguments, **options):
        command = [DASK_EXECUTABLE, *arguments, *LOOPBACK_OPTIONS]
        process = start_process(command, self._directory, stdout=subprocess.DEVNULL, **options)
        return self._exit_stack.enter_context(process)


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as exit_stack:
        yield DaskCluster(exit_stack, tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="module")
def slurm_wrapper():
    """A command that runs its arguments beside a one-node Slurm."""
    command = WORKFLOW_ROOT.parent / "shared" / "local-slurm"
    if not command.exists():
        pytest.skip("needs ../shared/local-slurm, which starts a one-node Slurm")
    result = subprocess.run([command, "true"], capture_output=True, text=True, timeout=600)
    if result.returncode:
        pytest.skip(f"Slurm does not start here: {result.stderr[-200:]}")
    return [command]


@pytest.fixture(scope="module")
def jobqueue_observations(tmp_path_factory, slurm_wrapper):
    directory = tmp_path_factory.mktemp("jobqueue")
    (directory / "resources").mkdir()
    script_path = Path(__file__).with_name("inspect_jobqueue.py")
    command = [*slurm_wrapper, sys.executable, script_path, json.dumps(JOBQUEUE_CONFIG)]
    with start_process(command, directory, stdout=subprocess.PIPE) as process:
        wait_for_output(process)
    return json.loads((directory / "observed.json").read_text())


def test_killed_worker_is_replaced(project, reference_project, cluster):
    workers = [cluster.add_worker(project.directory) for _ in range(2)]
    (project / "gate").touch()
    with project.start_workflow("gated", dask={"scheduler": cluster.address}) as workflow:
        blocked_process = psutil.Process(project.wait_for_blocked_fits(2)[0])
        ancestor_pids = {parent.pid for parent in blocked_process.parents()}
        next(worker for worker in workers if worker.pid in ancestor_pids).kill()
        wait_until(lambda: has_ended(blocked_process))
        (project / "gate").unlink()
        wait_for_output(workflow)
    project.assert_same_scores(reference_project)


def test_worker_reloads_edited_code(project, cluster):
    cluster.add_worker(project.directory)
    dask_config = {"scheduler": cluster.address}
    project.run_study(dask=dask_config)
    assert project.pop_fit_log() == ["Tree 3"] * 6
    module_path = project / "lab.py"
    module_path.write_text(module_path.read_text().replace("depth=3", "depth=1"))
    project.run_study(dask=dask_config)
    assert project.pop_fit_log() == ["Tree 1"] * 6


def test_losing_last_worker_times_out(project, cluster):
    worker = cluster.add_worker(project.directory)
    dask_config = {"scheduler": cluster.address, "wait_seconds": 5}
    with project.block_fits(), project.start_workflow("gated", dask=dask_config) as workflow:
        project.wait_for_blocked_fits()
        worker.kill()
        output = wait_for_output(workflow, should_fail=True)
        assert "No Dask worker arrived in 5 s" in get_last_line(output)
    assert not (project / "results/gated/report.html").exists()


def test_mismatched_worker_is_rejected(project, cluster, checkout):
    with (checkout / "apm/market/solvers/linear.py").open("a") as file:
        file.write("EDITED = 1\n")
    cluster.add_worker(checkout)
    with pytest.raises(UserError, match="Install the same on both"):
        project.run_study(dask={"scheduler": cluster.address})


def test_cluster_without_workers_times_out(project, cluster):
    with pytest.raises(UserError, match=r"No Dask worker arrived in 2 s\. Check that"):
        project.run_study(dask={"scheduler": cluster.address, "wait_seconds": 2})


def test_unreachable_scheduler_is_reported(project):
    with socket.socket() as closed_socket:  # bound but not listening, so it refuses connections
        closed_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_socket.getsockname()[1]}"
        with pytest.raises(UserError, match=f"No Dask scheduler answers at {address}"):
            project.run_study(dask={"scheduler": address, "wait_seconds": 1})


def test_slurm_profile(project, reference_project, slurm_wrapper):
    output = project.run_workflow("gated", *SLURM_OPTIONS, wrapper=slurm_wrapper, runs_per_job=6)
    assert output.count("has been submitted with SLURM jobid") == 2
    project.assert_same_scores(reference_project)


def test_slurm_gives_same_tuned_scores(project, tmp_path_factory, slurm_wrapper):
    methods = {
        "tuned": {"estimator": "lab.Tree", "search": {"space": {"depth": [1, 2, 4]}}},
        "wide": {"base": "linear", "resources": {"threads": 2, "memory_mb": 1234}},
        "pooled": {"ensemble": {"members": ["tuned", "wide"]}},
    }
    overrides = {"methods": methods, "studies": {"custom": {"methods": list(methods)}}}
    local_project = Project(tmp_path_factory.mktemp("local"))
    local_results = local_project.score_study(core_count=2, **overrides)
    output = project.run_workflow("custom", *SLURM_OPTIONS, wrapper=slurm_wrapper, **overrides)
    assert output.count("has been submitted with SLURM jobid") == 2
    assert "mem_mb=1634" in output
    project.assert_same_scores(local_project, "custom")
    assert project.read_results("custom").ensembles.equals(local_results.ensembles)


def test_gpu_request_reaches_slurm(project, slurm_wrapper):
    """This Slurm has no GPU, and so rejects the job."""
    methods = {"tree": {"resources": {"gpus": 2}}}
    options = {"wrapper": slurm_wrapper, "should_fail": True, "methods": methods}
    output = project.run_workflow("custom", *SLURM_OPTIONS, "--retries", "0", **options)
    assert "--gpus=2" in output
    assert project.pop_fit_log() == []


def test_remote_worker_assigns_its_gpu(project, cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cluster.add_worker(project.directory)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    cluster.add_worker(project.directory)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    method = {"estimator": "lab.Allocated", "params": {"name": "tree"}, "resources": {"gpus": 1}}
    project.score_study(dask={"scheduler": cluster.address}, methods={"tree": method})
    lines = (project / "allocations").read_text().splitlines()
    assert [json.loads(line)["gpus"] for line in lines] == ["3"] * 6


def test_generic_profile_retries_killed_job(project, reference_project, slurm_wrapper):
    submit = "sbatch --parsable -c {threads} --mem {resources.mem_mb} -t {resources.runtime}"
    status = "sh -c 'squeue -h -j $0 2>/dev/null | grep -q . && echo running || echo success'"
    options = [
        *("--profile", WORKFLOW_ROOT / "profiles/cluster-generic"),
        *("--cluster-generic-submit-cmd", submit),
        *("--cluster-generic-status-cmd", status),
        *("--cluster-generic-cancel-cmd", "scancel"),
        *("--latency-wait", "1"),
        *("--max-threads", "2"),
        *POLLING_OPTIONS,
    ]
    (project / "gate").touch()
    with project.start_workflow("gated", *options, wrapper=slurm_wrapper) as workflow:
        # Kill the job's processes, as the scheduler would.
        ancestors = psutil.Process(project.wait_for_blocked_fits()[0]).parents()
        for process in takewhile(lambda parent: "slurmstepd" not in parent.name(), ancestors):
            with suppress(psutil.Error):
                process.kill()
        (project / "gate").unlink()
        wait_for_output(workflow)
    assert len(list(project.directory.glob("slurm-*.out"))) == 2
    project.assert_same_scores(reference_project)


def test_jobqueue_workers(project, reference_project, slurm_wrapper):
    project.run_workflow("gated", dask={"jobqueue": JOBQUEUE_CONFIG}, wrapper=slurm_wrapper)
    assert len(list(project.directory.glob("logs/dask/*.err"))) == 1
    project.assert_same_scores(reference_project)


def test_jobqueue_accepts_only_owner(jobqueue_observations):
    assert jobqueue_observations["accepts_owner"]
    assert not jobqueue_observations["accepts_plain_tcp"]
    assert not jobqueue_observations["accepts_other_keys"]


def test_jobqueue_keys_are_private(jobqueue_observations):
    assert set(jobqueue_observations["key_modes"]) == {0o600}


def test_jobqueue_serves_no_http(jobqueue_observations):
    ports_by_address = jobqueue_observations["ports"]
    assert len(ports_by_address) == 2
    for address, ports in ports_by_address.items():
        assert {f"tls://127.0.0.1:{port}" for port in ports} == {address}
