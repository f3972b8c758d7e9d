"""The ways to start the workflow: `apm run`, and another Snakefile that imports it."""

import pytest

import apm
from apm.utils.paths import SNAKEFILE

APM_RUN = ["apm", "run"]


@pytest.fixture(scope="module")
def output_lines(module_project):
    return module_project.run_workflow("custom", program=APM_RUN).splitlines()


def remove_progress(lines):
    return [line for line in lines if " new runs" not in line]


def test_output_starts_with_progress(output_lines):
    assert output_lines[0].endswith(" of 6 new runs")


def test_output_ends_with_summary(output_lines):
    assert output_lines[-3].split()[0] == "tree"
    assert output_lines[-1] == "Report: results/custom/report.html"


def test_output_warns_of_leak(output_lines):
    warning = "mine: The column 'b' gives the answer away"
    assert any(line.startswith(warning) for line in output_lines)


def test_output_is_short(output_lines):
    assert len(remove_progress(output_lines)) < 16


def test_second_run_only_prints_summary(module_project, output_lines):
    output = module_project.run_workflow("custom", program=APM_RUN)
    assert output.splitlines() == remove_progress(output_lines)
    assert "Nothing to be done" in (module_project / "logs/snakemake.log").read_text()


def test_dry_run_ends_with_run_count(project):
    output = project.run_workflow("custom", "--dry-run", program=APM_RUN)
    assert output.splitlines()[-1] == "custom: 6 runs would be fitted."
    assert project.pop_fit_log() == []


@pytest.mark.slow
@pytest.mark.parametrize("prefix", [None, "inner"])
def test_workflow_runs_as_module(project, prefix):
    prefix_line = f"    prefix: {prefix!r}\n" if prefix else ""
    (project / "Snakefile").write_text(
        f"module markets:\n    snakefile: {str(SNAKEFILE)!r}\n    config: config\n{prefix_line}\n"
        "use rule * from markets as markets_*\n"
    )
    project.run_workflow("markets_custom", program=["snakemake"])
    assert len(apm.read_study(project / (prefix or "") / "results/custom").scores) == 6
    assert (project / "resources").exists() == (prefix is None)
