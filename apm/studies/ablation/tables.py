"""The ablation study's tables: each variant's gaps to the published numbers."""

from collections.abc import Mapping

import pandas as pd

from apm.io.result_tables import write_csv_tables
from apm.studies.ablation.definition import AblationStudy
from apm.studies.config import BASELINE_VARIANT
from apm.studies.paper.published import compute_figure4_means, compute_gaps, compute_table1_means
from apm.studies.report_context import ReportContext


def write_tables(context: ReportContext[AblationStudy]) -> None:
    scores = context.scores
    figure4_by_variant = {}
    table1_by_variant = {}
    gaps_by_variant = {}
    for variant in sorted(scores["variant"].unique(), key=lambda name: name != BASELINE_VARIANT):
        runs = scores[scores["variant"] == variant]
        figure4_by_variant[variant] = compute_figure4_means(runs)
        table1_by_variant[variant] = compute_table1_means(runs)
        gaps_by_variant[variant] = compute_gaps(
            figure4_by_variant[variant], table1_by_variant[variant]
        )
    figure4 = _concatenate_variants(figure4_by_variant)
    table1 = _concatenate_variants(table1_by_variant)
    gaps = _concatenate_variants(gaps_by_variant)
    figure4_changes = _compute_gap_changes(figure4, "bayes_error", "l2_error")
    table1_changes = _compute_gap_changes(table1, "dataset", "error")
    gaps = gaps.join(figure4_changes.rename("figure4_change"), on=["variant", "market"])
    gaps = gaps.join(table1_changes.rename("table1_change"), on=["variant", "market"])
    write_csv_tables(context.output_directory, gaps=gaps, figure4=figure4, table1=table1)


def _concatenate_variants(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["variant"]).reset_index(level=0).reset_index(drop=True)


def _compute_gap_changes(means: pd.DataFrame, unit_column: str, metric: str) -> pd.Series:
    """Return each variant's gap minus the baseline's, on the levels or data sets that both ran."""
    keys = [unit_column, "market"]
    means = means.assign(gap=(means[metric] - means[f"published_{metric}"]).abs())
    baseline = means[means["variant"] == BASELINE_VARIANT][[*keys, "gap"]]
    paired = means.merge(baseline, how="left", on=keys, suffixes=("", "_baseline"))
    changes = paired["gap"] - paired["gap_baseline"]
    return changes.groupby([paired["variant"], paired["market"]]).mean()
