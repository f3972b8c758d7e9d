"""The functions of a method process: see `apm.engine.workers.isolation`.

Each function first takes the import paths of the user's code. If there are any, this process only
imports them, and its run process calls them.
"""

import io
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import psutil

import apm.evaluation.estimator_method  # noqa: F401 (imported before any fork, which shares it)
from apm.datasets.table import Table
from apm.engine.code_fingerprint import CodeFingerprint, is_user_file
from apm.engine.records import CallResult, RunRecord, RunResult, RunStatus
from apm.engine.run_group import BATCH_SECONDS, RunGroup
from apm.engine.runs import execute_run
from apm.engine.workers import import_check
from apm.engine.workers.forks import CAN_FORK, Fork
from apm.engine.workers.global_state import take_snapshot
from apm.engine.workers.process import WorkerCrashedError, make_failure_record
from apm.evaluation.method_spec import FittedSpec, MethodSpec
from apm.evaluation.methods import Method
from apm.evaluation.samplers import seed_global_generators
from apm.native.compilation import LoadedKernel, list_loaded_kernels, load_kernel
from apm.utils.messages import format_error
from apm.utils.redaction import redact_urls

NOT_REUSABLE = "not reusable"  # yielded last, if this process itself has called the user's code
_MAX_FORWARDED_TABLE_BYTES = 1 << 20  # A new run process inherits a larger table sooner.


class _Reply(NamedTuple):
    result: CallResult
    has_changed_state: bool
    new_module_names: list[str]
    new_kernels: set[LoadedKernel]


@dataclass
class _State:
    table: Table | None = None
    methods: dict[str, Method] = field(default_factory=dict)
    prepared_families: set[str] = field(default_factory=set)  # names of grids and searches
    has_imported_paths: bool = False
    can_fork: bool = CAN_FORK
    is_reusable: bool = True
    run_process: Fork | None = None


_state = _State()


def call_function(
    paths: Sequence[str], function_path: str, code: CodeFingerprint, arguments: tuple
) -> Iterator[CallResult | str]:
    try:
        _import_paths(paths, code)
        yield _call_isolated(paths, code, resolve_name(function_path), *arguments)
    except BaseException as error:
        yield _make_failed_call(error)
    if not _state.is_reusable:
        yield NOT_REUSABLE


def release_table(paths: Sequence[str]) -> Iterator[None]:
    yield from _set_table(None)


def execute_batch(
    paths: Sequence[str], group: RunGroup, table: bytes | None, repetitions: Sequence[int]
) -> Iterator[RunResult | str | None]:
    """Yield None when ready, and then the results of as many repetitions as there is time for."""
    if table is not None:
        list(_set_table(table))
    try:
        _import_paths(paths, group.code)
        _get_prepared_method(group.method)
    except BaseException as error:
        yield RunResult(_record_exception(error))
        return
    yield None
    start_time = time.monotonic()
    for repetition in repetitions:
        result = _call_isolated(paths, group.code, _execute_run, group, repetition)
        if result.failure:
            yield RunResult(result.failure)
        else:
            yield result.value._replace(hidden_imports=result.hidden_imports)
        if not _state.is_reusable:
            yield NOT_REUSABLE
        if not _state.is_reusable or time.monotonic() - start_time > BATCH_SECONDS:
            return


def _set_table(table: bytes | None) -> Iterator[None]:
    """Replace the table, in this process and in its run process."""
    _state.table = None
    if table is not None:
        stored = Table.load(io.BytesIO(table))
        _state.table = replace(stored, features=stored.features.copy())  # in one block, to slice
    if _state.run_process is not None and len(table or b"") <= _MAX_FORWARDED_TABLE_BYTES:
        with suppress(WorkerCrashedError):  # `_call_isolated` replaces a dead run process.
            list(_state.run_process.call(_set_table, table))
    else:
        _close_run_process()
    yield None


def _execute_run(group: RunGroup, repetition: int) -> RunResult:
    return execute_run(group, _get_prepared_method(group.method), repetition, _state.table)


