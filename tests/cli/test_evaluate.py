"""`apm evaluate` in a subprocess."""

import fcntl
import html
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from projects import has_ended, start_process, wait_until

import apm

INPUT_NAME = "my {table} $x.csv"
OUTPUT_NAME = "my {results}"
USER_MODULE = """
from sklearn.dummy import DummyClassifier

class Prior(DummyClassifier):
    pass
"""
COMMAND = [
    *(sys.executable, "-P", "-m", "apm", "evaluate", INPUT_NAME, "--target", "<y>"),
    *("--out", OUTPUT_NAME, "--repetitions", "4", "--cores", "1", "--methods", "custom.Prior"),
]


def run_evaluate(directory, *options):
    environment = {**os.environ, "PATH": os.defpath}
    return subprocess.run(
        [*COMMAND, *options], cwd=directory, env=environment, capture_output=True, text=True
    )


def read_output_files(directory):
    return {path.name: path.read_bytes() for path in (directory / OUTPUT_NAME).glob("[!.]*.*")}


def read_scores(directory):
    return pd.read_csv(directory / OUTPUT_NAME / "scores.csv")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A quarter of the table's rows are "=no", and `size` alone determines the class."""
    directory = tmp_path_factory.mktemp("user")
    indices = np.arange(80)
    columns = {
        "id": indices,
        "size": np.where(indices % 4, 1, 9) + indices % 7 / 10,
        "town": np.resize(["Bern", "Lyon", ""], 80),
        "<y>": np.where(indices % 4, "yes", "=no"),
    }
    text = pd.DataFrame(columns).to_csv(index=False, sep=";", decimal=",") + "80;1,0;Bern;\n"
    (directory / INPUT_NAME).write_text(text)
    (directory / "custom.py").write_text(USER_MODULE)
    (directory / OUTPUT_NAME / "raw-data").mkdir(parents=True)
    (directory / OUTPUT_NAME / "raw-data" / "notes.txt").write_text("user data")
    return directory


@pytest.fixture(scope="module")
def first_run(input_directory):
    result = run_evaluate(input_directory)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture
def output_directory(first_run, input_directory):
    return input_directory / OUTPUT_NAME


@pytest.fixture
def directory(first_run, input_directory, tmp_path):
    """The first run's working directory, which is restored after the test."""
    shutil.copytree(input_directory, tmp_path / "backup", symlinks=True)
    yield input_directory
    shutil.rmtree(input_directory)
    shutil.move(tmp_path / "backup", input_directory)


def test_scores(output_directory):
    summary = pd.read_csv(output_directory / "summary.csv", index_col="method")
    entropy = -0.25 * np.log(0.25) - 0.75 * np.log(0.75)
    prior_scores = summary.loc["Prior", ["error", "brier", "log_loss"]]
    assert list(prior_scores) == pytest.approx([0.25, 2 * 0.25 * 0.75, entropy])
    assert summary.loc["forest", "error"] == 0
    assert len(pd.read_csv(output_directory / "scores.csv")) == 8


def test_verdict(first_run):
    assert first_run.stdout.startswith("Warning: The column 'size' gives the answer away")
    assert re.search(r"\(guessing\) +25.00% +0.3750 +0.5623 +0.500", first_run.stdout)
    assert "nothing beat the forest" in first_run.stdout


def test_reader_notices(first_run):
    lines = first_run.stderr.strip().splitlines()
    notices = [line for line in lines if not line.startswith("apm is compiling")]  # on first use
    assert notices[:5] == [
        "Read 80 rows, 2 features and 2 classes.",
        "The task is classification, inferred from the target. See --task.",
        "Left out 1 row: no label.",
        "Not learnt from: id (identifier). See --keep.",
        "Running 4 repetitions of each method.",
    ]


