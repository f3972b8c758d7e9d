"""A real OpenML task, served by a mock server on loopback."""

import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from projects import Project

from apm.config.merging import read_config_file
from apm.datasets.sources import DownloadOptions, OpenmlSource
from apm.utils.paths import WORKFLOW_ROOT

TASK_DIRECTORY = WORKFLOW_ROOT.parent / "shared" / "openml"
arff = pytest.importorskip("arff")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not TASK_DIRECTORY.exists(), reason="needs the task in ../shared/openml"),
]

SUITE_XML = """<oml:study xmlns:oml="http://openml.org/openml"><oml:id>7</oml:id>
<oml:main_entity_type>task</oml:main_entity_type><oml:name>Two</oml:name>
<oml:description>Two tasks</oml:description><oml:visibility>public</oml:visibility>
<oml:status>active</oml:status><oml:creation_date>2020-01-01</oml:creation_date>
<oml:creator>1</oml:creator><oml:data><oml:data_id>2</oml:data_id></oml:data>
<oml:tasks><oml:task_id>1882</oml:task_id><oml:task_id>5</oml:task_id></oml:tasks></oml:study>"""


@pytest.fixture
def server(monkeypatch, tmp_path):
    def read_response(name):  # Every URL in it is redirected to loopback.
        content = (TASK_DIRECTORY / name).read_text()
        return re.sub(r"(url>)https?://[^/<]+", rf"\g<1>{http_server.url}", content)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http_server.requests.append(self.path)
            if self.path in http_server.stalled_paths:
                self.rfile.read(1)  # returns when the client times out
                return
            body = responses.get(self.path, "absent").encode()
            self.send_response(200 if self.path in responses else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for variable in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.url = f"http://127.0.0.1:{http_server.server_port}"
        http_server.requests = []
        http_server.stalled_paths = []
        task = read_response("tasks/1882/task.xml")
        dataset = (TASK_DIRECTORY / "datasets/2/dataset.arff").read_text()
        http_server.responses = responses = {
            "/api/study/7": SUITE_XML,
            "/api/task/1882": task,
            "/api/task/5": task.replace("type_id>1<", "type_id>5<").replace(">1882<", ">5<"),
            "/api/data/2": read_response("datasets/2/description.xml"),
            "/api/data/features/2": read_response("datasets/2/features.xml"),
            "/api/data/qualities/2": read_response("datasets/2/qualities.xml"),
            "/data/download/1666876/phpFsFYVN": dataset,
            "/api_splits/get/1882/Task_1882_splits.arff": read_response(
                "tasks/1882/datasplits.arff"
            ),
        }
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        yield http_server
        http_server.shutdown()


def configure_study(project, server, method, **entry):
    datasets = [{**entry, "server": f"{server.url}/api"}]
    section = {"datasets": datasets, "methods": [method], "splits": {"repeats": 2}}
    project.config["studies"] = {"custom": section}


def test_suite_expands_to_tables(server, tmp_path):
    options = DownloadOptions(tmp_path / "cache")
    (source,) = OpenmlSource(openml_suite=7, server=f"{server.url}/api").expand(options).sources
    table = source.read(options)
    assert table.folds.shape == (898, 10)
    assert table.metadata.name == "anneal"
    assert table.metadata.credit == "OpenML task 1882, data set 2"
    assert table.metadata.file_hashes == {"OpenML task 1882": table.compute_digest()}


def test_regression_task(server, tmp_path):
    task = server.responses["/api/task/1882"].replace("type_id>1<", "type_id>2<")
    server.responses["/api/task/1882"] = task.replace("feature>class<", "feature>thick<")
    (source,) = expand_suite(server, tmp_path).sources
    table = source.read(DownloadOptions(tmp_path))
    content = arff.loads(server.responses["/data/download/1666876/phpFsFYVN"])
    index = [name for name, _ in content["attributes"]].index("thick")
    np.testing.assert_array_equal(table.labels, [row[index] for row in content["data"]])
    assert table.metadata.task == "regression"
    assert table.folds.shape == (898, 10)
    assert "thick" not in table.features


def expand_suite(server, directory):
    return OpenmlSource(openml_suite=7, server=f"{server.url}/api").expand(
        DownloadOptions(directory)
    )


def test_skipped_tasks_are_listed(server, tmp_path):
    for _ in ("from the server", "from the cache"):
        assert expand_suite(server, tmp_path).notice.endswith("are skipped: 5.")


@pytest.mark.parametrize("fault", ["absent", "stalled"])
def test_failed_task_keeps_its_suite(server, tmp_path, monkeypatch, fault):
    monkeypatch.setattr("apm.datasets.openml._TIMEOUT_SECONDS", 1)
    task = server.responses.pop("/api/task/5")
    server.stalled_paths = ["/api/task/5"] if fault == "stalled" else []
    expansion = expand_suite(server, tmp_path)
    assert [source.name for source in expansion.sources] == ["anneal", "OpenML 5"]
    assert list(expansion.error_messages) == ["OpenML 5"]

    server.responses["/api/task/5"] = task
    server.stalled_paths = []
    assert [source.name for source in expand_suite(server, tmp_path).sources] == ["anneal"]


def test_sparse_task_equals_dense(server, tmp_path):
    source = OpenmlSource(openml_task=1882, name="anneal", server=f"{server.url}/api")
    expected = source.read(DownloadOptions(tmp_path / "dense"))
    data_path = "/data/download/1666876/phpFsFYVN"
    content = arff.loads(server.responses[data_path])
    defaults = [kind[0] if isinstance(kind, list) else 0 for _, kind in content["attributes"]]
    content["data"] = [
        {index: value for index, value in enumerate(row) if value != defaults[index]}
        for row in content["data"]
    ]
    server.responses[data_path] = arff.dumps(content)
    description = re.sub(
        "<oml:md5_checksum>.*</oml:md5_checksum>", "", server.responses["/api/data/2"]
    )
    server.responses["/api/data/2"] = description.replace(">ARFF<", ">Sparse_ARFF<")
    assert "Sparse_ARFF" in server.responses["/api/data/2"]
    table = source.read(DownloadOptions(tmp_path / "sparse"))
    assert table.compute_digest() == expected.compute_digest()


def test_tabarena_repeats_depend_on_size(server, project):
    """The task has 898 rows, and 10 repeats of 10 folds."""
    example = read_config_file(WORKFLOW_ROOT / "config/examples/tabarena.yaml")
    configure_study(project, server, "forest", openml_task=1882)
    splits = example["studies"]["tabarena"]["splits"]
    counts = [
        project.make_plan(studies={"custom": {"splits": splits | overrides}})
        .groups[0]
        .repetition_count
        for overrides in ({}, {"large_rows": 898})
    ]
    assert counts == [100, 30]


def test_study_uses_official_splits(server, project):
    configure_study(project, server, "boosting", openml_suite=7)
    results = project.run_study()
    assert list(results.scores["dataset"]) == ["anneal"] * 20
    assert set(results.scores["split"]) == {"supplied"}
    assert set(results.scores["status"]) == {"ok"}
    assert results.scores["error"].mean() < 0.03

    splits = arff.loads((TASK_DIRECTORY / "tasks/1882/datasplits.arff").read_text())["data"]
    expected = [
        (10 * repeat + fold, row)
        for subset, row, repeat, fold in splits
        if subset == "TEST" and repeat < 2
    ]
    predictions = results.predictions("anneal", "boosting")
    np.testing.assert_array_equal(predictions[["repetition", "row"]], sorted(expected))


def test_cached_task_needs_no_request(server, project):
    configure_study(project, server, "forest", openml_suite=7)
    project.run_study()
    server.requests.clear()
    assert project.list_pending_pairs() == set()
    configure_study(project, server, "forest", openml_task=1882, name="anneal")
    assert project.list_pending_pairs() == set()
    assert server.requests == []


def test_outputs_omit_credentials(tmp_path, monkeypatch):
    secrets = {"api_key": "0123456789abcdef" * 2, "password": "pa55word", "query": "s1gnature"}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for variable in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "openml").mkdir()
    client_config = f"apikey = {secrets['api_key']}\nconnection_n_retries = 1\n"
    (tmp_path / "openml" / "config").write_text(client_config)
    project = Project(tmp_path / "work")
    with socket.socket() as closed_socket:  # bound but not listening, so it refuses connections
        closed_socket.bind(("127.0.0.1", 0))
        url = f"http://user:{secrets['password']}@127.0.0.1:{closed_socket.getsockname()[1]}"
        datasets = ["iris", "fetched", {"openml_task": 2, "server": f"{url}/api"}]
        terminal_output = project.run_workflow(
            "custom",
            program=["apm", "run"],
            mirror=f"{url}/files?signature={secrets['query']}",
            studies={"custom": {"datasets": datasets}},
        )
    assert len(project.read_results("custom").failures) == 2
    outputs = {"terminal": terminal_output.encode()}
    for directory in ("results", "logs", ".snakemake/log"):
        paths = filter(Path.is_file, (project / directory).rglob("*"))
        outputs |= {str(path): path.read_bytes() for path in paths}
    for secret in secrets.values():
        assert [name for name, content in outputs.items() if secret.encode() in content] == []
