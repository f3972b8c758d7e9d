"""Keeps each run of a user's code from the state of every other run and method.

A `WorkerProcess` calls the functions of this module, and imports no method itself. It forks one
*method process* for each set of import paths. That process imports the user's code, and calls it
in a fork, the *run process*, which it replaces whenever a run has changed any global state:

    worker ─┬─ method process for the stateless packages' estimators, which runs them itself
            └─ method process that has imported `lab.Model` ── run process
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from apm.engine.code_fingerprint import CodeFingerprint
from apm.engine.records import CallResult, RunResult
from apm.engine.run_group import RunGroup
from apm.engine.workers import import_check, method_process
from apm.engine.workers.forks import Fork, GeneratorFunction
from apm.engine.workers.global_state import STATELESS_PACKAGES
from apm.engine.workers.process import WorkerCrashedError, make_failure_record

_MAX_METHOD_PROCESSES = 8

Paths = tuple[str, ...]


class _MethodProcesses:
    """The most recently used method processes. Only one of them holds a table at a time."""

    def __init__(self) -> None:
        self._forks: OrderedDict[Paths, Fork] = OrderedDict()
        self._table_holder: Paths | None = None
        self._table: bytes | None = None

    def set_table(self, table: bytes) -> None:
        self._release_table()
        self._table = table

    def take_table(self, paths: Paths) -> bytes | None:
        """Return the table to send to the process for `paths`, or None if it holds that table."""
        self._discard_if_dead(paths)
        if self._table_holder == paths:
            return None
        self._release_table()
        self._table_holder = paths
        return self._table

    def call(self, paths: Paths, function: GeneratorFunction, *arguments: Any) -> Iterator[Any]:
        """Yield what `function(paths, *arguments)` yields in the process for `paths`."""
        self._discard_if_dead(paths)
        if paths not in self._forks:
            if len(self._forks) == _MAX_METHOD_PROCESSES:
                self._close(next(iter(self._forks)))
            self._forks[paths] = Fork()
        self._forks.move_to_end(paths)
        try:
            for result in self._forks[paths].call(function, paths, *arguments):
                if result == method_process.NOT_REUSABLE:
                    self._close(paths)
                    return
                yield result
        except WorkerCrashedError:
            self._close(paths)
            raise

    def _release_table(self) -> None:
        if self._table_holder is not None:
            with suppress(WorkerCrashedError):
                list(self.call(self._table_holder, method_process.release_table))
        self._table_holder = None

    def _discard_if_dead(self, paths: Paths) -> None:
        """A process that was killed while idle must not fail the next run."""
        if paths in self._forks and not self._forks[paths].is_alive():
            self._close(paths)

    def _close(self, paths: Paths) -> None:
        self._forks.pop(paths).close()
        if self._table_holder == paths:
            self._table_holder = None


_processes = _MethodProcesses()
import_check.ignore_imported_modules()


def call_function(
    function_path: str, code: CodeFingerprint, arguments: tuple
) -> Iterator[CallResult]:
    """Yield the result of one call of the function at `function_path`."""
    paths = _select_user_paths(code)
    try:
        yield from _processes.call(
            paths, method_process.call_function, function_path, code, arguments
        )
    except WorkerCrashedError as error:
        yield CallResult(failure=make_failure_record(error))


def execute_batch(
    group: RunGroup, table: bytes | None, repetitions: Sequence[int]
) -> Iterator[RunResult | None]:
    """Yield None when ready, and then the results of the first repetitions: at least one.

    Without `table`, a group that needs one uses that of the previous batch.
    """
    if table is not None:
        _processes.set_table(table)
    paths = _select_user_paths(group.code)
    table = _processes.take_table(paths) if group.table_path else None
    try:
        yield from _processes.call(paths, method_process.execute_batch, group, table, repetitions)
    except WorkerCrashedError as error:
        yield RunResult(make_failure_record(error))


def _select_user_paths(code: CodeFingerprint) -> Paths:
    """Return the import paths that identify the method process for `code`."""
    paths = [path for path in code.import_paths if path.partition(".")[0] not in STATELESS_PACKAGES]
    if code.requires_new_process:  # It must not share the process of the stateless packages.
        paths.append("builtins")
    return tuple(dict.fromkeys(paths))
