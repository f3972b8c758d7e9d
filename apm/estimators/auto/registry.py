"""The built-in participants of the automatic markets, by name."""

from typing import Any

from apm.estimators.auto.fold_participants import EstimatorParticipant, LearnerParticipant
from apm.estimators.auto.forests import ForestParticipant
from apm.estimators.auto.participant import Participant
from apm.estimators.auto.regression_participants import (
    RegressionForestParticipant,
    ResidualParticipant,
)
from apm.estimators.members import EXAMPLE_MEMBERS, check_members, unwrap_model
from apm.learners.additive import fit_additive_model
from apm.learners.boosting.training import fit_boosted_trees
from apm.learners.gaussian_process.training import fit_gaussian_processes
from apm.learners.network import fit_networks
from apm.preprocessing.feature_expansion import (
    IdentityFeatures,
    IndicatorFeatures,
    PairwiseFeatures,
)
from apm.utils.tasks import Task
from apm.utils.validation import check_choice

# The names are public, and each one seeds its participant's fit.
FOREST_PARTICIPANTS: dict[str, Participant] = {
    "indicators": ForestParticipant(IndicatorFeatures, "best", 5, samples_half_of_features=True),
    "random thresholds": ForestParticipant(
        IdentityFeatures, "random", 2, samples_half_of_features=True
    ),
    "pairs": ForestParticipant(PairwiseFeatures, "best", 5, samples_half_of_features=False),
}
BUILT_IN_PARTICIPANTS: dict[Task, dict[str, Participant]] = {
    Task.CLASSIFICATION: {
        **FOREST_PARTICIPANTS,
        "additive": LearnerParticipant(fit_additive_model),
        "network": LearnerParticipant(fit_networks),
        "boosting": LearnerParticipant(fit_boosted_trees),
    },
    Task.REGRESSION: {
        "random thresholds": RegressionForestParticipant("random", 3),
        "gaussian process": ResidualParticipant([fit_gaussian_processes], transforms_target=True),
        "boosting": ResidualParticipant([fit_boosted_trees], transforms_target=False),
        "additive boosting": ResidualParticipant(
            [fit_additive_model, fit_boosted_trees], transforms_target=True
        ),
    },
}


def resolve_participants(entries: Any, task: Task) -> dict[str, Participant]:
    """Validate a list of built-in names and (name, estimator) pairs, and map it by name."""
    built_ins = BUILT_IN_PARTICIPANTS[task]
    if entries is None:
        return built_ins
    if not isinstance(entries, list | tuple) or not entries:
        raise ValueError(
            "participants must be a non-empty list, such as "
            f"['boosting', {EXAMPLE_MEMBERS[task]}]; got {entries!r}."
        )
    names = [entry for entry in entries if isinstance(entry, str)]
    for name in names:
        check_choice(
            f"An entry of participants that is not a (name, {task.estimator_type}) pair",
            name,
            built_ins,
        )
    participants = {name: built_ins[name] for name in names}
    if pairs := [entry for entry in entries if not isinstance(entry, str)]:
        for name, estimator in check_members(pairs, task, reserved=names):
            _, _, is_frozen = unwrap_model(estimator)
            if is_frozen:
                raise ValueError(
                    f"The participant {name!r} is frozen, but participants must be refitted for "
                    f"cross-validation. Market{task.estimator_type.title()} accepts frozen members."
                )
            participants[name] = EstimatorParticipant(name, estimator)
    return participants
