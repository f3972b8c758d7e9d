"""What the paper and `offline` run and write."""

from typing import TYPE_CHECKING

from apm.config.model import RawConfig
from apm.engine.study_spec import StudySpec
from apm.studies.experiments import (
    make_synthetic_experiment,
    make_table_experiment,
    resolve_methods,
)
from apm.studies.paper.markets import ALL_MARKETS
from apm.studies.study import ReportOutputs, Study

if TYPE_CHECKING:
    from apm.studies.report_context import ReportContext

_TABLES = (
    *("figure4.csv", "table1.csv", "table1.md", "table1.tex", "claims.csv", "ranks.csv"),
    *("gaps.csv", "betting.csv", "triangle.csv", "triangle_points.csv"),
)
FIGURE_CAPTIONS = {
    "figure4": (
        "The markets on synthetic problems, as in the paper's Figure 4. (a) L2 error of the "
        "probabilities. (b) Its ratio to RF's, on a log scale. (c) Error above the best possible. "
        "(d) Error minus RF's. Lower is better. Lines are means, and bands span the middle half of "
        "the problems for LB and AB. CB and AB nearly coincide."
    ),
    "figure4_published": (
        "Our curves over the published ones: L2 error above, and error minus the Bayes error below."
    ),
    "figure2": (
        "The share of its budget that a participant bets on each class, when it "
        "believes class 1 to have probability 0.2. This is the paper's Figure 2."
    ),
    "figure3": (
        "The price of being inside the triangle at fresh points, before and after training. This "
        "is the paper's Figure 3."
    ),
}


class PaperStudy(Study):
    """The whole paper or, under the name "offline", the part that needs no download."""

    page_template = "studies/paper/page.html"
    must_complete = True

    @property
    def tutorial_dataset(self) -> str | None:
        return self.config.tutorial.dataset if self.name == "paper" else None

    @property
    def _dataset_names(self) -> list[str]:
        return self.config.real.run if self.name == "paper" else self.config.offline.run

    def _make_spec(self) -> StudySpec:
        config = self.config
        methods = resolve_methods(config, [ALL_MARKETS])
        experiments = [
            make_synthetic_experiment(config, [ALL_MARKETS], config.synthetic.repetitions),
            make_table_experiment(config, self._dataset_names, methods, config.real.repetitions),
        ]
        if self.tutorial_dataset:  # It has no methods, but its table is read for the report.
            experiments.append(make_table_experiment(config, [self.tutorial_dataset], [], 1))
        return StudySpec(name=self.name, seed=config.seed, experiments=experiments)

    def select_recorded_config(self) -> RawConfig:
        return self._select_builtin_config(self._dataset_names, self.name)

    def list_outputs(self) -> ReportOutputs:
        return ReportOutputs([f"tables/{table}" for table in _TABLES], FIGURE_CAPTIONS)

    def write_report(self, context: ReportContext[PaperStudy]) -> None:
        from apm.studies.paper.page import write_page
        from apm.studies.paper.tables import write_tables

        write_tables(context)
        write_page(context)
