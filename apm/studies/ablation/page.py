"""The ablation study's page."""

from functools import partial

from apm.io.result_tables import read_tables
from apm.studies.ablation.definition import AblationStudy
from apm.studies.ablation.figures import plot_gaps, plot_residuals
from apm.studies.paper import markets
from apm.studies.report_context import ReportContext
from apm.utils.redaction import redact_urls


def write_page(context: ReportContext[AblationStudy]) -> None:
    """Write the figures and the page, from the files of `write_tables`."""
    tables = read_tables(context.output_directory)
    plotters = {
        "gaps": partial(plot_gaps, tables["gaps"]),
        "residuals": partial(plot_residuals, tables["figure4"]),
    }
    variant_descriptions = {
        name: redact_urls(variant.description)
        for name, variant in context.study.config.ablation.variants.items()
    }
    context.write_page(
        plotters,
        ["error", "l2_error"],
        tables=tables,
        variant_descriptions=variant_descriptions,
        markets=markets,
    )
