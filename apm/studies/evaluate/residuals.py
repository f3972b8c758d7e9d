"""A regression's residuals, and the coverage of its intervals, pooled over the runs' test rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

ALL_ROWS = 0  # in the column `quintile`
_MAX_SAMPLED_ROWS = 2000
_COVERAGE_COLUMNS = ["method", "quintile", "nominal", "rows", "coverage", "mean_width"]
_QUANTILE_PREFIX = "q_"


def make_residual_table(predictions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a random sample of each method's predictions, with the target minus each."""
    tables = [pd.DataFrame({"method": [], "prediction": [], "residual": []})]
    for method, rows in predictions.items():
        rows = rows.sample(min(len(rows), _MAX_SAMPLED_ROWS), random_state=0)
        residuals = rows["target"] - rows["prediction"]
        tables.append(
            pd.DataFrame(
                {"method": method, "prediction": rows["prediction"], "residual": residuals}
            )
        )
    return pd.concat(tables)


def make_coverage_table(predictions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a row for each method and central interval: over all rows, and by prediction quintile.

    A method without quantiles has no row.
    """
    records = []
    for method, rows in predictions.items():
        quantiles = rows.filter(like=_QUANTILE_PREFIX).dropna()
        if quantiles.empty:
            continue
        rows = rows.loc[quantiles.index]
        # Equal predictions stay in one quintile.
        quintiles = np.ceil(5 * rows["prediction"].rank(pct=True)).astype(int)
        subsets = {ALL_ROWS: rows, **dict(list(rows.groupby(quintiles)))}
        names = list(quantiles)
        for lower, upper in zip(names[: len(names) // 2], reversed(names), strict=False):
            nominal = round(1 - 2 * float(lower.removeprefix(_QUANTILE_PREFIX)), 10)
            for quintile, subset in subsets.items():
                coverage = subset["target"].between(subset[lower], subset[upper]).mean()
                mean_width = (subset[upper] - subset[lower]).mean()
                records.append((method, quintile, nominal, len(subset), coverage, mean_width))
    table = pd.DataFrame(records, columns=_COVERAGE_COLUMNS)
    return table.sort_values(_COVERAGE_COLUMNS[:3])
