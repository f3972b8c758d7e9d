"""What the command does without fitting a model: help, `apm config` and errors."""

import subprocess
import sys
from pathlib import Path

import pytest

import apm
from apm.utils.paths import DEFAULT_CONFIG_PATH
from tests.cli.helpers import run_apm

EVALUATE = "evaluate a.csv --target label --out out"
CSV_TEXT = "x,label\n" + "1,a\n2,b\n" * 5


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(CSV_TEXT)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "compare methods on your own table"),
        (["--version"], f"apm {apm.__version__}"),
        (["evaluate", "--help"], "--test-file"),
        (["run", "--help"], "offline"),
    ],
)
def test_help_avoids_slow_imports(arguments, expected):
    command = [sys.executable, "-X", "importtime", "-m", "apm", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert expected in result.stdout
    assert "argparse" in imported_modules
    assert not imported_modules & {"numpy", "pandas", "snakemake", "yaml"}


def test_config_writes_defaults():
    run_apm("config my.yaml")
    assert Path("my.yaml").read_text() == DEFAULT_CONFIG_PATH.read_text()


def test_config_preserves_existing_file():
    with pytest.raises(SystemExit, match=r"a\.csv exists"):
        run_apm("config a.csv")
    assert Path("a.csv").read_text() == CSV_TEXT


@pytest.mark.parametrize(
    ("options", "config_text", "message"),
    [
        ("--target lable", "{}", "no column 'lable'. The nearest is 'label'"),
        ("--methods markte", "{}", "Did you mean 'market'"),
        ("--split time", "{}", "needs --time"),
        ("--test-file b.csv --group x", "{}", "fixes the split"),
        ("--test-file b.csv", "{}", "Cannot read .*b.csv"),
        ("--test-fraction 20", "{}", "test_fraction"),
        ("--out a.csv", "{}", "must be a directory"),
        ("--configfile absent.yaml", "{}", "absent.yaml"),
        ("", "evaluate: [", "not valid YAML"),
        ("", "- 1", "keys and values"),
        ("", "evaluate: 3", "evaluate"),
        ("", "etta: 0.1", "Did you mean 'eta'"),
        ("--methods m", "methods: {m: {estimator: a.B, requires: absent}}", "needs absent"),
    ],
)
def test_invalid_input_fails_early(options, config_text, message):
    Path("my.yaml").write_text(config_text)
    with pytest.raises(SystemExit, match=message) as exit_info:
        run_apm(f"{EVALUATE} --configfile my.yaml {options}")
    assert "\n" not in exit_info.value.code
    assert not Path("out").exists()


def test_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        run_apm(f"{EVALUATE} --repetitions 1")
    (line,) = capsys.readouterr().err.splitlines()
    assert "--repetitions: must be at least 2" in line


@pytest.mark.parametrize("file_name", ["figures/differences.png", "scores.csv"])
@pytest.mark.parametrize("output_directory", ["out", "."])
def test_evaluate_preserves_unrelated_file(file_name, output_directory):
    path = Path(output_directory, file_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    with pytest.raises(SystemExit, match=f"would overwrite {path}"):
        run_apm(f"{EVALUATE} --out {output_directory}")


def test_evaluate_preserves_input_file():
    Path("scores.csv").write_text(CSV_TEXT)
    for file_name in ("verdict.txt", "run.json"):  # These mark a previous run's directory.
        Path(file_name).touch()
    with pytest.raises(SystemExit, match=r"would overwrite scores\.csv"):
        run_apm("evaluate scores.csv --target label --out .")
