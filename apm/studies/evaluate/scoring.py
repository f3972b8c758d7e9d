"""For each task, the metrics that an evaluation tests and shows, and how its text names them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from apm.utils.tasks import Task

_SIGNIFICANT_DIGITS = 4
_MAX_DECIMALS = 8
_MAX_FIXED_POINT_SCORE = 1e12


class ShownMetric(NamedTuple):
    heading: str
    format_spec: str | None  # None for a score in the target's unit
    bounds: tuple[float, float] | None  # of its mean's confidence interval, if it gets one


class TestedMetric(NamedTuple):
    label: str  # at the start of a sentence
    name_in_headline: str


@dataclass(frozen=True, kw_only=True)
class Scoring:
    shown: dict[str, ShownMetric]  # by name, in the order of summary.csv
    tested: dict[str, TestedMetric]  # two, by name; the first ranks the methods
    primary_title: str
    primary_article: str
    prior_prediction: str  # what guessing gives each row
    direction_note: str
    no_gain_sentence: str
    secondary_phrase: str  # for a method's score on the second tested metric
    importance_column: str
    importance_heading: str
    importance_phrase: str

    @property
    def primary(self) -> str:
        return next(iter(self.tested))

    def choose_formats(self, best_score: float) -> dict[str, str]:
        """Return each metric's format. The best primary score sets that of the target's unit."""
        decimals = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(best_score or 1))
        is_fixed_point = decimals <= _MAX_DECIMALS and best_score < _MAX_FIXED_POINT_SCORE
        unit_format = f",.{max(decimals, 0)}f" if is_fixed_point else f".{_SIGNIFICANT_DIGITS}g"
        return {name: metric.format_spec or unit_format for name, metric in self.shown.items()}


SCORINGS = {
    Task.CLASSIFICATION: Scoring(
        shown={
            "error": ShownMetric("Error", ".2%", (0, 1)),
            "brier": ShownMetric("Brier", ".4f", (0, 2)),
            "log_loss": ShownMetric("Log loss", ".4f", (0, math.inf)),
            "roc_auc": ShownMetric("AUC", ".3f", (0, 1)),
            "calibration_error": ShownMetric("Calibration error", ".3f", None),
        },
        tested={
            "brier": TestedMetric("Probabilities (Brier score)", "probabilities"),
            "error": TestedMetric("Error rate", "error rate"),
        },
        primary_title="Brier score",
        primary_article="a",
        prior_prediction="the class shares",
        direction_note="Lower is better, but for AUC.",
        no_gain_sentence="No method clearly beats it on that or on AUC: the columns say little "
        "about the class",
        secondary_phrase="errs on {} of rows",
        importance_column="log_loss_added",
        importance_heading="Log loss added",
        importance_phrase="log loss on test rows rises",
    ),
    Task.REGRESSION: Scoring(
        shown={
            "rmse": ShownMetric("RMSE", None, (0, math.inf)),
            "mae": ShownMetric("MAE", None, (0, math.inf)),
            "r2": ShownMetric("R²", "z.3f", (-math.inf, 1)),
            "crps": ShownMetric("CRPS", None, (0, math.inf)),
            "coverage": ShownMetric("Coverage", ".1%", (0, 1)),
        },
        tested={
            "rmse": TestedMetric("Root mean squared error (RMSE)", "RMSE"),
            "mae": TestedMetric("Mean absolute error (MAE)", "MAE"),
        },
        primary_title="RMSE",
        primary_article="an",
        prior_prediction="the mean target",
        direction_note="Lower is better, but for R² and for coverage, which should be 90%. CRPS "
        "and coverage need a method that predicts quantiles.",
        no_gain_sentence="No method clearly beats it: the columns say little about the target",
        secondary_phrase="has an MAE of {}",
        importance_column="r2_lost",
        importance_heading="R² lost",
        importance_phrase="R² on test rows falls",
    ),
}
