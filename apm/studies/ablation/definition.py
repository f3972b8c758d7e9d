"""What `ablation` runs and writes."""

from typing import TYPE_CHECKING

from apm.config.model import RawConfig
from apm.engine.study_spec import StudySpec
from apm.studies.config import BASELINE_VARIANT, Config
from apm.studies.experiments import (
    make_synthetic_experiment,
    make_table_experiment,
    resolve_methods,
)
from apm.studies.paper.markets import ALL_MARKETS
from apm.studies.study import ReportOutputs, Study

if TYPE_CHECKING:
    from apm.studies.report_context import ReportContext

FIGURE_CAPTIONS = {
    "gaps": "Each variant's mean absolute gap to the published numbers.",
    "residuals": "Each variant's L2 error minus the published one, by Bayes error.",
}


class AblationStudy(Study):
    page_template = "studies/ablation/page.html"

    def _make_spec(self) -> StudySpec:
        experiments = []
        for variant, config in self._make_variant_configs().items():
            experiments.append(
                make_synthetic_experiment(
                    config, [ALL_MARKETS], config.synthetic.repetitions, variant=variant
                )
            )
            experiments.append(
                make_table_experiment(
                    config,
                    config.real.run,
                    resolve_methods(config, [ALL_MARKETS]),
                    config.real.repetitions,
                    large_repeats=self.config.ablation.large_repetitions,
                    variant=variant,
                )
            )
        return StudySpec(name=self.name, seed=self.config.seed, experiments=experiments)

    def select_recorded_config(self) -> RawConfig:
        dataset_names = [
            name
            for config in self._make_variant_configs().values()
            for name in config.real.run
            if name in self.config.datasets
        ]
        return self._select_builtin_config(dataset_names, self.name)

    def list_outputs(self) -> ReportOutputs:
        tables = [f"tables/{table}.csv" for table in ("gaps", "figure4", "table1")]
        return ReportOutputs(tables, FIGURE_CAPTIONS)

    def write_report(self, context: ReportContext[AblationStudy]) -> None:
        from apm.studies.ablation.page import write_page
        from apm.studies.ablation.tables import write_tables

        write_tables(context)
        write_page(context)

    def _make_variant_configs(self) -> dict[str, Config]:
        section = self.config.ablation
        repetitions = {
            "real": {"repetitions": section.repetitions},
            "synthetic": {"repetitions": section.synthetic_repetitions},
        }
        # Only the paper's own markets have published numbers to compare with.
        baseline = self.config.apply_overrides(repetitions).model_copy(update={"markets": {}})
        variants = {
            name: baseline.apply_overrides(section.variants[name].settings) for name in section.run
        }
        return {BASELINE_VARIANT: baseline, **variants}
