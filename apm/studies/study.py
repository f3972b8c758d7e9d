"""The base class of all study types. The Snakefile imports it, so its imports are light."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from apm.config.model import RawConfig
from apm.engine.build_directory import BuildDirectory
from apm.engine.build_fingerprint import resolve_build_directory
from apm.engine.study_spec import StudySpec
from apm.studies.config import Config
from apm.utils.workspace import Workspace

if TYPE_CHECKING:
    from apm.engine.plan import Plan
    from apm.studies.report_context import ReportContext

COMMON_FILES = ("run.json", "scores.csv", "failures.csv")  # of every study, also without a report
PAGE_FILE = "report.html"

# The sections that a built-in study records only if it names them. No address changes a result.
_OPTIONAL_SECTIONS = frozenset(
    {
        *("mirror", "runs_per_job", "dask", "studies", "methods"),
        *("offline", "compare", "ablation", "evaluate"),
    }
)


@dataclass(frozen=True)
class ReportOutputs:
    """The files that a report adds to `COMMON_FILES` and `PAGE_FILE`."""

    files: list[str]
    figure_captions: dict[str, str]  # by the figures' names

    def list_all_files(self) -> list[str]:
        figure_files = [
            f"figures/{name}.{suffix}" for name in self.figure_captions for suffix in ("pdf", "png")
        ]
        return [PAGE_FILE, *COMMON_FILES, *self.files, *figure_files]


class Study(ABC):
    """What a study runs, and how it is reported. Creating one reads no file."""

    page_template: ClassVar[str]  # relative to the package directory
    compares_with_prior: ClassVar[bool] = False  # whether the report needs the prior's scores
    must_complete: ClassVar[bool] = False  # whether a failed run fails the study, after the report
    is_builtin: ClassVar[bool] = True  # A built-in study also writes its scores as Parquet files.

    def __init__(self, config: Config, name: str) -> None:
        self.config = config
        self.name = name

    @cached_property
    def spec(self) -> StudySpec:
        return self._make_spec()

    @abstractmethod
    def _make_spec(self) -> StudySpec: ...

    @abstractmethod
    def select_recorded_config(self) -> RawConfig:
        """Return all the settings that the results or the report depend on."""

    @abstractmethod
    def list_outputs(self) -> ReportOutputs:
        """Unlike `spec`, this reads no file, so that Snakemake can call it for every study."""

    @abstractmethod
    def write_report(self, context: ReportContext) -> str | None:
        """Write the tables, figures and page. Return a summary to print, if there is one."""

    def check_plan(self, plan: Plan) -> None:  # noqa: B027
        """Raise a `UserError` if the settings do not suit the data sets that were read."""

    def resolve_build(self, workspace: Workspace) -> BuildDirectory:
        return resolve_build_directory(workspace, self.spec, self.select_recorded_config())

    def _select_builtin_config(self, dataset_names: Iterable[str], *sections: str) -> RawConfig:
        """Return the paper's settings, the optional `sections`, and the named data sets."""
        excluded_keys = set(_OPTIONAL_SECTIONS).difference(sections)
        if not self.config.markets:
            excluded_keys.add("markets")
        recorded = {
            key: value for key, value in self.config.to_raw().items() if key not in excluded_keys
        }
        recorded["datasets"] = {name: self.config.datasets[name].to_raw() for name in dataset_names}
        return recorded


def get_output_directory(results_directory: Path, study_name: str) -> Path:
    """Return where the workflow writes a study's results."""
    return results_directory if study_name == "paper" else results_directory / study_name
