"""A forked child process, which starts with its parent's imports and cannot change its state."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from apm.engine.workers.process import WorkerCrashedError
from apm.utils.processes import (
    describe_exit_status,
    kill_process_tree,
    list_descendants,
    send_signal,
)

CAN_FORK = hasattr(os, "fork")

_CONTEXT: Any = multiprocessing.get_context("fork" if CAN_FORK else "spawn")
_POLL_SECONDS = 0.1
_EXIT_TIMEOUT_SECONDS = 1.0
_END_OF_CALL = "end of call"

GeneratorFunction = Callable[..., Iterator[Any]]


class Fork:
    """Runs generator functions in a child process, which ends when this process does."""

    def __init__(self) -> None:
        self._connection, child_connection = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=[child_connection])
        self._process.start()
        child_connection.close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def call(self, function: GeneratorFunction, *arguments: Any) -> Iterator[Any]:
        """Yield what `function(*arguments)` yields in the child, or raise `WorkerCrashedError`."""
        with suppress(ConnectionError):  # Receiving reports the cause.
            self._connection.send((function, arguments))
        while (result := self._receive_result()) != _END_OF_CALL:
            yield result

    def close(self) -> None:
        """Let the child exit, and kill it if it does not."""
        with suppress(ConnectionError):
            self._connection.send(None)
        self._process.join(_EXIT_TIMEOUT_SECONDS)
        if self._process.exitcode is None:
            kill_process_tree(self._process.pid)
            self._process.join()
        self._process.close()
        self._connection.close()

    def _receive_result(self) -> Any:
        with suppress(EOFError, OSError):
            # A grandchild can hold the pipe open, so end of file alone would miss a crash.
            while not self._connection.poll(_POLL_SECONDS):
                if self._process.exitcode is not None and not self._connection.poll():
                    raise EOFError
            return self._connection.recv()
        self._process.join()
        raise WorkerCrashedError(describe_exit_status(self._process.exitcode))


def _serve(connection: Connection) -> None:
    multiprocessing.set_start_method(None, force=True)  # A method's own pools get the default.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # The resource trackers of multiprocessing and joblib ignore SIGTERM, and can still clean up.
    atexit.register(lambda: send_signal(list_descendants(), signal.SIGTERM))
    gc.freeze()  # A collection would copy every page of the parent's objects.
    for function, arguments in iter(connection.recv, None):
        for result in function(*arguments):
            connection.send(result)
        connection.send(_END_OF_CALL)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    kill_process_tree(os.getpid())
