"""What a run is allocated, and what it is measured to use."""

import json
import sys
from itertools import combinations

import pandas as pd
import pytest
from distributed.system import MEMORY_LIMIT
from projects import Project

from apm.cli.snakemake.resources import count_job_threads, estimate_job_memory_mb
from apm.engine.workers.devices import list_gpu_ids
from apm.studies.dry_run import describe_pending_runs
from apm.utils.workspace import Workspace

CORE_COUNT = 3


def configure_methods(project, requests, fold_count=4, **params):
    methods = {
        name: {"estimator": "lab.Allocated", "params": {"name": name, **params}, "resources": keys}
        for name, keys in requests.items()
    }
    section = {"datasets": ["iris"], "methods": list(methods), "splits": {"folds": fold_count}}
    project.config |= {"methods": methods, "studies": {"custom": section}}


def read_allocations(project):
    lines = (project / "allocations").read_text().splitlines()
    return pd.DataFrame(map(json.loads, lines))


def list_overlapping_pairs(allocations):
    return [
        (first, second)
        for first, second in combinations(allocations.itertuples(), 2)
        if first.start < second.end and second.start < first.end
    ]


@pytest.fixture(scope="module")
def allocations(tmp_path_factory):
    """The study runs on a machine that claims to have the GPUs 5 and 7."""
    project = Project(tmp_path_factory.mktemp("allocated"))
    requests = {"one": {"gpus": 1}, "both": {"gpus": 2}, "wide": {"threads": 2}, "plain": {}}
    configure_methods(project, requests)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
        assert project.score_study(core_count=CORE_COUNT).failures.empty
    return read_allocations(project)


def test_runs_get_requested_gpus(allocations):
    gpus = allocations.groupby("method")["gpus"].agg(set)
    assert gpus["one"] <= {"5", "7"}
    assert gpus.drop("one").to_dict() == {"both": {"5,7"}, "wide": {""}, "plain": {""}}


def test_no_gpu_is_shared(allocations):
    pairs = list_overlapping_pairs(allocations)
    assert pairs
    for first, second in pairs:
        assert set(first.gpus.replace(",", "")).isdisjoint(second.gpus)


def test_runs_get_requested_threads(allocations):
    threads = allocations.groupby("method")["threads"].agg(set).to_dict()
    assert threads == {"one": {1}, "both": {1}, "wide": {2}, "plain": {1}}


def test_cores_are_not_oversubscribed(allocations):
    for start_time in allocations["start"]:
        is_active = (allocations["start"] <= start_time) & (start_time < allocations["end"])
        assert allocations.loc[is_active, "threads"].sum() <= CORE_COUNT


def test_large_memory_request_runs_alone(project):
    configure_methods(project, {"large": {"memory_mb": 2 * MEMORY_LIMIT // 10**6}})
    assert project.score_study(core_count=CORE_COUNT).failures.empty
    assert list_overlapping_pairs(read_allocations(project)) == []


def test_missing_gpu_fails_its_runs(project, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    configure_methods(project, {"gpu": {"gpus": 1}, "wide": {"threads": 8}}, fold_count=2)
    (failure,) = project.score_study().failures.itertuples()
    assert (failure.method, failure.runs) == ("gpu", 2)
    assert "requests 1 GPU, but no worker has more than 0" in failure.cause
    assert "wide requests 8 threads, and gets the 1 that" in capsys.readouterr().err


def test_gpus_are_listed_by_nvidia_smi(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert list_gpu_ids() == ["GPU-a", "GPU-b"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_wall_time_and_memory_are_recorded(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    configure_methods(project, {"large": {}, "small": {}}, fold_count=2)
    project.config["methods"]["large"]["params"]["memory_mb"] = 300
    scores = project.score_study().scores.groupby("method")
    assert scores["fit_wall_seconds"].min().ge(0.3).all()
    assert scores["fit_seconds"].max()["small"] < 0.25
    peaks = scores["peak_memory_mb"].max()
    assert peaks["large"] - peaks["small"] == pytest.approx(300, abs=40)
    assert set(read_allocations(project)["gpus"]) == {"5"}  # No method requests a GPU.


def test_cluster_jobs_have_one_request_each(project):
    requests = {"gpu": {"gpus": 1, "threads": 2}, "large": {"memory_mb": 50_000}, "plain": {}}
    configure_methods(project, requests)
    with project.open_driver() as driver:
        jobs = driver.plan(core_count=1, max_job_count=10)
    plain, large, gpu = sorted(jobs, key=lambda job: (job.gpus_per_run, job.worker_memory_mb))
    assert [job.run_count for job in jobs] == [4] * 3
    assert (gpu.gpus_per_run, count_job_threads(gpu)) == (1, 2)
    assert (count_job_threads(large), estimate_job_memory_mb(large, 1)) == (1, 50_400)
    assert plain.worker_memory_mb < 1000


def test_dry_run_counts_pending_runs(project):
    def describe(**overrides):
        with project.open_driver(**overrides) as driver:
            return describe_pending_runs(driver.study, Workspace())

    assert describe() == "custom: 6 runs would be fitted."
    assert project.pop_fit_log() == []
    project.score_study()
    assert describe() == "custom: 0 runs would be fitted."
    search = {"space": {"depth": [1, 2]}}
    assert describe(methods={"tree": {"search": search}}) == (
        "custom: 24 runs would be fitted. Of those, 12 fit 5 validation folds each."
    )
