"""What a study runs. The Snakefile imports this module, so its imports are light."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from apm.config.studies import SplitsConfig
from apm.datasets.sources import DataSource
from apm.evaluation.method_spec import MethodSpec
from apm.evaluation.metrics import Metric, list_basic_metrics
from apm.utils.tasks import Task


@dataclass(frozen=True)
class Experiment:
    """Some methods, each on the same splits of some data sets."""

    sources: list[DataSource]
    methods: list[MethodSpec]
    splits: SplitsConfig
    stratifies_only_files: bool = False  # The paper does not stratify its data sets.
    variant: str | None = None
    max_train_rows: int | None = None
    train_fraction: float = 1.0  # Below 1, the runs are a point of a learning curve.


@dataclass(frozen=True, kw_only=True)
class StudySpec:
    name: str
    seed: int
    experiments: list[Experiment]
    # By task. The study refuses a data set of any other task.
    metrics: Mapping[Task, list[Metric]] = field(
        default_factory=lambda: {Task.CLASSIFICATION: list_basic_metrics(Task.CLASSIFICATION)}
    )
    time_limit: float | None = None  # seconds for one run
    predictions_mb: float = 0
    records_diagnostics: bool = False  # in each run: importances, and counts by threshold
    stops_on_invalid_method: bool = False  # Otherwise all of that method's runs fail.
    required_names: Sequence[str] = ()  # of methods that must not be skipped
    validation_fold_count: int = 5
    # By task: the metric by which a search selects a trial.
    validation_metrics: Mapping[Task, Metric] = field(default_factory=dict)

    @property
    def methods(self) -> list[MethodSpec]:
        """The distinct methods of all experiments, and then their members."""
        return add_members(method for item in self.experiments for method in item.methods)

    def list_metrics(self, tasks: Iterable[Task] | None = None) -> list[Metric]:
        """Return the metrics of `tasks`, or all."""
        return [metric for task in tasks or self.metrics for metric in self.metrics[task]]

    @property
    def sources(self) -> list[DataSource]:
        """The distinct data sources of all experiments."""
        sources = (source for experiment in self.experiments for source in experiment.sources)
        return list({repr(source): source for source in sources}.values())


def add_members(methods: Iterable[MethodSpec]) -> list[MethodSpec]:
    """Return the distinct `methods`, and then their members."""
    listed = list(methods)
    members = [member for method in listed for member in method.list_members()]
    return list({repr(method): method for method in [*listed, *members]}.values())
