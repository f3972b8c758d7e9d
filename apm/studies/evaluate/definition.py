"""What `evaluate` runs and writes."""

from typing import TYPE_CHECKING

from apm.config.model import RawConfig
from apm.engine.study_spec import StudySpec
from apm.errors import UserError
from apm.evaluation.metrics import METRICS, list_basic_metrics
from apm.studies.experiments import (
    make_table_experiment,
    resolve_methods,
)
from apm.studies.study import ReportOutputs, Study
from apm.utils.tasks import Task

if TYPE_CHECKING:
    from apm.studies.report_context import ReportContext

ALPHA = 0.05
FIGURE_CAPTIONS = {
    "differences": (
        "Each method's mean difference from the forest, with a 95% interval. Left of zero is "
        "better. A coloured triangle marks a difference that survives Holm's adjustment, which "
        "the intervals do not include."
    ),
}


class EvaluateStudy(Study):
    page_template = "studies/evaluate/page.html"
    compares_with_prior = True

    @property
    def _dataset_names(self) -> list[str]:
        if not self.config.evaluate.dataset:
            raise UserError("config: name the data set to evaluate in evaluate.dataset.")
        return [self.config.evaluate.dataset]

    def _make_spec(self) -> StudySpec:
        section = self.config.evaluate
        experiment = make_table_experiment(
            self.config,
            self._dataset_names,
            resolve_methods(self.config, section.methods),
            section.repetitions,
            test_fraction=section.test_fraction,
        )
        return StudySpec(
            name=self.name,
            seed=self.config.seed,
            experiments=[experiment],
            metrics={
                Task.CLASSIFICATION: [*list_basic_metrics(Task.CLASSIFICATION), METRICS["roc_auc"]],
                Task.REGRESSION: list_basic_metrics(Task.REGRESSION),
            },
            time_limit=section.time_limit,
            records_diagnostics=True,
            stops_on_invalid_method=True,
        )

    def select_recorded_config(self) -> RawConfig:
        return self._select_builtin_config(self._dataset_names, self.name, "methods")

    def list_outputs(self) -> ReportOutputs:
        """The figures and tables that depend on the data set's task are not listed."""
        tables = ["tables/guessing.csv", "tables/importances.csv"]
        return ReportOutputs(["summary.csv", "verdict.txt", *tables], FIGURE_CAPTIONS)

    def write_report(self, context: ReportContext[EvaluateStudy]) -> None:
        from apm.studies.evaluate.page import write_page
        from apm.studies.evaluate.tables import write_tables

        write_tables(context)
        write_page(context)
