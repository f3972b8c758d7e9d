"""The methods, metrics and significance level of the comparison's report."""

from apm.evaluation.metrics import METRICS

ALPHA = 0.05
MARKET_METHODS = ["auto-market", "market"]
SECOND_BASELINE_METHOD = "lightgbm"  # Only `MARKET_METHODS` are tested against it.

TESTED_METRICS = ["error", "brier", "log_loss"]  # They are also ranked.
SHOWN_METRICS = [*TESTED_METRICS, "calibration_error"]
METRIC_TITLES = {name: METRICS[name].title for name in SHOWN_METRICS} | {"fit_seconds": "Fit time"}
