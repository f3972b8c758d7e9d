"""An evaluation's result as prose, in order of importance.

`summary` has the rows of summary.csv, sorted by the primary metric. `prior` is such a row for
the prior baseline.
"""

import textwrap
from typing import NamedTuple

import pandas as pd

from apm.datasets.metadata import DatasetMetadata
from apm.evaluation.splitters import SplitDependence, get_split_dependence
from apm.report.leaks import format_leak_warnings
from apm.report.text import format_number
from apm.stats.intervals import MIN_GROUP_COUNT
from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.config import BASELINE_METHOD
from apm.studies.evaluate.definition import ALPHA
from apm.studies.evaluate.scoring import SCORINGS, Scoring
from apm.utils.messages import format_count, replace_control_characters

_LINE_WIDTH = 88
_COLUMN_GAP = 3
_OUTCOME_PHRASES = {
    ComparisonOutcome.BETTER: "better than the forest with {}",
    ComparisonOutcome.WORSE: "worse than the forest with {}",
    ComparisonOutcome.NOT_SIGNIFICANT: "no clear difference with {}",
    ComparisonOutcome.IDENTICAL: "identical to the forest with {}",
    ComparisonOutcome.NOT_TESTED: "too few distinct runs to test {}",
}
_TEST_REQUIREMENTS = {
    SplitDependence.GROUPED_HOLD_OUT: (
        f"A test needs at least {MIN_GROUP_COUNT} groups of about equal size."
    ),
    SplitDependence.TIME_WINDOWS: (
        "A test needs at least three periods that hardly overlap. Give more distinct times, "
        "more repetitions or a smaller test fraction."
    ),
    SplitDependence.FIXED_TEST_SET: (
        f"A test needs at least {MIN_GROUP_COUNT} independent test rows."
    ),
}
_UNCONFIRMED_GAIN = (
    "The best scores are far better than guessing's, but there are too few runs, rows or groups to "
    "confirm even that."
)
_DEFAULT_TEST_NAME = "the corrected resampled t-test"
_TEST_NAMES = {
    SplitDependence.TIME_WINDOWS: (
        "a t-test over windows of time, which a difference passes only if it outweighs its "
        "drift from one to the next"
    ),
    SplitDependence.FIXED_TEST_SET: "a paired t-test over the test rows, for this training file",
}


class Verdict(NamedTuple):
    warnings: list[str]
    headline: str
    details: list[str]


def build_verdict(summary: pd.DataFrame, prior: pd.Series, metadata: DatasetMetadata) -> Verdict:
    summary = summary.set_index("method").rename(index=replace_control_characters)
    failures = [
        f"{row.Index} failed on {row.failed} of {format_count(row.repetitions, 'split')}, "
        "where it is scored as guessing."
        for row in summary[summary["failed"] > 0].itertuples()
    ]
    headline, *details = _list_findings(summary, prior, SCORINGS[metadata.task])
    warnings = [f"Warning: {text}" for text in format_leak_warnings(metadata, as_options=True)]
    return Verdict(warnings, f"Verdict: {headline}.", [*failures, *details])


def format_verdict(summary: pd.DataFrame, prior: pd.Series, metadata: DatasetMetadata) -> str:
    """Return the warnings, the verdict and a short table, for a terminal."""
    verdict = build_verdict(summary, prior, metadata)
    paragraphs = [
        *map(_wrap_paragraph, verdict.warnings),
        verdict.headline,
        _format_score_table(pd.concat([summary, prior.to_frame().T]), SCORINGS[metadata.task]),
        *map(_wrap_paragraph, verdict.details),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _format_score_table(rows: pd.DataFrame, scoring: Scoring) -> str:
    """Show the metrics that have a confidence interval, and the time."""
    formats = scoring.choose_formats(rows[scoring.primary].iloc[0])
    columns = [
        [metric.heading, *(format_number(score, formats[name]) for score in rows[name])]
        for name, metric in scoring.shown.items()
        if metric.bounds
    ]
    columns.append(["Fit (s)", *map(format_number, rows["fit_seconds"])])
    methods = ["Method", *map(replace_control_characters, rows["method"])]
    lines = [method.ljust(max(map(len, methods))) for method in methods]
    for cells in columns:
        width = max(map(len, cells)) + _COLUMN_GAP
        lines = [line + cell.rjust(width) for line, cell in zip(lines, cells, strict=True)]
    return "\n".join(lines)


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)


