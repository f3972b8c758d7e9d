"""The arguments that `apm run` passes to Snakemake."""

from pathlib import Path

import pytest
from snakemake.cli import parse_args

from apm.cli.arguments import parse_arguments
from apm.cli.snakemake.launcher import add_default_arguments
from apm.utils.paths import SNAKEFILE, WORKFLOW_ROOT


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse_snakemake_options(*arguments):
    snakemake_arguments = add_default_arguments(parse_arguments(["run", *arguments]).snakemake)
    return parse_args([f"--snakefile={SNAKEFILE}", *snakemake_arguments])[1]


def test_options_are_forwarded():
    options = parse_snakemake_options("offline", "-n", "--config", "eta=0.2", "-c", "7")
    assert options.targets == ["offline"]
    assert options.config == ["eta=0.2"]
    assert options.cores == 7
    assert options.dryrun


def test_default_profile_applies():
    assert parse_snakemake_options("offline", "-c", "7").keep_going


def test_cores_have_default():
    assert parse_snakemake_options().cores >= 1


def test_bundled_profile_resolves():
    options = parse_snakemake_options("--profile", "slurm")
    assert options.profile == [str(WORKFLOW_ROOT / "profiles" / "slurm")]
    assert options.executor == "slurm"


def test_user_profile_takes_precedence():
    Path("slurm").mkdir()
    Path("slurm", "config.yaml").write_text("cores: 9\n")
    assert parse_snakemake_options("--profile=slurm").cores == 9
