"""The paper's tables, from the scores of each run."""

import pandas as pd

from apm.io.result_tables import read_csv, write_csv_tables
from apm.report.rendering import render_template
from apm.stats.intervals import run_t_test
from apm.stats.paired_tests import (
    ComparisonOutcome,
    classify_test_result,
    get_blocks_column,
    run_paired_tests,
)
from apm.stats.rank_tests import compute_dataset_means, rank_methods
from apm.studies.config import SYNTHETIC
from apm.studies.paper.claims import make_claims_table
from apm.studies.paper.definition import PaperStudy
from apm.studies.paper.demonstrations.writing import write_demonstrations
from apm.studies.paper.figure4_table import make_figure4_table
from apm.studies.paper.markets import ALPHA, MARKETS, UNTRAINED_MARKET
from apm.studies.paper.published import compute_gaps, compute_table1_means
from apm.studies.paper.table1 import make_table1_layout
from apm.studies.report_context import ReportContext, select_real_runs, select_synthetic_runs


def write_tables(context: ReportContext[PaperStudy]) -> None:
    write_demonstrations(context)
    scores = context.scores
    tables_directory = context.output_directory / "tables"
    figure4 = make_figure4_table(scores)
    table1 = _make_table1(scores)
    table1["note"] = [context.metadata[name].note for name in table1["dataset"]]
    ranks = rank_methods(compute_dataset_means(table1, "error", "market"), ALPHA)
    # The claims and the published numbers do not apply to the config's extra markets.
    paper_figure4 = figure4[figure4["market"].isin(MARKETS)]
    paper_table1 = table1[table1["market"].isin(MARKETS)]
    triangle = read_csv(tables_directory / "triangle.csv")
    write_csv_tables(
        context.output_directory,
        figure4=figure4,
        table1=table1,
        claims=make_claims_table(paper_figure4, paper_table1, triangle),
        ranks=ranks.rename(columns={"method": "market"}),
        gaps=compute_gaps(paper_figure4, paper_table1),
    )
    if not scores["method"].isin(MARKETS).all():
        write_csv_tables(context.output_directory, extra_markets=_compare_extra_markets(scores))
    layout = make_table1_layout(table1, context.metadata)
    for file_name in ("table1.md", "table1.tex"):
        render_template(f"studies/paper/{file_name}", tables_directory / file_name, table1=layout)


def _compare_extra_markets(scores: pd.DataFrame) -> pd.DataFrame:
    """Test each extra market against each of the paper's, on every data set and Bayes error."""
    tests = []
    for baseline in MARKETS:
        runs = scores[~scores["method"].isin(set(MARKETS) - {baseline})]
        real_tests = run_paired_tests(select_real_runs(runs), ["error", "brier"], baseline, ALPHA)
        synthetic_tests = run_paired_tests(
            select_synthetic_runs(runs), ["error", "l2_error"], baseline, ALPHA, by="bayes_error"
        )
        tests.append(real_tests.assign(baseline=baseline))
        tests.append(synthetic_tests.assign(dataset=SYNTHETIC, baseline=baseline))
    table = pd.concat(tests).rename(columns={"method": "market"})
    leading_columns = ["market", "baseline", "dataset", "bayes_error", "metric"]
    return table.set_index(leading_columns).reset_index()


def _make_table1(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each data set and market, with its tests against RF and against RFB."""
    runs = select_real_runs(scores)
    error_columns = [column for column in ("error", get_blocks_column("error")) if column in runs]
    runs = runs.assign(**{column: 100 * runs[column] for column in error_columns})
    rf_tests = run_paired_tests(runs, ["error"], UNTRAINED_MARKET, ALPHA).drop(columns="metric")
    table = compute_table1_means(scores).merge(
        rf_tests.rename(columns={"method": "market"}), how="left", on=["dataset", "market"]
    )
    beats_rf = (table["outcome"] == ComparisonOutcome.BETTER).where(
        table["market"] != UNTRAINED_MARKET
    )
    table.insert(3, "beats_rf", beats_rf)

    errors = runs.groupby(["dataset", "method"])["error"]
    rfb_tests = [
        run_t_test(errors.get_group((row.dataset, row.market)) - row.published_rfb)
        for row in table.itertuples()
    ]
    table["p_rfb"] = [test.p for test in rfb_tests]
    table["outcome_rfb"] = [classify_test_result(test.mean, test.p, ALPHA) for test in rfb_tests]
    return table
