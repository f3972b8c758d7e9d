"""A child process for the user's code, which can hang or crash without affecting other runs.

It communicates through pipes that only its parent holds. A process pool would not do: Dask's
workers may not start one, its children outlive a killed parent, and its timeouts include the time
for which the machine was suspended.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from apm.engine.records import RunRecord, RunStatus
from apm.engine.workers.devices import Devices
from apm.engine.workers.user_modules import enable_user_modules
from apm.utils.processes import describe_exit_status, kill_process_tree

_POLL_SECONDS = 0.1
_MAX_POLL_SECONDS = 2.0  # A longer poll means that this process was suspended too.
_EXIT_TIMEOUT_SECONDS = 2.0
_END_OF_CALL = "end of call"


class WorkerCrashedError(Exception):
    pass


def make_failure_record(error: WorkerCrashedError | TimeoutError) -> RunRecord:
    """Return the record of a call whose process died or exceeded its time limit."""
    status = RunStatus.CRASHED if isinstance(error, WorkerCrashedError) else RunStatus.TIMEOUT
    return RunRecord(status, str(error))


class WorkerProcess:
    """Calls the generator functions of `server_module` on its `devices`. It restarts if it dies."""

    def __init__(
        self, server_module: str, module_directory: Path, log_path: Path | None, devices: Devices
    ) -> None:
        self._devices = devices
        self._command = [sys.executable, "-P", "-m", __name__, server_module, str(module_directory)]
        self._log_path = log_path  # for its output; by default, this process's standard error
        self._process: subprocess.Popen | None = None
        self._replies: queue.SimpleQueue = queue.SimpleQueue()
        self.timeout_seconds: float | None = None  # for the next value that a call yields
        # What the child process has loaded. A restart clears both.
        self.table_path: Path | None = None
        self.code_hashes: dict[str, str] = {}

    def start(self) -> subprocess.Popen:
        """Start the process, unless it is running."""
        if self._process is not None and self._process.poll() is None:
            return self._process
        environment = os.environ | self._devices.to_environment()
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        log_descriptor = None
        if self._log_path is not None:
            log_descriptor = os.open(self._log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        self._process = subprocess.Popen(
            self._command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_descriptor,
        )
        if log_descriptor is not None:
            os.close(log_descriptor)
        self._replies = _read_in_background(self._process.stdout)
        self.table_path = None
        self.code_hashes = {}
        return self._process

    def call(self, function_name: str, *arguments: Any) -> Iterator[Any]:
        """Yield what that function yields. Raise `WorkerCrashedError` or `TimeoutError`."""
        requests: Any = self.start().stdin
        with suppress(BrokenPipeError, ValueError):  # `_receive_reply` reports the cause.
            # Pickled twice, so that the child's main thread does the imports that unpickling needs.
            pickle.dump(pickle.dumps((function_name, arguments)), requests)
            requests.flush()
        while not isinstance(reply := self._receive_reply(), str):
            yield reply

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process is None:
            return
        with suppress(OSError, subprocess.TimeoutExpired):
            assert process.stdin is not None
            process.stdin.close()  # It then kills and reaps its own children.
            process.wait(_EXIT_TIMEOUT_SECONDS)
        if process.poll() is None:
            kill_process_tree(process.pid)
        process.wait()

    def _receive_reply(self) -> Any:
        process = self._process  # Another thread may call `stop`.
        assert process is not None
        elapsed_seconds = 0.0
        while self.timeout_seconds is None or elapsed_seconds < self.timeout_seconds:
            poll_start = time.monotonic()
            with suppress(queue.Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            if (status := process.poll()) is not None:
                self.stop()
                raise WorkerCrashedError(describe_exit_status(status))
            elapsed_seconds += min(time.monotonic() - poll_start, _MAX_POLL_SECONDS)
        self.stop()
        raise TimeoutError(f"It exceeded the time limit of {self.timeout_seconds:g} s.")


def _read_in_background(pipe: Any, on_close: Callable[[], None] | None = None) -> queue.SimpleQueue:
    """Return a queue that a thread fills with the objects that it unpickles from `pipe`."""
    messages: queue.SimpleQueue = queue.SimpleQueue()

    def read_messages() -> None:
        with pipe, suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(pipe))
        if on_close is not None:
            on_close()

    threading.Thread(target=read_messages, daemon=True).start()
    return messages


def _serve(server_module: str, module_directory: Path) -> None:
    """The child's main loop. It ends when its parent does, for whatever reason."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    enable_user_modules(module_directory)
    request_pipe = os.fdopen(os.dup(0), "rb")
    reply_pipe = os.fdopen(os.dup(1), "wb")
    # The user's code must neither read the requests nor print among the replies.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests = _read_in_background(request_pipe, lambda: kill_process_tree(os.getpid()))
    module = import_module(server_module)
    while True:
        function_name, arguments = pickle.loads(requests.get())
        for reply in chain(getattr(module, function_name)(*arguments), [_END_OF_CALL]):
            pickle.dump(reply, reply_pipe)
            reply_pipe.flush()


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
