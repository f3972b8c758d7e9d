import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Security

from apm.engine.dask.tls import isolate_tls_errors


def open_connection(security, stack):
    """Return the server's and the client's end of a TLS connection within this process."""
    server_context = security.get_listen_args("scheduler")["ssl_context"]
    client_context = security.get_connection_args("worker")["ssl_context"]
    server_socket, client_socket = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        client_future = pool.submit(client_context.wrap_socket, client_socket)
        server = stack.enter_context(server_context.wrap_socket(server_socket, server_side=True))
        return server, stack.enter_context(client_future.result())


def test_disconnect_affects_one_connection():
    isolate_tls_errors()
    security = Security.temporary()
    with ExitStack() as stack:
        healthy, _ = open_connection(security, stack)
        broken, peer = open_connection(security, stack)
        peer.close()
        with pytest.raises(OSError):  # noqa: PT011 (which one depends on OpenSSL's version)
            broken.send(b"x")
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
