"""The measured means, the published ones, and the gaps: their mean absolute differences."""

import pandas as pd

from apm.io.result_tables import read_csv
from apm.stats.rank_tests import compute_dataset_means, compute_geometric_ratios
from apm.studies.paper.markets import MARKETS, UNTRAINED_MARKET, order_markets
from apm.studies.report_context import select_real_runs, select_synthetic_runs
from apm.utils.paths import PUBLISHED_DIRECTORY

# The columns of Breiman's errors for AdaBoost and random forests, which the paper quotes.
BREIMAN_COLUMNS = {"ADB": "published_adb", "RFB": "published_rfb"}


def compute_figure4_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each Bayes error and market."""
    keys = ["bayes_error", "market"]
    runs = select_synthetic_runs(scores).rename(columns={"method": "market"})
    runs["excess_error"] = runs["error"] - runs["bayes_error"]
    means = runs.groupby(keys, as_index=False).agg(
        l2_error=("l2_error", "mean"),
        excess_error=("excess_error", "mean"),
        repetitions=("repetition", "size"),
    )
    published = read_csv(PUBLISHED_DIRECTORY / "figure4.csv")
    table = means.join(published.set_index(keys).add_prefix("published_"), on=keys)
    return _sort_rows(table, "bayes_error", sorted(set(means["bayes_error"])))


def compute_table1_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each data set and market, with errors in percent."""
    keys = ["dataset", "market"]
    runs = select_real_runs(scores).rename(columns={"method": "market"})
    runs["error"] = 100 * runs["error"]
    means = runs.groupby(keys, as_index=False).agg(
        error=("error", "mean"),
        brier=("brier", "mean"),
        log_loss=("log_loss", "mean"),
        repetitions=("repetition", "size"),
        split=("split", "first"),
        train_rows=("train_rows", "max"),
        test_rows=("test_rows", "min"),
    )
    published = read_csv(PUBLISHED_DIRECTORY / "table1.csv")
    table = means.join(published.set_index(keys).add_prefix("published_"), on=keys)
    for method, column in BREIMAN_COLUMNS.items():
        errors = published[published["market"] == method].set_index("dataset")["error"]
        table[column] = table["dataset"].map(errors)
    return _sort_rows(table, "dataset", [*published["dataset"], *means["dataset"]])


def compute_gaps(figure4: pd.DataFrame, table1: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each market, over the levels or data sets that have a published value."""
    gaps = pd.DataFrame(index=pd.Index(MARKETS, name="market"))
    for table_name, unit_name, means, metric in (
        ("figure4", "levels", figure4, "l2_error"),
        ("table1", "datasets", table1, "error"),
    ):
        deviations = (means[metric] - means[f"published_{metric}"]).abs().groupby(means["market"])
        gaps[f"{table_name}_gap"] = deviations.mean()
        gaps[f"{table_name}_{unit_name}"] = deviations.count().reindex(MARKETS, fill_value=0)
    for column in ("error", "published_error"):
        dataset_means = compute_dataset_means(table1, column, "market")
        ratios = compute_geometric_ratios(dataset_means, UNTRAINED_MARKET)
        gaps[f"{column}_ratio"] = ratios["ratio"]
        gaps[f"{column}_ratio_datasets"] = ratios["datasets"].reindex(MARKETS, fill_value=0)
    return gaps.reset_index()


def _sort_rows(table: pd.DataFrame, column: str, ordered_values: list) -> pd.DataFrame:
    """Sort by the index of `column`'s value in `ordered_values`, and then by market."""
    sort_keys = {column: ordered_values.index, "market": order_markets(table["market"]).index}
    return table.sort_values(
        list(sort_keys), key=lambda values: values.map(sort_keys[values.name]), ignore_index=True
    )
