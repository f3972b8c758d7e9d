"""Installs into new environments, outside the checkout. These need git and a package index."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_wine

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SMALL_CONFIG = """
synthetic: {levels: 2, repetitions: 2}
real: {repetitions: 2}
offline: {run: [iris]}
"""
FIT_SCRIPT = """
from sklearn.datasets import load_iris
import apm
X, y = load_iris(return_X_y=True)
print(apm.MarketClassifier(random_state=0).fit(X, y).score(X, y), apm.__file__)
"""


class Installation:
    """A virtual environment inside a working directory. Its programs are not on PATH."""

    def __init__(self, directory, requirement):
        self.directory = directory
        run_uv("venv", "--python", sys.executable, directory / "env")
        options = ["--python", directory / "env", "--constraint", ROOT / "envs/requirements.txt"]
        run_uv("pip", "install", "--compile-bytecode", *options, requirement)

    def run_program(self, program, *arguments, exit_code=0):
        command = [self.directory / "env" / "bin" / program, *arguments]
        environment = {"PATH": os.defpath, "HOME": str(self.directory)}
        result = subprocess.run(
            command, cwd=self.directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == exit_code, result.stderr
        return result.stdout + result.stderr


def run_uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def package_urls(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run_uv("build", ROOT, "--out-dir", directory)  # The wheel is built from the source archive.
    return {"wheel": next(directory.glob("*.whl")).as_uri(), "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(scope="module")
def library_installation(package_urls, tmp_path_factory):
    requirement = f"artificial-prediction-markets @ {package_urls['wheel']}"
    return Installation(tmp_path_factory.mktemp("library"), requirement)


@pytest.fixture(scope="module")
def first_fit_output(library_installation):
    return library_installation.run_program("python", "-c", FIT_SCRIPT)


@pytest.fixture(scope="module", params=["wheel", "git"])
def workflow_installation(request, package_urls, tmp_path_factory):
    requirement = f"artificial-prediction-markets[workflow] @ {package_urls[request.param]}"
    return Installation(tmp_path_factory.mktemp("workflow"), requirement)


def test_estimators_need_no_extra(library_installation, first_fit_output):
    accuracy, package_path = first_fit_output.splitlines()[0].split()
    assert float(accuracy) > 0.9
    assert Path(package_path).is_relative_to(library_installation.directory)


def test_compilation_notice_appears_once(library_installation, first_fit_output):
    _, notice = first_fit_output.splitlines()
    assert notice.startswith("apm is compiling its kernels")
    assert "compiling" not in library_installation.run_program("python", "-c", FIT_SCRIPT)


def test_config_needs_no_extra(library_installation):
    assert "seed:" in library_installation.run_program("apm", "config")


@pytest.mark.parametrize("command_line", ["run", "evaluate a.csv --target y --out out"])
def test_missing_extra_error(library_installation, command_line):
    output = library_installation.run_program("apm", *command_line.split(), exit_code=1)
    (line,) = output.splitlines()
    assert 'pip install "artificial-prediction-markets[workflow]"' in line


def test_installed_workflow(workflow_installation):
    directory = workflow_installation.directory
    (directory / "small.yaml").write_text(SMALL_CONFIG)
    workflow_installation.run_program("apm", "run", "offline", "--configfile", "small.yaml")
    table1 = pd.read_csv(directory / "results" / "offline" / "tables" / "table1.csv")
    assert table1.query("market == 'CB'")["error"].item() < 20


def test_installed_evaluate(workflow_installation):
    directory = workflow_installation.directory
    load_wine(as_frame=True).frame.to_csv(directory / "wine.csv", index=False)
    options = ["--target", "target", "--out", "out", "--repetitions", "2", "--methods", "market"]
    assert "Verdict:" in workflow_installation.run_program("apm", "evaluate", "wine.csv", *options)
    assert pd.read_csv(directory / "out" / "summary.csv")["error"].max() < 0.15
