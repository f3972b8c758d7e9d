"""Keeps an error on one TLS connection from being reported for the others of its thread.

With OpenSSL 3.4 or later, CPython leaves a system error in the thread's error queue, and then
reports it for healthy connections (python/cpython issue 148594). A Dask scheduler serves all its
connections from one thread, so any peer that disconnected could end a study.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


def isolate_tls_errors() -> None:
    ssl.SSLContext.sslsocket_class = _IsolatedSocket


@contextmanager
def _clear_error_queue_on_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not isinstance(error, ssl.SSLError):
            # Python offers no call that empties the queue, but this failure does so.
            with suppress(ssl.SSLError):
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
        raise


class _IsolatedSocket(ssl.SSLSocket):
    @_clear_error_queue_on_failure()
    def do_handshake(self, *args: Any, **kwargs: Any) -> None:
        super().do_handshake(*args, **kwargs)

    @_clear_error_queue_on_failure()
    def read(self, *args: Any, **kwargs: Any) -> bytes:
        return super().read(*args, **kwargs)

    @_clear_error_queue_on_failure()
    def send(self, *args: Any, **kwargs: Any) -> int:
        return super().send(*args, **kwargs)
