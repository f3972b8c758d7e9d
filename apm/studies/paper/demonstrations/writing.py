"""Run the demonstrations, and write their tables."""

from apm.datasets.table import Table
from apm.io.result_tables import write_csv_tables
from apm.studies.paper.definition import PaperStudy
from apm.studies.paper.demonstrations.betting import compute_betting_curves
from apm.studies.paper.demonstrations.triangle import run_triangle
from apm.studies.paper.demonstrations.tutorial import run_tutorial
from apm.studies.report_context import ReportContext


def write_demonstrations(context: ReportContext[PaperStudy]) -> None:
    config = context.study.config
    triangle, points = run_triangle(config.eta, config.seed)
    write_csv_tables(
        context.output_directory,
        betting=compute_betting_curves(config.epsilon),
        triangle=triangle,
        triangle_points=points,
    )
    dataset_name = context.study.tutorial_dataset
    if dataset_name and dataset_name in context.table_paths:
        table = Table.load(context.table_paths[dataset_name])
        tutorial = run_tutorial(table, config.tutorial.seeds, config.seed)
        write_csv_tables(context.output_directory, tutorial=tutorial)
