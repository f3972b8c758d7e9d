"""The paper's claims, each with a verdict by the rule in docs/statistics.md."""

from typing import NamedTuple

import pandas as pd

from apm.stats.paired_tests import ComparisonOutcome
from apm.studies.paper.markets import TRAINED_MARKETS

# The fractions of a claim's tested units that must agree with it, for each verdict.
MIN_HOLDS_FRACTION = 0.9
MIN_PARTLY_FRACTION = 0.5
_MAX_SIMILAR_SPREAD = 0.15  # of "about the same": the largest L2 error over the smallest, minus 1
_NO_DIFFERENCE_OUTCOMES = [ComparisonOutcome.NOT_SIGNIFICANT, ComparisonOutcome.IDENTICAL]


class Claim(NamedTuple):
    statement: str
    unit: str
    unit_count: int | None  # that the paper's claim covers, if that is fixed
    is_absolute: bool = False  # One counterexample refutes it.


class Evidence(NamedTuple):
    agreeing_count: int
    tested_count: int
    detail: str = ""


class _ClaimRow(NamedTuple):
    """The fields are the columns of claims.csv."""

    claim: int
    statement: str
    verdict: str
    agreeing: int
    tested: int
    covers: int
    unit: str
    verdict_holm: str
    agreeing_holm: int
    detail: str


_CLAIMS = [
    Claim("CB and AB have a lower L2 error than RF for Bayes errors up to 0.28.", "level", 28),
    Claim("LB has a lower L2 error than RF for Bayes errors from 0.34 to 0.5.", "level", 17),
    Claim("All four have about the same L2 error at a Bayes error of 0.3.", "level", 1),
    Claim(
        "All trained markets misclassify less than RF for Bayes errors up to 0.3, and alike above.",
        "level",
        50,
    ),
    Claim("CB and AB beat RF on 10 of the 21 UCI sets, and LB on 8.", "win", 28),
    Claim("RF beats no market on any of the 21 UCI sets.", "data set", 21, is_absolute=True),
    Claim("The triangle is classified perfectly.", "point", None, is_absolute=True),
]


