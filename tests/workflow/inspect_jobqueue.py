"""Start the dask-jobqueue cluster whose JSON config is the argument, and write `observed.json`."""

import json
import sys
from pathlib import Path

import psutil
from distributed import Client, Security

from apm.config.execution import DaskConfig, JobqueueConfig
from apm.engine.dask.cluster import connect_cluster
from apm.engine.workers.pool import WorkerPool
from apm.utils.workspace import Workspace


def list_listening_ports():
    connections = psutil.Process().net_connections()
    return [connection.laddr.port for connection in connections if connection.status == "LISTEN"]


def can_connect(address, security):
    try:
        Client(address, security=security, timeout=2).close()
    except OSError:
        return False
    return True


def inspect_cluster(client):
    address = client.scheduler.address
    return {
        "ports": {address: list_listening_ports(), **client.run(list_listening_ports)},
        "accepts_owner": can_connect(address, client.security),
        "accepts_plain_tcp": can_connect(address.replace("tls:", "tcp:"), None),
        "accepts_other_keys": can_connect(address, Security.temporary()),
        "key_modes": [path.stat().st_mode & 0o777 for path in Path("resources").glob(".dask*")],
    }


if __name__ == "__main__":
    jobqueue = JobqueueConfig.model_validate_json(sys.argv[1])
    config = DaskConfig(scheduler=None, jobqueue=jobqueue, wait_seconds=120)
    with (
        Workspace() as workspace,
        WorkerPool(workspace.module_directory) as pool,
        connect_cluster(config, 1, workspace, pool) as client,
    ):
        client.wait_for_workers(1, timeout=config.wait_seconds)
        Path("observed.json").write_text(json.dumps(inspect_cluster(client)))
