"""The threads and GPUs that a worker process may use, as its environment variables."""

import os
import subprocess
from contextlib import suppress
from typing import NamedTuple

_GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
_THREAD_LIMIT_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
)


class Devices(NamedTuple):
    """Libraries read these variables once, so a process keeps them for its whole life."""

    thread_count: int = 1
    gpu_ids: tuple[str, ...] | None = None  # None leaves the variable as it is.

    def to_environment(self) -> dict[str, str]:
        environment = dict.fromkeys(_THREAD_LIMIT_VARIABLES, str(self.thread_count))
        if self.gpu_ids is not None:
            environment[_GPU_VARIABLE] = ",".join(self.gpu_ids)
        return environment


def list_gpu_ids() -> list[str]:
    """Return the GPUs in `CUDA_VISIBLE_DEVICES` or, if that is not set, all of the machine's."""
    visible_devices = os.environ.get(_GPU_VARIABLE)
    if visible_devices is not None:  # CUDA takes -1 to mean none.
        return [item for item in visible_devices.replace(",", " ").split() if item != "-1"]
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(command, text=True, timeout=30).split()
    return []
