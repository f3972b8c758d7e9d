"""From a section of the config's `studies` to what it runs."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from apm.config.methods import EnsembleConfig
from apm.config.model import RawConfig, convert_to_json
from apm.config.references import get_dotted_name
from apm.config.studies import MetricConfig, StudyConfig
from apm.engine.study_spec import Experiment, StudySpec
from apm.errors import UserError
from apm.evaluation.metrics import DEFAULT_METRIC_NAMES, METRICS, Metric
from apm.studies.benchmark.datasets import list_sources
from apm.studies.config import Config
from apm.studies.experiments import resolve_study_methods
from apm.studies.glossary import Glossary
from apm.studies.paper.markets import ForestMarketsSpec
from apm.studies.study import ReportOutputs, Study
from apm.utils.losses import MIN_PROBABILITY
from apm.utils.messages import make_unknown_name_error
from apm.utils.tasks import Task

if TYPE_CHECKING:
    from apm.engine.plan import Plan
    from apm.studies.report_context import ReportContext

ALPHA = 0.05
FIGURE_CAPTIONS = {
    "critical_difference": (
        "Mean ranks over the data sets, 1 being best. A bar joins methods that Nemenyi's test "
        "cannot tell apart. Too few data sets or methods give no test and no bars."
    ),
    "quality_against_time": (
        "Quality on the first metric against the geometric mean of a fit's wall time. The line is "
        "the Pareto front: no method is both faster and better than one on it. Any bars are 95% "
        "intervals."
    ),
}
_TABLES = ("datasets", "wins", "wilcoxon", "tests", "ranks", "guessing")
# The columns beside a metric's and the report's other tables, whose names no metric can have.
_RESERVED_METRIC_NAMES = (
    *("dataset", "method", "repetition", "status", "cause", "seed", "split", "variant", "bins"),
    *("train_rows", "test_rows", "fit_seconds", "predict_seconds", "bayes_error", "runs", "failed"),
    *("fit_wall_seconds", "predict_wall_seconds", "peak_memory_mb", "train_fraction", "trial"),
    *("selected", "validation_score", "validation_seconds", "validation_wall_seconds"),
    *("grids", "groups", "task", "ratios", "search_curves", *_TABLES),
)
_MARKET_KEYS = (
    *("forest", "min_samples_split", "categories", "eta", "epsilon", "epochs", "linear_rate"),
    "markets",
)


class BenchmarkStudy(Study):
    """A user's study. `prefix` precedes the keys of `section` in error messages."""

    page_template = "studies/benchmark/page.html"
    compares_with_prior = True
    is_builtin = False

    def __init__(self, config: Config, name: str, section: StudyConfig, prefix: str) -> None:
        super().__init__(config, name)
        self.section = section
        self._prefix = prefix

    def _make_spec(self) -> StudySpec:
        section = self.section
        methods = resolve_study_methods(self.config, section.methods)
        method_names = [name for method in methods for name in method.names]
        for baseline in section.baselines or ():
            if baseline not in method_names:
                raise make_unknown_name_error(baseline, f"{self._prefix}baselines", method_names)
        self._check_distinct_labels(method_names)
        sources = list_sources(self.config, section, self._prefix)
        metrics = {task: self._resolve_metrics(task) for task in Task}
        experiments = [
            Experiment(
                sources,
                methods,
                section.splits,
                max_train_rows=section.max_train_rows,
                train_fraction=fraction,
            )
            for fraction in [1.0, *section.train_fractions]
        ]
        return StudySpec(
            name=self.name,
            seed=self.config.seed,
            experiments=experiments,
            metrics=metrics,
            time_limit=section.time_limit,
            predictions_mb=section.predictions_mb,
            required_names=section.baselines or (),
            validation_fold_count=section.validation.folds,
            validation_metrics=self._resolve_validation_metrics(metrics),
        )

    def select_recorded_config(self) -> RawConfig:
        config = self.config
        section = self.section
        defaults = convert_to_json(section.model_dump(exclude_none=True))
        dataset_names = [item for item in section.datasets if isinstance(item, str)]
        recorded = {
            "seed": config.seed,
            "studies": {self.name: defaults | section.to_raw()},
            "datasets": {
                name: config.datasets[name].to_raw()
                for name in dataset_names
                if name in config.datasets
            },
            "methods": {
                name: config.methods[name].to_raw()
                for name in self._list_entry_names()
                if name in config.methods
            },
        }
        if any(isinstance(method, ForestMarketsSpec) for method in self.spec.methods):
            raw_config = config.to_raw()
            recorded |= {key: raw_config[key] for key in _MARKET_KEYS}
            recorded["real"] = {"trees": config.real.trees}
        return recorded

    def list_outputs(self) -> ReportOutputs:
        tables = [f"tables/{table}.csv" for table in _TABLES]
        return ReportOutputs(
            ["summary.csv", "summary.md", "summary.tex", "protocol.md", *tables], FIGURE_CAPTIONS
        )

    def write_report(self, context: ReportContext[BenchmarkStudy]) -> str:
        from apm.studies.benchmark.page import write_report

        return write_report(context)

    def check_plan(self, plan: Plan) -> None:
        location = f"{self._prefix}metrics"
        is_complete = all(dataset.task for dataset in plan.datasets)
        for item in self.section.metrics or ():
            name = item if isinstance(item, str) else item.name or get_dotted_name(item.function)
            task = METRICS[item].task if isinstance(item, str) else item.task
            if task is None and len(plan.tasks) > 1:
                raise UserError(
                    f"config: {name} in {location} needs a `task`, since the study has data sets "
                    "for classification and for regression."
                )
            if task and is_complete and plan.tasks and task not in plan.tasks:
                raise UserError(
                    f"config: {name} in {location} is for {task}, but the study runs only "
                    f"{plan.tasks[0]}."
                )

    def _list_entry_names(self) -> list[str]:
        """Return the study's list of methods, and then the members of its ensembles."""
        names = list(self.section.methods)
        for method in map(self.config.methods.get, self.section.methods):
            if isinstance(method, EnsembleConfig):
                names += method.ensemble.members
        return names

    def _check_distinct_labels(self, method_names: list[str]) -> None:
        titles = Glossary(self.config).list_titles(method_names)
        labels = {method.label for method in self.config.methods.values()}
        for title, count in Counter(titles).items():
            if count > 1 and title in labels:
                raise UserError(
                    f"config: two of {self._prefix}methods would be shown as {title!r}. Give each "
                    "a `label` of its own."
                )

    def _resolve_validation_metrics(self, metrics: dict[Task, list[Metric]]) -> dict[Task, Metric]:
        name = self.section.validation.metric
        candidates = {}
        for task, task_metrics in metrics.items():
            # Only a generator's test rows have the true probabilities that `l2_error` needs.
            usable = [metric for metric in task_metrics if metric.name != "l2_error"]
            candidates[task] = {metric.name: metric for metric in usable or [METRICS["log_loss"]]}
        valid_names = [valid_name for by_name in candidates.values() for valid_name in by_name]
        if name and name not in valid_names:
            raise make_unknown_name_error(name, f"{self._prefix}validation.metric", valid_names)
        return {
            task: by_name.get(name or "", next(iter(by_name.values())))
            for task, by_name in candidates.items()
        }

    def _resolve_metrics(self, task: Task) -> list[Metric]:
        metrics: list[Metric] = []
        for item in self.section.metrics or ():
            if isinstance(item, str):
                metrics.append(self._resolve_builtin_metric(item))
            else:
                metrics.append(self._resolve_user_metric(item, Task(item.task or task), metrics))
        listed = [metric for metric in metrics if metric.task is task]
        return listed or list(map(self._resolve_builtin_metric, DEFAULT_METRIC_NAMES[task]))

    def _resolve_builtin_metric(self, name: str) -> Metric:
        if name not in METRICS:
            raise make_unknown_name_error(name, f"{self._prefix}metrics", METRICS)
        if name == "log_loss" and self.section.log_loss_clip != MIN_PROBABILITY:
            return replace(METRICS[name], clip=self.section.log_loss_clip)
        return METRICS[name]

    def _resolve_user_metric(
        self, item: MetricConfig, task: Task, earlier_metrics: list[Metric]
    ) -> Metric:
        name = item.name or get_dotted_name(item.function).rpartition(".")[2]
        location = f"{self._prefix}metrics"
        if not (item.name or name.isidentifier()):
            raise UserError(f"config: the function {name} in {location} needs a `name`.")
        if name in {*METRICS, *_RESERVED_METRIC_NAMES, *(other.name for other in earlier_metrics)}:
            raise UserError(
                f"config: the name {name!r} in {location} is taken. Set another `name`."
            )
        higher_is_better = item.direction == "higher"
        return Metric(
            name,
            name,
            higher_is_better,
            function=item.function,
            task=task,
            is_scale_dependent=task is Task.REGRESSION and not higher_is_better,
        )


def list_baselines(context: ReportContext[BenchmarkStudy]) -> list[str]:
    """Return those that have scores or, without any, the first method that has."""
    names = [name for method in context.methods for name in method.names]
    return [name for name in context.study.section.baselines or () if name in names] or names[:1]
