"""What `compare` runs and writes."""

from typing import TYPE_CHECKING

from apm.config.model import RawConfig
from apm.engine.study_spec import StudySpec
from apm.studies.experiments import (
    make_synthetic_experiment,
    make_table_experiment,
    resolve_methods,
)
from apm.studies.study import ReportOutputs, Study

if TYPE_CHECKING:
    from apm.studies.report_context import ReportContext

_TABLES = ("summary", "datasets", "tests", "ranks", "synthetic", "synthetic_summary")
FIGURE_CAPTIONS = {
    "quality_against_time": (
        "Brier score and fit time, as geometric means of ratios to the forest's. Left is better."
    ),
    "critical_difference": (
        "Mean ranks over the real data sets, 1 being best, on the splits that every method ran. A "
        "bar joins methods that Nemenyi's test cannot tell apart. Too few data sets or methods "
        "give no test and no bars."
    ),
    "synthetic": (
        "L2 error of each method's probabilities on the synthetic problems (solid), with RF's "
        "(dashed)."
    ),
}


class CompareStudy(Study):
    page_template = "studies/compare/page.html"

    def _make_spec(self) -> StudySpec:
        config = self.config
        section = config.compare
        experiments = []
        for name in section.methods:
            repeats = section.repetitions
            large_repeats = None
            if name in section.slow_methods:
                repeats = min(repeats, section.slow_repetitions)
                large_repeats = section.large_repetitions
            methods = resolve_methods(config, [name])
            experiments.append(
                make_table_experiment(
                    config, config.real.run, methods, repeats, large_repeats=large_repeats
                )
            )
        # The markets get as many trees as the baselines' forests have. Figure 4 uses fewer.
        experiments.append(
            make_synthetic_experiment(
                config,
                section.synthetic_methods,
                section.synthetic_repetitions,
                tree_count=config.real.trees,
            )
        )
        return StudySpec(name=self.name, seed=config.seed, experiments=experiments)

    def select_recorded_config(self) -> RawConfig:
        return self._select_builtin_config(self.config.real.run, self.name, "methods")

    def list_outputs(self) -> ReportOutputs:
        return ReportOutputs([f"tables/{table}.csv" for table in _TABLES], FIGURE_CAPTIONS)

    def write_report(self, context: ReportContext[CompareStudy]) -> None:
        from apm.studies.compare.page import write_page
        from apm.studies.compare.tables import write_tables

        write_tables(context)
        write_page(context)