def _list_findings(summary: pd.DataFrame, prior: pd.Series, scoring: Scoring) -> list[str]:
    """Return the headline, and then its evidence. `summary` is indexed by method."""
    best = summary.iloc[0]
    prior_outcomes = set(summary["against_guessing"])
    if ComparisonOutcome.BETTER in prior_outcomes or prior_outcomes == {
        ComparisonOutcome.NOT_TESTED
    }:
        return _list_baseline_findings(summary, prior, scoring)
    if ComparisonOutcome.CANNOT_TELL in prior_outcomes:
        requirement = _TEST_REQUIREMENTS.get(get_split_dependence(best["split"]))
        if requirement and pd.isna(best[f"{scoring.primary}_low"]):
            return [ComparisonOutcome.CANNOT_TELL, requirement]
        return [ComparisonOutcome.CANNOT_TELL, _UNCONFIRMED_GAIN]
    metric = scoring.primary
    score_format = scoring.choose_formats(best[metric])[metric]
    return [
        "nothing beat guessing, so there is no winner",
        f"Always giving {scoring.prior_prediction} has {scoring.primary_article} "
        f"{scoring.primary_title} of {prior[metric]:{score_format}}, against "
        f"{best[metric]:{score_format}} for {best.name}. {scoring.no_gain_sentence}, or there are "
        "too few rows to show it.",
        _describe_test(best),
    ]


def _list_baseline_findings(summary: pd.DataFrame, prior: pd.Series, scoring: Scoring) -> list[str]:
    """Return the headline and the evidence of the tests against the baseline method."""
    outcomes = summary[[f"{metric}_outcome_holm" for metric in scoring.tested]].dropna()
    outcomes = outcomes.set_axis(list(scoring.tested), axis=1)
    if outcomes.empty:
        return [f"none, as that needs the method '{BASELINE_METHOD}' and at least one other"]
    outcome_sentences = [
        f"{metric.label}: {_describe_outcomes(outcomes[name])}."
        for name, metric in scoring.tested.items()
    ]
    best = summary.iloc[0]
    baseline = summary.loc[BASELINE_METHOD]
    if baseline["failed"]:
        return ["none, as the forest itself failed", *outcome_sentences, _describe_test(best)]

    beats_baseline = (outcomes == ComparisonOutcome.BETTER).any(axis=1)
    beats_prior = summary.loc[outcomes.index, "against_guessing"] == ComparisonOutcome.BETTER
    winners = outcomes.index[beats_baseline & beats_prior]
    if not winners.empty:  # The first has the best primary score.
        best = summary.loc[winners[0]]
        headline = _describe_win(best.name, outcomes.loc[best.name], scoring)
    elif beats_baseline.any():
        headline = "nothing beat both the forest and guessing"
    elif set(outcomes.to_numpy().flat) - {ComparisonOutcome.IDENTICAL} == {
        ComparisonOutcome.NOT_TESTED
    }:
        headline = "too few distinct runs to tell"
    else:
        headline = "nothing beat the forest"
    scores = _describe_scores(best, baseline, prior, scoring)
    return [headline, scores, *outcome_sentences, _describe_test(best)]


def _describe_win(method: str, outcomes: pd.Series, scoring: Scoring) -> str:
    won_metric, other_metric = scoring.tested
    if outcomes[won_metric] != ComparisonOutcome.BETTER:
        won_metric, other_metric = other_metric, won_metric
    conjunctions = {ComparisonOutcome.BETTER: " and", ComparisonOutcome.WORSE: ", but lost"}
    conjunction = conjunctions.get(outcomes[other_metric], ", but not clearly")
    return (
        f"{method} beat the forest on {scoring.tested[won_metric].name_in_headline}{conjunction} "
        f"on {scoring.tested[other_metric].name_in_headline}"
    )


def _describe_scores(
    row: pd.Series, baseline: pd.Series, prior: pd.Series, scoring: Scoring
) -> str:
    primary, secondary = scoring.tested
    formats = scoring.choose_formats(row[primary])

    def format_score(scores: pd.Series, metric: str) -> str:
        return format(scores[metric], formats[metric])

    text = (
        f"{row.name} has {scoring.primary_article} {scoring.primary_title} of "
        f"{format_score(row, primary)}"
    )
    references = f"{format_score(prior, secondary)} for guessing"
    if row.name != BASELINE_METHOD:
        references = f"{format_score(baseline, secondary)} for the forest and {references}"
        differences = row[[f"{primary}_difference{end}" for end in ("", "_low", "_high")]]
        if baseline[primary] and differences.notna().all():
            change, low, high = (differences / baseline[primary]).clip(lower=-1)
            text += f", {change:+.1%} on the forest's (95% interval: {low:+.1%} to {high:+.1%})"
    phrase = scoring.secondary_phrase.format(format_score(row, secondary))
    return (
        f"{text}. Guessing has {format_score(prior, primary)}. "
        f"{row.name} {phrase}, against {references}."
    )


def _describe_outcomes(outcomes: pd.Series) -> str:
    phrases = []
    for outcome, phrase in _OUTCOME_PHRASES.items():
        methods = outcomes.index[outcomes == outcome]
        if len(methods):
            phrases.append(phrase.format(", ".join(methods)))
    return "; ".join(phrases)


def _describe_test(row: pd.Series) -> str:
    test_name = _TEST_NAMES.get(get_split_dependence(row["split"]), _DEFAULT_TEST_NAME)
    return (
        f"By {test_name}; at {ALPHA}, with Holm's adjustment over all methods and both scores, on "
        f"{format_count(row['repetitions'], 'run')}. A small real difference can go unseen, above "
        "all with few rows, groups or splits."
    )