def make_claims_table(
    figure4: pd.DataFrame, table1: pd.DataFrame, triangle: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each claim, with its verdicts by the paper's test and the corrected one."""
    claims_with_evidence = zip(
        _CLAIMS,
        _collect_evidence(figure4, table1, triangle, "outcome"),
        _collect_evidence(figure4, table1, triangle, "outcome_holm"),
        strict=True,
    )
    rows = [
        _ClaimRow(
            claim=number,
            statement=claim.statement,
            verdict=choose_verdict(evidence, claim.is_absolute),
            agreeing=evidence.agreeing_count,
            tested=evidence.tested_count,
            covers=claim.unit_count or evidence.tested_count,
            unit=claim.unit,
            verdict_holm=choose_verdict(holm_evidence, claim.is_absolute),
            agreeing_holm=holm_evidence.agreeing_count,
            detail=evidence.detail if evidence.tested_count else "",
        )
        for number, (claim, evidence, holm_evidence) in enumerate(claims_with_evidence, start=1)
    ]
    return pd.DataFrame(rows)


def choose_verdict(evidence: Evidence, is_absolute: bool = False) -> str:
    if not evidence.tested_count:
        return "not tested"
    fraction = evidence.agreeing_count / evidence.tested_count
    if is_absolute:
        return "holds" if fraction == 1 else "fails"
    if fraction >= MIN_HOLDS_FRACTION:
        return "holds"
    return "partly" if fraction >= MIN_PARTLY_FRACTION else "fails"


def _collect_evidence(
    figure4: pd.DataFrame, table1: pd.DataFrame, triangle: pd.DataFrame, outcome_column: str
) -> list[Evidence]:
    """Return the evidence for each of `_CLAIMS`."""
    l2_outcomes = _pivot_markets(figure4, "bayes_error", f"l2_error_{outcome_column}")
    error_outcomes = _pivot_markets(figure4, "bayes_error", f"error_{outcome_column}")
    uci_rows = table1[table1["published_error"].notna()]
    uci_outcomes = _pivot_markets(uci_rows, "dataset", outcome_column)
    published_wins = _pivot_markets(uci_rows, "dataset", "published_beats_rf")
    return [
        _check_all_better(l2_outcomes.loc[l2_outcomes.index <= 0.28, ["CB", "AB"]]),
        _check_all_better(l2_outcomes.loc[l2_outcomes.index >= 0.34, ["LB"]]),
        _check_similar_errors(figure4.loc[figure4["bayes_error"] == 0.3, "l2_error"]),
        _check_better_then_similar(error_outcomes),
        _check_win_counts(uci_outcomes, published_wins),
        _check_never_worse(uci_outcomes),
        _check_perfect_accuracy(triangle.set_index("stage")),
    ]


def _pivot_markets(table: pd.DataFrame, index_column: str, value_column: str) -> pd.DataFrame:
    values = table.pivot(index=index_column, columns="market", values=value_column)
    return values.reindex(columns=TRAINED_MARKETS)


def _drop_untested(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in which every market was tested."""
    return outcomes.mask(outcomes == ComparisonOutcome.NOT_TESTED).dropna()


def _check_all_better(outcomes: pd.DataFrame) -> Evidence:
    is_better = _drop_untested(outcomes) == ComparisonOutcome.BETTER
    counts = ", ".join(f"{market} at {count}" for market, count in is_better.sum().items())
    return Evidence(is_better.all(axis=1).sum(), len(is_better), f"Significantly lower: {counts}.")


def _check_similar_errors(l2_errors: pd.Series) -> Evidence:
    if l2_errors.empty:
        return Evidence(0, 0)
    spread = l2_errors.max() / l2_errors.min() - 1
    detail = (
        f"The largest is {spread:.1%} above the smallest; "
        f"the rule allows {_MAX_SIMILAR_SPREAD:.0%}."
    )
    return Evidence(int(spread <= _MAX_SIMILAR_SPREAD), 1, detail)


def _check_better_then_similar(outcomes: pd.DataFrame) -> Evidence:
    tested = _drop_untested(outcomes)
    is_better = (tested[tested.index <= 0.3] == ComparisonOutcome.BETTER).all(axis=1)
    is_similar = tested[tested.index > 0.3].isin(_NO_DIFFERENCE_OUTCOMES).all(axis=1)
    detail = (
        f"All better at {is_better.sum()} of {len(is_better)} up to 0.3; "
        f"none different at {is_similar.sum()} of {len(is_similar)} above."
    )
    return Evidence(is_better.sum() + is_similar.sum(), len(tested), detail)


def _check_win_counts(outcomes: pd.DataFrame, published_wins: pd.DataFrame) -> Evidence:
    wins = _drop_untested(outcomes) == ComparisonOutcome.BETTER
    published_wins = published_wins.loc[wins.index].astype(bool)
    counts = ", ".join(
        f"{market} {wins[market].sum()} (paper {published_wins[market].sum()})"
        for market in TRAINED_MARKETS
    )
    shared_count = (wins & published_wins).sum().sum()
    detail = f"Wins: {counts}. {shared_count} are on the same sets as the paper's."
    # Clipped, so that one market's extra wins do not offset another's missing ones.
    agreeing_count = wins.sum().clip(upper=published_wins.sum()).sum()
    return Evidence(agreeing_count, published_wins.sum().sum(), detail)


def _check_never_worse(outcomes: pd.DataFrame) -> Evidence:
    # A loss counts even if another market on that data set could not be tested.
    losers_by_dataset = {
        dataset: ", ".join(is_worse.index[is_worse])
        for dataset, is_worse in (outcomes == ComparisonOutcome.WORSE).iterrows()
        if is_worse.any()
    }
    agreeing_count = len(_drop_untested(outcomes).index.difference(list(losers_by_dataset)))
    losses = "; ".join(f"{markets} on {dataset}" for dataset, markets in losers_by_dataset.items())
    detail = f"RF beats {losses}." if losses else ""
    return Evidence(agreeing_count, agreeing_count + len(losers_by_dataset), detail)


def _check_perfect_accuracy(triangle: pd.DataFrame) -> Evidence:
    before, after = triangle["accuracy"][["before", "after"]]
    point_count = triangle["points"]["after"]
    detail = f"Accuracy is {before:.2%} before training and {after:.2%} after."
    return Evidence(round(after * point_count), point_count, detail)