def _call_checked(
    code: CodeFingerprint, function: Callable[..., Any], *arguments: Any
) -> CallResult:
    """Call `function`, and check the code that it loaded. Return any exception as a failure."""
    try:
        value = function(*arguments)
        return CallResult(value, hidden_imports=import_check.check_loaded_code(code))
    except BaseException as error:
        return _make_failed_call(error)


def _make_failed_call(error: BaseException) -> CallResult:
    is_module_missing = isinstance(error, ModuleNotFoundError)
    return CallResult(failure=_record_exception(error), is_module_missing=is_module_missing)


def _record_exception(error: BaseException) -> RunRecord:
    """Log the traceback, and return the record of the failure."""
    print(redact_urls("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    return RunRecord(RunStatus.ERROR, format_error(error))


def _import_paths(paths: Sequence[str], code: CodeFingerprint) -> None:
    import_check.register_code(code)
    if paths and not _state.has_imported_paths:
        seed_global_generators(0)  # A module may draw from them as it is imported.
        for path in paths:
            _import_before_fork(resolve_name, path)
        _state.has_imported_paths = True
    import_check.check_loaded_code(code)


def _import_before_fork(importer: Callable[[str], Any], name: str) -> None:
    """A fork has none of its parent's threads, so stop forking if an import starts one."""
    thread_count = psutil.Process().num_threads()
    importer(name)
    if psutil.Process().num_threads() > thread_count:
        _state.can_fork = False


def _get_prepared_method(spec: MethodSpec) -> Method:
    key = repr(spec)
    if key not in _state.methods:
        assert isinstance(spec, FittedSpec)
        method = spec.create_method()
        family_name = spec.grid_name or spec.search_name
        if family_name not in _state.prepared_families:  # Its methods use the same kernels.
            method.prepare()
        if family_name:
            _state.prepared_families.add(family_name)
        _state.methods[key] = method
    return _state.methods[key]


def _call_isolated(
    paths: Sequence[str], code: CodeFingerprint, function: Callable[..., Any], *arguments: Any
) -> CallResult:
    """Call `function`, so that the user's code at `paths` can leave no state for a later call."""
    if not paths:
        return _call_checked(code, function, *arguments)
    if _state.run_process is not None and not _state.run_process.is_alive():
        _close_run_process()
    if _state.run_process is None:
        if not _state.can_fork:
            _state.is_reusable = False
            return _call_checked(code, function, *arguments)
        _state.run_process = Fork()
    try:
        (reply,) = _state.run_process.call(_call_in_run_process, paths, code, function, arguments)
    except WorkerCrashedError as error:
        return CallResult(failure=make_failure_record(error))
    if reply.has_changed_state:
        _close_run_process()
    # What the call loaded lazily is loaded here once, so that later run processes inherit it.
    for module_name in reply.new_module_names:
        with suppress(Exception):
            _import_before_fork(import_module, module_name)
    for kernel in reply.new_kernels:
        load_kernel(kernel)
    return reply.result


def _close_run_process() -> None:
    if _state.run_process is not None:
        _state.run_process.close()
        _state.run_process = None


def _call_in_run_process(
    paths: Sequence[str], code: CodeFingerprint, function: Callable[..., Any], arguments: tuple
) -> Iterator[_Reply]:
    import_check.register_code(code)
    snapshot_arguments = import_check.list_user_modules(), list(map(resolve_name, paths))
    snapshot = None if code.requires_new_process else take_snapshot(*snapshot_arguments)
    module_count = len(sys.modules)
    kernels = list_loaded_kernels()
    result = _call_checked(code, function, *arguments)
    new_modules = (
        list(sys.modules.items())[module_count:] if len(sys.modules) > module_count else []
    )
    yield _Reply(
        result,
        has_changed_state=snapshot is None or take_snapshot(*snapshot_arguments) != snapshot,
        new_module_names=[name for name, module in new_modules if _is_library_module(module)],
        new_kernels=list_loaded_kernels() - kernels,
    )


def _is_library_module(module: Any) -> bool:
    path = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(path, str) and not is_user_file(Path(path))
