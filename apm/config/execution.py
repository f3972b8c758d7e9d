"""Where runs are executed. No setting here changes a score."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from apm.config.model import ConfigModel


class JobqueueConfig(ConfigModel):
    kind: Literal["slurm", "pbs", "sge", "lsf"] = Field(
        description="The scheduler on which [dask-jobqueue](clusters.md#dask-jobqueue) starts "
        "workers: `slurm`, `pbs`, `sge` or `lsf`"
    )
    jobs: PositiveInt = Field(description="The number of its jobs")
    options: dict[str, Any] = Field(description="The arguments of dask-jobqueue's cluster class")


class DaskConfig(ConfigModel):
    scheduler: str | None = Field(
        description="The address of a [running scheduler](clusters.md#a-running-dask-scheduler)"
    )
    jobqueue: JobqueueConfig | None
    wait_seconds: PositiveFloat = Field(description="The timeout for a worker to connect")

    @property
    def is_local(self) -> bool:
        return not (self.scheduler or self.jobqueue)

    @model_validator(mode="after")
    def _check_one_cluster(self) -> Self:
        if self.scheduler and self.jobqueue:
            raise ValueError("give dask.scheduler or dask.jobqueue, not both.")
        return self
