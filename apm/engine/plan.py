"""A plan: all the runs of a study, each with its key in the store."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from apm.engine.code_fingerprint import CodeFingerprint
from apm.engine.dataset_cache import PreparedDataset
from apm.engine.records import RunRecord
from apm.engine.run_group import RunGroup
from apm.engine.split_plan import SplitPlan
from apm.evaluation.method_spec import FitInterface, MethodSpec
from apm.utils.tasks import Task


class GroupRole(Enum):
    REPORTED = auto()  # The study lists the method.
    MEMBER = auto()  # Only a search or an ensemble reads these test predictions.
    VALIDATION = auto()  # The runs predict the training rows, out of fold.


@dataclass(eq=False)
class PlannedGroup:
    """A method on a data set. If the data set is unusable, `split_plan` and `group` are None."""

    dataset: PreparedDataset
    method: MethodSpec
    variant: str | None
    repetition_count: int
    split_plan: SplitPlan | None = None
    group: RunGroup | None = None
    failure: RunRecord | None = None  # of every run that the store lacks, if known in advance
    role: GroupRole = GroupRole.REPORTED
    train_fraction: float = 1.0
    members: list[Member] = field(default_factory=list)  # of a search or an ensemble

    @property
    def task(self) -> Task:
        """That of a group whose data set could be read."""
        assert self.dataset.task is not None
        return self.dataset.task

    @property
    def is_fitted(self) -> bool:
        """Whether jobs execute its runs. The others are derived when the report is written."""
        return not self.method.list_members()

    @property
    def is_main_result(self) -> bool:
        return self.role is GroupRole.REPORTED and self.train_fraction == 1


class Member(NamedTuple):
    test: PlannedGroup
    validation: PlannedGroup | None  # None if the combiner does not read it
    output_index: int  # among the `names` of its method

    @property
    def name(self) -> str:
        return self.test.method.names[self.output_index]


class MethodCode(NamedTuple):
    """The code of a method's runs."""

    digest: str
    # None if it cannot be imported here, and the runs are stored ones that were not checked.
    local_code: CodeFingerprint | None


class PendingRuns(NamedTuple):
    group_index: int  # in `Plan.groups`
    repetitions: list[int]


type Job = list[PendingRuns]


@dataclass
class Plan:
    datasets: list[PreparedDataset]
    groups: list[PlannedGroup]
    fit_interfaces: dict[str, FitInterface]  # by the title of each method that could be built
    method_codes: dict[str, MethodCode]  # by the methods' `config_name`
    notices: list[str]  # about what is skipped or unchecked, which no failure shows
    jobs: list[Job] = field(default_factory=list)

    @property
    def tasks(self) -> list[Task]:
        """The tasks of the data sets that have runs."""
        planned_tasks = {planned.task for planned in self.groups if planned.group}
        return [task for task in Task if task in planned_tasks]

    @property
    def run_groups(self) -> list[RunGroup]:
        return [planned.group for planned in self.groups if planned.group]
