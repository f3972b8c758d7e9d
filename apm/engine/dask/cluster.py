"""Connecting to the Dask cluster that the config describes. Nothing here changes a score."""

import asyncio
import logging
import math
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Status, Worker

from apm.config.execution import DaskConfig, JobqueueConfig
from apm.engine.dask.tls import isolate_tls_errors
from apm.engine.workers.pool import WorkerPool
from apm.errors import UserError
from apm.utils.workspace import Workspace

_MAX_CONNECT_SECONDS = 30
_JOB_POLL_SECONDS = 0.2
_RESTART_SECONDS = 15  # for a worker that its own job restarts to connect again
_POOL_ATTRIBUTE = "apm_worker_pool"
_SCHEDULER_OPTIONS = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_DASK_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "100GB",  # The graph carries the tables.
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.http.routes": [],
    # No heartbeat timeout, so that SIGTSTP or system suspend does not mark workers as dead.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class PrivateWorker(Worker):
    """A worker without the HTTP server that Dask starts even when there is no dashboard."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass

    async def close(self, *args: Any, **kwargs: Any) -> Any:
        # A run that is still executing was interrupted, and Dask would wait 30 s for it.
        kwargs["executor_wait"] = False
        return await super().close(*args, **kwargs)


class PrivateTlsWorker(PrivateWorker):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        isolate_tls_errors()
        super().__init__(*args, **kwargs)


def get_worker_pool(worker: Worker) -> WorkerPool:
    # A remote worker imports the user's modules from its own working directory.
    return vars(worker).setdefault(_POOL_ATTRIBUTE, WorkerPool(Path.cwd()))


@contextmanager
def connect_cluster(
    config: DaskConfig, thread_count: int, workspace: Workspace, local_pool: WorkerPool
) -> Iterator[Client]:
    """`thread_count` and `local_pool` apply if `config` names no cluster."""
    with dask.config.set(_DASK_SETTINGS), ExitStack() as stack:
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        if not config.is_local:
            isolate_tls_errors()
        if config.scheduler:
            yield stack.enter_context(_connect_scheduler(config.scheduler, config.wait_seconds))
            return
        if config.jobqueue:
            cluster = stack.enter_context(_create_jobqueue_cluster(config.jobqueue, workspace))
        else:
            cluster = stack.enter_context(_create_local_cluster(thread_count, local_pool))
        cluster.loop.add_callback(cluster.scheduler.http_server.stop)
        yield stack.enter_context(Client(cluster, set_as_default=False))


def _connect_scheduler(address: str, timeout_seconds: float) -> Client:
    try:
        timeout = min(timeout_seconds, _MAX_CONNECT_SECONDS)
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address}. Check dask.scheduler in the config."
        ) from error


def _create_local_cluster(thread_count: int, pool: WorkerPool) -> LocalCluster:
    # Each thread drives one of the pool's processes. The scheduler is reached in memory, so no
    # other user can submit tasks.
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=thread_count,
        processes=False,
        memory_limit=0,
        worker_class=PrivateWorker,
        scheduler_kwargs=_SCHEDULER_OPTIONS,
        silence_logs=logging.ERROR,
    )
    for worker in cluster.workers.values():
        setattr(worker, _POOL_ATTRIBUTE, pool)
    return cluster


def _create_jobqueue_cluster(config: JobqueueConfig, workspace: Workspace) -> Any:
    try:
        import dask_jobqueue
    except ImportError as error:
        raise UserError("dask.jobqueue needs the `cluster` extra of this package.") from error

    worker_class = f"{__name__}.{PrivateTlsWorker.__name__}"
    options = {
        # TLS with keys made for this cluster, in files that only their owner can read.
        "security": True,
        "shared_temp_directory": str(workspace.builds_directory.parent),
        "log_directory": str(workspace.logs_directory / "dask"),
        **config.options,
        "scheduler_options": _SCHEDULER_OPTIONS | config.options.get("scheduler_options", {}),
        # PBS starts a job in the home directory, where neither the keys nor the user's code are.
        "job_script_prologue": [
            f"cd {shlex.quote(str(workspace.module_directory))}",
            *config.options.get("job_script_prologue", []),
        ],
        "worker_extra_args": [
            *("--no-dashboard", "--worker-class", worker_class),
            *config.options.get("worker_extra_args", []),
        ],
    }
    cluster = getattr(dask_jobqueue, f"{config.kind.upper()}Cluster")(**options)
    cluster.scale(jobs=config.jobs)
    cluster.loop.add_callback(_replace_ended_jobs, cluster, config.jobs)
    return cluster


async def _replace_ended_jobs(cluster: Any, job_count: int) -> None:
    """Submit another job for each whose workers have all left, as they do at its walltime.

    Dask's adaptive scaling does that only for jobs with one worker process.
    """
    last_seen_times: dict[str, float] = {}
    while cluster.status is Status.running:
        worker_names = [str(worker.name) for worker in cluster.scheduler.workers.values()]
        for job_name in list(cluster.worker_spec):
            if any(f"{name}-".startswith(f"{job_name}-") for name in worker_names):
                last_seen_times[job_name] = time.monotonic()
            elif time.monotonic() > last_seen_times.get(job_name, math.inf) + _RESTART_SECONDS:
                # The new job is added first, so that it gets another name.
                cluster.worker_spec.update(cluster.new_worker_spec())
                del cluster.worker_spec[job_name]
                cluster.scale(jobs=job_count)
        await asyncio.sleep(_JOB_POLL_SECONDS)
