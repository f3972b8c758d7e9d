"""Commands that fail or are killed, and the resources that a local run uses."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from projects import get_last_line, has_ended, wait_for_output, wait_until

from apm.utils.workspace import Workspace

pytestmark = pytest.mark.slow

APM_RUN = ["apm", "run"]
WORKER_MODULE = "apm.engine.workers.isolation"


def count_stored_runs(project):
    return sum(path.read_text().count("\n") for path in project.directory.rglob("*.runs"))


def test_invalid_config_starts_no_job(project):
    output = project.run_workflow(should_fail=True, epoch=3)
    assert "Did you mean 'epochs'?" in get_last_line(output)
    assert "Traceback" not in output
    assert not (project / "logs").exists()


def test_unmatched_glob_prints_one_line(project):
    studies = {"custom": {"datasets": ["absent/*.csv"]}}
    output = project.run_workflow("custom", program=APM_RUN, should_fail=True, studies=studies)
    assert output == "Error: config: no file matches 'absent/*.csv', in studies.custom.datasets.\n"


def test_paper_resumes_after_failed_download(project):
    (project / "mirror").rename(project / "moved")
    message = get_last_line(project.run_workflow(should_fail=True))
    assert all(word in message for word in ("incomplete", "'fetched'", "`mirror`", "`offline`"))
    assert "Could not download" in (project / "results/report.html").read_text("utf-8")
    assert "mine" in (project / "results/tables/table1.csv").read_text()

    (project / "moved").rename(project / "mirror")
    project.run_workflow()
    assert "fetched" in (project / "results/tables/table1.csv").read_text()


def test_cached_download_needs_no_mirror(project):
    studies = {"custom": {"datasets": ["fetched", "mine"]}}
    project.run_study(studies=studies)
    for directory in ("mirror", "resources/tables"):
        shutil.rmtree(project / directory)
    assert project.list_pending_pairs(studies=studies) == set()
    assert len(list(project.directory.glob("resources/tables/*/*.parquet"))) == 2


def test_failed_download_is_only_error(project):
    shutil.rmtree(project / "mirror")
    studies = {"custom": {"datasets": ["fetched"]}}
    output = project.run_workflow("custom", program=APM_RUN, should_fail=True, studies=studies)
    errors = [line for line in output.splitlines() if line.startswith("Error")]
    assert len(errors) == 1
    assert "Could not download" in errors[0]


def test_killed_job_resumes(project, reference_project):
    with project.block_fits(), project.start_workflow("gated", cores=1) as workflow:
        (blocked_pid,) = project.wait_for_blocked_fits()
        blocked_process = psutil.Process(blocked_pid)
        job = next(
            parent for parent in blocked_process.parents() if WORKER_MODULE not in parent.cmdline()
        )
        wait_until(lambda: count_stored_runs(project) == 8)
        job.kill()
        assert "A job was killed" in get_last_line(wait_for_output(workflow, should_fail=True))
        wait_until(lambda: has_ended(blocked_process))
    assert len(project.pop_fit_log()) == 3
    project.run_workflow("gated")
    assert len(project.pop_fit_log()) == 4
    project.assert_same_scores(reference_project)


class TestBlockedRun:
    """One `apm run` on two cores, with both of its workers blocked in a fit."""

    @pytest.fixture(scope="class")
    @classmethod
    def descendants(cls, module_project):
        with (
            module_project.block_fits(),
            module_project.start_workflow("gated", program=APM_RUN) as workflow,
        ):
            module_project.wait_for_blocked_fits(2)
            yield psutil.Process(workflow.pid).children(recursive=True)

    def test_opens_no_socket(self, descendants):
        assert [process for process in descendants if process.net_connections("inet")] == []

    def test_starts_one_worker_per_core(self, descendants):
        workers = [process for process in descendants if WORKER_MODULE in process.cmdline()]
        assert sum(process.parent() not in workers for process in workers) == 2

    @pytest.mark.usefixtures("descendants")
    def test_workers_use_one_thread(self, module_project):
        blocked_pid = module_project.wait_for_blocked_fits()[0]
        assert json.loads((module_project / f"fit-{blocked_pid}.json").read_text()) == [1]

    @pytest.mark.usefixtures("descendants")
    def test_rejects_concurrent_run(self, module_project):
        assert "Another run" in module_project.run_workflow("gated", should_fail=True)


def test_sigterm_ends_descendants(project):
    with project.block_fits(), project.start_workflow("gated", program=APM_RUN) as workflow:
        project.wait_for_blocked_fits(2)
        descendants = psutil.Process(workflow.pid).children(recursive=True)
        workflow.terminate()
        output = wait_for_output(workflow, should_fail=True)
        assert "Interrupted. The same command resumes." in get_last_line(output)
        wait_until(lambda: all(map(has_ended, descendants)), timeout_seconds=5)


@pytest.mark.parametrize("program", [APM_RUN, None], ids=["apm run", "snakemake"])
def test_sigkill_ends_descendants(project, program):
    with project.block_fits(), project.start_workflow("gated", program=program) as workflow:
        project.wait_for_blocked_fits()
        descendants = psutil.Process(workflow.pid).children(recursive=True)
        workflow.kill()
        wait_until(lambda: all(map(has_ended, descendants)), timeout_seconds=15)


def test_rejected_submission_is_reported(project):
    message = "sbatch: error: Batch job submission failed: Invalid account"
    (project / "submit.sh").write_text(f"echo '{message}' >&2; exit 1")
    options = [
        "--executor=cluster-generic",
        "--jobs=1",
        "--cluster-generic-submit-cmd=sh submit.sh",
    ]
    output = project.run_workflow("custom", *options, program=APM_RUN, should_fail=True)
    assert "Invalid account" in get_last_line(output)
    assert "killed" not in output


def test_suspension_is_not_timeout(project, reference_project):
    (project / "gate").touch()
    with project.start_workflow("gated", studies={"gated": {"time_limit": 6}}) as workflow:
        project.wait_for_blocked_fits()
        os.killpg(workflow.pid, signal.SIGSTOP)
        time.sleep(7)
        os.killpg(workflow.pid, signal.SIGCONT)
        time.sleep(0.3)
        (project / "gate").unlink()
        wait_for_output(workflow)
    project.assert_same_scores(reference_project)


def test_results_are_never_stale(project):
    def compute_errors(**overrides):
        project.run_workflow("custom", **overrides)
        return list(project.read_scores("custom")["error"])

    shallow_methods = {"tree": {"params": {"depth": 1}}}
    store_directory = project / "resources/runs"
    original_errors = compute_errors()
    store_directory.rename(project / "backup")
    store_directory.touch()  # Nothing can be stored, as on a full disk.
    project.run_workflow("custom", should_fail=True, methods=shallow_methods)
    store_directory.unlink()
    (project / "backup").rename(store_directory)
    assert compute_errors(methods=shallow_methods) != original_errors

    project.pop_fit_log()
    assert compute_errors() == original_errors
    assert project.pop_fit_log() == []


def test_unsupported_lock_is_ignored(tmp_path, monkeypatch):
    def raise_no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    with Workspace(tmp_path) as workspace:
        with monkeypatch.context() as patch:
            patch.setattr("fcntl.flock", raise_no_locks)
            workspace.lock()
        script = "from apm.utils.workspace import Workspace; Workspace().lock()"
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
