"""A working directory with small data sets and a small config, in which tests run studies."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

import apm
from apm.config.merging import merge_configs
from apm.engine.score_table import MEMORY_COLUMN, TIME_COLUMNS
from apm.studies.config import load_config
from apm.studies.driver import StudyDriver
from apm.studies.registry import define_study
from apm.studies.study import get_output_directory
from apm.utils.paths import WORKFLOW_ROOT
from apm.utils.workspace import Workspace

MIN_REPETITIONS = {"repetitions": 2, "large_repetitions": 2, "synthetic_repetitions": 2}
SMALL_CONFIG = {
    "mirror": "mirror",
    "synthetic": {"levels": 5, "repetitions": 3, "trees": 20},
    "real": {"repetitions": 3, "trees": 20, "run": ["fetched", "mine"]},
    "offline": {"run": ["iris"]},
    "tutorial": {"dataset": None},
    "compare": {
        **MIN_REPETITIONS,
        "methods": ["markets", "market", "forest"],
        "synthetic_methods": ["markets"],
    },
    "ablation": {
        **MIN_REPETITIONS,
        "run": ["untrained"],
        "variants": {"untrained": {"description": "No passes", "settings": {"epochs": 0}}},
    },
    "methods": {"tree": {"estimator": "lab.Tree"}, "gated": {"estimator": "lab.Gated"}},
    "studies": {
        "custom": {"datasets": ["mine", "iris"], "methods": ["tree"], "splits": {"folds": 3}},
        "gated": {"datasets": ["mine"], "methods": ["markets", "gated"], "splits": {"folds": 6}},
    },
}


class Project:
    """The keyword arguments `overrides` of its methods are merged over `SMALL_CONFIG`."""

    def __init__(self, directory, checkout=WORKFLOW_ROOT):
        self.directory = directory
        self.checkout = checkout
        self.user_file = directory / "my {own} data.csv"
        mirror_file = directory / "mirror" / "fetched.data"
        mirror_file.parent.mkdir(parents=True)

        rng = np.random.default_rng(0)
        X = rng.normal(size=(200, 3)).round(3)
        frame = pd.DataFrame(X, columns=list("abc"))
        noisy_labels = X[:, 0] + rng.normal(size=200) / 3 > 0
        frame.assign(y=noisy_labels).to_csv(mirror_file, index=False, header=False)
        frame.assign(y=np.where(X[:, 1] > 0, "up", "down")).to_csv(self.user_file, index=False)
        shutil.copy(Path(__file__).with_name("lab_source.py"), directory / "lab.py")

        sha256 = hashlib.sha256(mirror_file.read_bytes()).hexdigest()
        download = {"path": mirror_file.name, "rows": 200, "sha256": sha256}
        layout = {"separator": "comma", "columns": 4, "label": 3, "classes": 2}
        datasets = {
            "fetched": {"train": [download], **layout},
            "mine": {"file": str(self.user_file), "target": "y"},
        }
        self.config = {**SMALL_CONFIG, "datasets": datasets}

    def __truediv__(self, path):
        return self.directory / path

    @contextmanager
    def start_workflow(self, *arguments, cores=2, wrapper=(), program=None, **overrides):
        """Start Snakemake or another module `program`, as arguments of any `wrapper` command."""
        (self / "tiny.yaml").write_text(yaml.safe_dump(merge_configs(self.config, overrides)))
        program = program or ["snakemake", "-s", self.checkout / "Snakefile"]
        command = [*wrapper, sys.executable, "-m", *program, *arguments]
        command += ["--cores", cores, "--configfile", "tiny.yaml"]
        with start_process(command, self.directory, stdout=subprocess.PIPE) as process:
            yield process

    def run_workflow(self, *arguments, should_fail=False, **options):
        with self.start_workflow(*arguments, **options) as process:
            return wait_for_output(process, should_fail)

    @contextmanager
    def open_driver(self, name="custom", **overrides):
        """Yield a study's driver in this process, which is faster than starting Snakemake."""
        # The config's relative paths, such as `mirror`, start at the working directory.
        with chdir(self.directory), Workspace() as workspace:
            study = define_study(load_config(merge_configs(self.config, overrides)), name)
            workspace.logs_directory.mkdir(exist_ok=True)
            yield StudyDriver(workspace, study, log_path=workspace.logs_directory / "workers.log")

    def run_study(self, name="custom", *, include_report=True, core_count=1, **overrides):
        with self.open_driver(name, **overrides) as driver:
            directory = get_output_directory(Path("results"), name)
            driver.run(directory, core_count, include_report=include_report)
        return self.read_results(name)

    def score_study(self, name="custom", **options):
        """Run without the report, whose figures take most of a small study's time."""
        return self.run_study(name, include_report=False, **options)

    def make_plan(self, name="custom", max_job_count=1, **overrides):
        with self.open_driver(name, **overrides) as driver:
            driver.plan(core_count=1, max_job_count=max_job_count)
            return driver.read_plan()

    def list_pending_pairs(self, name="custom", **overrides):
        """Return the pairs of data set and method that have runs to fit."""
        plan = self.make_plan(name, **overrides)
        groups = [plan.groups[runs.group_index] for job in plan.jobs for runs in job]
        return {(group.dataset.name, group.method.names[0]) for group in groups}

    def pop_fit_log(self):
        """Return the lines that the methods in lab.py have logged since the last call."""
        path = self / "fits"
        lines = path.read_text().splitlines() if path.exists() else []
        path.write_text("")
        return lines

    def read_results(self, name):
        return apm.read_study(get_output_directory(self / "results", name))

    def read_scores(self, name):
        return self.read_results(name).scores.drop(columns=[*TIME_COLUMNS, MEMORY_COLUMN])

    def assert_same_scores(self, other, name="gated"):
        scores = self.read_scores(name)
        assert set(scores["status"]) == {"ok"}
        pd.testing.assert_frame_equal(scores, other.read_scores(name), check_exact=True)

    @contextmanager
    def block_fits(self):
        """Block the later fits of the method `gated`."""
        (self / "gate").touch()
        try:
            yield
        finally:
            (self / "gate").unlink()

    def wait_for_blocked_fits(self, count=1):
        """Wait until `count` processes are blocked, and return their process ids."""
        wait_until(lambda: len(list(self.directory.glob("fit-*.json"))) >= count)
        return [int(path.stem.removeprefix("fit-")) for path in self.directory.glob("fit-*.json")]


@contextmanager
def start_process(command, directory, **options):
    """Run a command in a new process group, which is killed when the block ends."""
    directory.mkdir(exist_ok=True)
    options = {"stderr": subprocess.STDOUT, "text": True, "start_new_session": True, **options}
    with subprocess.Popen(list(map(str, command)), cwd=directory, **options) as process:
        try:
            yield process
        finally:
            # SIGTERM comes first, so that a cluster can stop its daemons.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_output(process, should_fail=False):
    output = process.communicate(timeout=600)[0]
    assert bool(process.returncode) == should_fail, output[-5000:]
    return output


def get_last_line(output):
    return output.strip().splitlines()[-1]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was false for {timeout_seconds} s."
        time.sleep(0.1)
