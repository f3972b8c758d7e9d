"""Scoring one method's predictions on a set of metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apm.evaluation.metrics import Metric
from apm.evaluation.scoring_inputs import ClassificationInput, ScoringInput
from apm.utils.messages import format_error

_JACKKNIFE_BLOCK_COUNT = 20
_BLOCK_SCORE_DECIMALS = 7


@dataclass
class Scores:
    """The mappings have the keys that `compute_scores` was given for the metrics."""

    # See `ClassificationInput.calibration_bins`. Regression has none.
    calibration_bins: list[list[float]] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    block_values: dict[str, list[float]] = field(default_factory=dict)
    error_messages: dict[str, str] = field(default_factory=dict)

    def update(self, other: Scores) -> None:
        """Add the scores of `other`. A metric that has a value in either keeps no error."""
        self.values |= other.values
        self.block_values |= other.block_values
        self.error_messages = {
            key: message
            for key, message in (self.error_messages | other.error_messages).items()
            if key not in self.values
        }


def compute_scores(scoring_input: ScoringInput, metrics: Mapping[str, Metric]) -> Scores:
    """An error in a user's metric is recorded, so that the fit is not lost."""
    scores = Scores()
    if isinstance(scoring_input, ClassificationInput):
        scores.calibration_bins = scoring_input.calibration_bins.tolist()
    for key, metric in metrics.items():
        try:
            terms = metric.compute_terms(scoring_input)
            scores.values[key] = float(np.mean(terms))
            if block_values := compute_block_scores(metric, scoring_input, terms):
                scores.block_values[key] = block_values
        except Exception as error:
            scores.error_messages[key] = format_error(error)
    return scores


def compute_block_scores(
    metric: Metric, scoring_input: ScoringInput, terms: Any
) -> list[float] | None:
    """Return a metric's pseudo-values on the blocks of a fixed test set.

    Their mean is the metric, and their spread gives its standard error, so no per-row score needs
    to be stored. `terms` is the result of `metric.compute_terms` on all rows.
    """
    blocks = scoring_input.blocks
    if blocks is None or not metric.has_block_scores:
        return None
    overall_score = np.mean(terms)
    if not blocks.any():
        return [overall_score]
    if np.ndim(terms):
        deviations = np.bincount(blocks, terms - overall_score)
        values = overall_score + deviations * len(deviations) / len(blocks)
    else:
        blocks = blocks % _JACKKNIFE_BLOCK_COUNT
        leave_one_out = np.array(
            [
                metric(scoring_input.select_rows(blocks != block))
                for block in range(blocks.max() + 1)
            ]
        )
        values = overall_score + (len(leave_one_out) - 1) * (leave_one_out.mean() - leave_one_out)
    if isinstance(scoring_input, ClassificationInput):  # A target can be of any scale.
        values = values.round(_BLOCK_SCORE_DECIMALS)
    return values.tolist()
