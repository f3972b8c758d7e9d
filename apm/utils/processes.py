"""Ending process trees, and ending a process when another one ends."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.2
_REAP_TIMEOUT_SECONDS = 1.0


def list_descendants() -> list[psutil.Process]:
    """Return this process's descendants. It is fast if there are none."""
    try:  # psutil reads the whole process table, which takes longer than a small fit.
        if hasattr(os, "waitid"):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    return psutil.Process().children(recursive=True)


def kill_process_tree(pid: int) -> None:
    """Kill a process and its descendants. `pid` may be this process's own."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        descendants = root.children(recursive=True)
        send_signal(descendants)
        if pid == os.getpid():  # Reaping the children adds their resource usage to this process's.
            psutil.wait_procs(root.children(), _REAP_TIMEOUT_SECONDS)
        root.kill()


def interrupt_process_tree(root: psutil.Process, timeout_seconds: float) -> None:
    """Send SIGINT to a process and its descendants, wait for `root`, and kill those that remain."""
    with suppress(psutil.Error):
        processes = [*root.children(recursive=True), root]
        try:
            send_signal(processes, signal.SIGINT)
            deadline = time.monotonic() + timeout_seconds
            while is_running(root) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS / 4)
        finally:
            send_signal(processes)


def send_signal(processes: Iterable[psutil.Process], number: int | None = None) -> None:
    """Signal the processes that still exist. By default, kill them."""
    for process in processes:
        with suppress(psutil.Error, ValueError):  # Windows cannot send every signal.
            if number is None:
                process.kill()
            else:
                process.send_signal(number)


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def call_after_exit(process: psutil.Process, callback: Callable[[], None]) -> None:
    """Call `callback` in a background thread once `process` has ended, for whatever reason."""

    def wait_for_exit() -> None:
        while is_running(process):
            time.sleep(_POLL_SECONDS)
        callback()

    threading.Thread(target=wait_for_exit, daemon=True).start()


def describe_exit_status(status: int) -> str:
    if status >= 0:
        return f"Its process ended with status {status}."
    name = signal.Signals(-status).name
    hint = ", most likely for lack of memory" if name == "SIGKILL" else ""
    return f"Its process was ended by {name}{hint}."