def test_snippet_fits_best_method(input_directory, output_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    page = (output_directory / "report.html").read_text("utf-8")
    namespace = {}
    exec(html.unescape(re.search('(?s)<pre id="best">(.*?)</pre>', page)[1]), namespace)
    assert list(namespace["model"].predict(namespace["table"].features[:2])) == ["=no", "yes"]


def test_printed_command_fits_best_method(first_run, input_directory, tmp_path):
    command = shlex.split(first_run.stdout.splitlines()[-1])
    assert command[:7] == ["apm", "fit", INPUT_NAME, "--target", "<y>", "--method", "forest"]
    shutil.copy(input_directory / INPUT_NAME, tmp_path)
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    model = apm.load(tmp_path / OUTPUT_NAME / "model.apm", trusted=True)
    assert list(model.classes_) == ["=no", "yes"]


def test_column_importances(output_directory):
    path = output_directory / "tables" / "importances.csv"
    importances = pd.read_csv(path, index_col=["method", "column"])
    assert importances["least"]["forest", "size"] > 1
    assert importances["most"]["forest", "town"] < 0.1
    assert (importances.loc["Prior"] == 0).all(axis=None)
    assert "Which columns matter" in (output_directory / "report.html").read_text()


def test_user_subdirectory_is_preserved(output_directory):
    assert (output_directory / "raw-data" / "notes.txt").read_text() == "user data"


def test_workspace_is_private(output_directory):
    assert (output_directory / ".apm").stat().st_mode & 0o077 == 0


def test_workspace_retains_no_table(output_directory):
    for path in filter(os.path.isfile, (output_directory / ".apm").rglob("*")):
        assert b"Lyon" not in path.read_bytes()
        assert path.suffix != ".arrays"


@pytest.mark.slow
def test_rerun_reuses_scores(directory):
    previous_files = read_output_files(directory)
    (directory / OUTPUT_NAME / "report.html").unlink()
    assert run_evaluate(directory).returncode == 0
    assert read_output_files(directory) == previous_files  # This includes the timings.


def test_concurrent_run_is_rejected(directory):
    with (directory / OUTPUT_NAME / ".apm" / "resources" / "lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        assert "Another run" in run_evaluate(directory).stderr


def test_import_error_preserves_results(directory):
    previous_files = read_output_files(directory)
    (directory / "custom.py").write_text("1 / 0")
    result = run_evaluate(directory)
    assert result.returncode == 1
    assert "Prior cannot be made. ZeroDivisionError" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert read_output_files(directory) == previous_files


@pytest.mark.slow
def test_failing_method_is_reported(directory):
    (directory / "custom.py").write_text(USER_MODULE.replace("pass", "from helper import fit"))
    (directory / "helper.py").write_text("def fit(self, X, y): 1 / 0")
    result = run_evaluate(directory)
    assert result.returncode == 0
    assert "Prior failed on 4 of 4 splits" in result.stdout
    assert "division by zero" in result.stdout
    statuses = read_scores(directory).groupby("method")["status"].agg(set)
    assert statuses.to_dict() == {"Prior": {"error"}, "forest": {"ok"}}


@pytest.mark.slow
def test_total_failure_preserves_results(directory):
    previous_files = read_output_files(directory)
    (directory / "custom.py").write_text(USER_MODULE.replace("pass", "def fit(self, X, y): 1 / 0"))
    (directory / "my.yaml").write_text("methods: {forest: {params: {max_depth: -1}}}")
    result = run_evaluate(directory, "--configfile", "my.yaml")
    assert result.returncode == 1
    assert "evaluate is incomplete" in result.stderr.splitlines()[-1]
    assert read_output_files(directory) == previous_files


@pytest.mark.slow
def test_older_input_is_reread(directory):
    path = directory / INPUT_NAME
    path.write_text("\n".join(path.read_text().splitlines()[:41]))
    os.utime(path, (0, 0))
    assert run_evaluate(directory).returncode == 0
    assert set(read_scores(directory)["train_rows"]) == {32}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "split_name", "test_row_count"),
    [
        (["--group", "id"], "grouped", 16),
        (["--time", "id", "--test-fraction", "0.1"], "time", 8),
        (["--test-file", "test.csv"], "fixed", 2),
    ],
)
def test_split_options(directory, options, split_name, test_row_count):
    (directory / "test.csv").write_text('<y>,town,size\nyes,Oslo,"1,2"\n=no,Bern,9\n')
    assert run_evaluate(directory, *options).returncode == 0
    scores = read_scores(directory)
    assert set(scores["split"]) == {split_name}
    assert set(scores["test_rows"]) == {test_row_count}


@pytest.mark.slow
def test_duplicate_rows_do_not_leak(directory):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3))).assign(**{"<y>": rng.integers(2, size=200)})
    pd.concat([table] * 3).to_csv(directory / INPUT_NAME, index=False)
    output = run_evaluate(directory).stdout
    assert output.startswith("Warning: Rows repeat: 400 rows of 600")
    assert "Verdict: nothing beat guessing" in output
    assert pd.read_csv(directory / OUTPUT_NAME / "summary.csv")["error"].min() > 0.4


@pytest.mark.slow
def test_reader_options(directory):
    path = directory / INPUT_NAME
    path.write_bytes(f"Отчёт\n{path.read_text()}".encode("cp866"))
    options = ["--header", "2", "--encoding", "cp866", "--type", "id=number", "town=category"]
    result = run_evaluate(directory, *options)
    assert result.returncode == 0
    assert "3 features" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_preserves_results(directory, signal_number):
    previous_files = read_output_files(directory)
    pid_path = directory / "worker.pid"
    blocking_fit = "def fit(self, X, y): open(PATH, 'w').write(str(os.getpid())); time.sleep(600)"
    source = f"import os, time\nPATH = {str(pid_path)!r}{USER_MODULE.replace('pass', blocking_fit)}"
    (directory / "custom.py").write_text(source)
    with start_process(COMMAND, directory, stdout=subprocess.PIPE) as process:
        wait_until(lambda: pid_path.exists() and pid_path.read_text())
        worker = psutil.Process(int(pid_path.read_text()))
        process.send_signal(signal_number)
        output = process.communicate(timeout=25)[0]
    assert process.returncode == 130
    assert output.endswith("Interrupted. The same command resumes.\n")
    assert "Traceback" not in output
    assert has_ended(worker)
    assert read_output_files(directory) == previous_files
    assert not (directory / OUTPUT_NAME / ".apm/resources/tables").exists()
