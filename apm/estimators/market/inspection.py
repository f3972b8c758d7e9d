"""Descriptions of a fitted market's participants: their rules, beliefs and stakes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from apm.estimators.market.members import ForestMember, Member
from apm.estimators.market.specialist import Specialist
from apm.estimators.members import unwrap_model
from apm.native.dtypes import compute_offsets
from apm.preprocessing.table_encoder import TableEncoder


class Participant(NamedTuple):
    """A row of `MarketClassifier.richest`. `belief` is None unless the participant is a node."""

    participant: int
    member: str
    rule: str
    budget: float
    belief: dict[Any, float] | None


class Position(NamedTuple):
    """A row of `MarketClassifier.explain`. `stakes` are the budget times each bet, before `eta`."""

    participant: int
    member: str
    rule: str
    budget: float
    belief: dict[Any, float]
    stakes: dict[Any, float]


class _FeatureRange(NamedTuple):
    """The values of one feature that reach a node: `low < value <= high`, and optionally NaN."""

    low: float
    high: float
    includes_missing: bool


def describe_participant(members: Sequence[Member], index: int, budget: float) -> Participant:
    """Describe the participant at `index`, which counts the participants of all `members`."""
    member_offsets = compute_offsets([member.n_participants for member in members])
    member_index = int(np.searchsorted(member_offsets, index, side="right")) - 1
    member = members[member_index]
    if not isinstance(member, ForestMember):
        _, last_step, _ = unwrap_model(member.model)
        rule = "always"
        if isinstance(last_step, Specialist):
            rule = f"where {getattr(last_step.domain, '__name__', 'domain')}(X)"
        return Participant(index, member.name, rule, float(budget), None)
    node = index - int(member_offsets[member_index])
    name = f"{member.name}, tree {member.nodes.ancestry.find_tree_index(node)}"
    probabilities = member.nodes.beliefs.to_dense(np.array([node]), len(member.classes))[0]
    belief = to_class_dict(member.classes, probabilities)
    return Participant(index, name, _format_rule(member, node), float(budget), belief)


def to_class_dict(classes: np.ndarray, values: np.ndarray) -> dict[Any, float]:
    """Return the positive `values`, keyed by class."""
    is_positive = values > 0
    return dict(zip(classes[is_positive].tolist(), values[is_positive].tolist(), strict=True))


def _format_rule(member: ForestMember, node: int) -> str:
    if not member.plain_splits:
        return "where its forest sends the row"
    ranges: dict[int, _FeatureRange] = {}
    for feature, threshold, is_above, accepts_missing in member.nodes.ancestry.get_path_conditions(
        node
    ):
        full_range = _FeatureRange(-np.inf, np.inf, member.has_missing_values[feature])
        low, high, includes_missing = ranges.get(feature, full_range)
        if is_above:
            low = threshold
        else:
            high = threshold
        ranges[feature] = _FeatureRange(low, high, includes_missing and accepts_missing)
    feature_names = _get_feature_names(member)
    clauses = [
        _format_clause(feature_names[feature], feature, member.encoder, feature_range)
        for feature, feature_range in ranges.items()
    ]
    return " and ".join(clauses) or "always"


def _get_feature_names(member: ForestMember) -> Sequence[str]:
    """Return the names of the columns that the trees split."""
    names = getattr(member.forest, "feature_names_in_", None)
    if names is None:
        for step in member.steps:
            has_names = hasattr(step, "get_feature_names_out")
            names = step.get_feature_names_out(names) if has_names else None
    if names is None:
        names = [f"x{feature}" for feature in range(member.forest.n_features_in_)]
    return names


def _format_clause(
    name: str, feature: int, encoder: TableEncoder | None, feature_range: _FeatureRange
) -> str:
    def format_threshold(value: float) -> str:
        remapping = None if encoder is None else encoder.spacings_.get(feature)
        if remapping:
            value = remapping.decode(value)
        if encoder is not None and feature in encoder.origins_:
            return str(encoder.origins_[feature].astype("M8[s]") + np.timedelta64(int(value), "s"))
        return str(value) if remapping else f"{value:.6g}"

    low, high, includes_missing = feature_range
    if low >= high:
        return f"{name} is missing"
    if encoder is not None and feature in encoder.categories_:
        categories = [
            str(category)
            for code, category in enumerate(encoder.categories_[feature])
            if low < code <= high
        ]
        clause = f"{name} in {{{', '.join(categories)}}}"
    elif low == -np.inf and high == np.inf:
        clause = f"{name} is known"
    elif low == -np.inf:
        clause = f"{name} <= {format_threshold(high)}"
    elif high == np.inf:
        clause = f"{name} > {format_threshold(low)}"
    else:
        clause = f"{format_threshold(low)} < {name} <= {format_threshold(high)}"
    return f"({clause} or missing)" if includes_missing else clause
