"""The real download code against an HTTP server on loopback."""

import hashlib
import io
import ssl
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from distributed import Security

from apm.datasets.hosts import HostMonitor
from apm.datasets.sources import DownloadFile, DownloadOptions
from apm.datasets.uci import download
from apm.errors import UserError

CONTENT = b"1,2,a\n3,4,b\n" * 20
FILE = DownloadFile(path="toy/toy.data", rows=40, sha256=hashlib.sha256(CONTENT).hexdigest())
FILE_PATH = "/files/toy/toy.data"
ZIP_PATH = "/zips/1/toy.zip"
SUCCESS = (200, CONTENT)
FAILURES = [(502, b"Bad gateway"), (200, b"<html>Back soon</html>"), ("truncate", CONTENT)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        replies = self.server.replies.get(self.path)
        status, body = replies.pop(0) if replies else (404, b"")
        if status == "hang":
            self.rfile.read(1)  # returns when the client times out
            return
        self.send_response(200 if status == "truncate" else status)
        self.send_header("Content-Length", str(len(body)))
        if status == 302:
            self.send_header("Location", body.decode())
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if status == "truncate" else body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def host(monkeypatch):
    """A mock of UCI's server, which sends each path's `replies` in order."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies = {}
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(download, "UCI_FILES_URL", f"{server.url}/files")
        monkeypatch.setattr(download, "UCI_ZIPS_URL", f"{server.url}/zips")
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(tmp_path):
    def fetch(mirror=None):
        return download.fetch_file(
            "toy", FILE, "1/toy.zip", DownloadOptions(tmp_path / "cache", mirror)
        )

    return fetch


def make_zip(name, content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr(name, content)
    return archive.getvalue()


@pytest.fixture(params=range(3))
def failure_message(host, fetch, request):
    replies = FAILURES[request.param :] + FAILURES[: request.param]
    host.replies = {FILE_PATH: list(replies), ZIP_PATH: list(replies)}
    with pytest.raises(UserError) as error:
        fetch()
    return str(error.value)


def test_error_lists_urls_and_options(host, failure_message):
    for part in ("'toy'", host.url + FILE_PATH, host.url + ZIP_PATH, "`mirror`", "`offline`"):
        assert part in failure_message
    assert "\n" not in failure_message


def test_each_url_tried_three_times(host, failure_message):
    assert host.requests == [FILE_PATH] * 3 + [ZIP_PATH] * 3


def test_failure_leaves_cache_empty(failure_message, tmp_path):
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("failure", [*FAILURES, ("hang", b"")])
def test_transient_failure_retried(host, fetch, failure, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)
    host.replies = {FILE_PATH: [failure, SUCCESS, SUCCESS]}
    assert fetch().read_bytes() == CONTENT


def test_fallback_to_redirected_zip(host, fetch):
    host.replies = {
        ZIP_PATH: [(302, b"/moved")],
        "/moved": [(200, make_zip("inner/toy.data", CONTENT))],
    }
    assert fetch().read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "content"), [("toy.data", b"other"), ("other", CONTENT)])
def test_zip_without_pinned_file_rejected(host, fetch, name, content):
    host.replies = {ZIP_PATH: [(200, make_zip(name, content))] * 3}
    with pytest.raises(UserError, match="sha256"):
        fetch()


def test_cached_file_needs_no_request(host, fetch):
    host.replies = {FILE_PATH: [SUCCESS, SUCCESS]}
    path = fetch()
    assert fetch() == path
    assert host.requests == [FILE_PATH]


def test_corrupt_file_downloaded_again(host, fetch):
    host.replies = {FILE_PATH: [SUCCESS, SUCCESS]}
    fetch().write_bytes(b"damaged")
    assert fetch().read_bytes() == CONTENT


def test_mirror_url_replaces_uci(host, fetch):
    host.replies = {FILE_PATH: [SUCCESS]}
    with pytest.raises(UserError, match="HTTP 404"):
        fetch(f"{host.url}/mirror/")
    assert set(host.requests) == {"/mirror/toy/toy.data"}
    host.replies["/mirror/toy/toy.data"] = [SUCCESS]
    assert fetch(f"{host.url}/mirror").read_bytes() == CONTENT


def test_mirror_directory_replaces_uci(host, fetch, tmp_path):
    source = tmp_path / "my mirror" / FILE.path
    source.parent.mkdir(parents=True)
    with pytest.raises(UserError, match="my mirror"):
        fetch(str(tmp_path / "my mirror"))
    source.write_bytes(CONTENT)
    assert fetch(str(tmp_path / "my mirror")).read_bytes() == CONTENT
    assert not host.requests


def test_self_signed_certificate_rejected(host, fetch, tmp_path):
    security = Security.temporary()
    (tmp_path / "self-signed.pem").write_text(security.tls_client_key + security.tls_client_cert)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "self-signed.pem")
    accept = host.get_request

    def accept_with_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    host.get_request = accept_with_tls
    host.replies = {FILE_PATH: [SUCCESS]}
    with pytest.raises(UserError, match="SSLError"):
        fetch(host.url.replace("http", "https") + "/files")
    assert not host.requests


def test_value_hash_ignores_notation(host, tmp_path):
    values = hashlib.sha256(np.array([1, 0, 2.5], "<f8").tobytes()).hexdigest()
    file = FILE.model_copy(update={"values_sha256": values})
    host.replies[FILE_PATH] = [(200, b"<html>"), (200, b"1 0 2.6\n"), (200, b"1.0  -0 25e-1\r\n")]
    path = download.fetch_file("toy", file, None, DownloadOptions(tmp_path))
    assert path.read_bytes() == b"1.0  -0 25e-1\r\n"


def test_mirror_query_is_sent(host, fetch):
    host.replies["/mirror/toy/toy.data?signature=abc"] = [SUCCESS]
    assert fetch(f"{host.url}/mirror?signature=abc").read_bytes() == CONTENT


def test_stalled_host_is_skipped(host, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    host.replies[FILE_PATH] = [("hang", b"")] * 3 + [SUCCESS]
    options = DownloadOptions(tmp_path)
    with pytest.raises(UserError, match="ReadTimeout"):
        download.fetch_file("toy", FILE, None, options)
    with pytest.raises(UserError, match="3 requests to its host have failed"):
        download.fetch_file("toy", FILE, None, options)
    assert len(host.requests) == 3


def test_dry_run_requests_nothing(host, tmp_path):
    options = DownloadOptions(tmp_path, hosts=HostMonitor(is_offline=True))
    with pytest.raises(UserError, match="a dry run downloads nothing"):
        download.fetch_file("toy", FILE, "1/toy.zip", options)
    assert host.requests == []
