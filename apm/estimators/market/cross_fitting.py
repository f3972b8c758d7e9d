"""Out-of-fold participation of a market's members on the training rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from apm.estimators.inner_cv import FoldIndices
from apm.estimators.market.members import ClassifierMember, ForestMember, Member
from apm.estimators.member_fitting import fit_member
from apm.estimators.training_data import TrainingData
from apm.market.epochs import Fold
from apm.market.participants import Participation, concatenate_participations
from apm.market.rows import MarketTrainingSet
from apm.utils.dataframe import take_rows


class CrossFittedMember:
    """A member with its `participation` on the training rows, on which the budgets are trained.

    A classifier that is one participant bets with out-of-fold beliefs. With in-sample beliefs, the
    member that overfits most would win the whole budget.
    """

    def __init__(
        self, member: Member, unfitted_model: Any, data: TrainingData, splits: Sequence[FoldIndices]
    ) -> None:
        self.member = member
        self.unfitted_model = unfitted_model
        self.data = data
        if isinstance(member, ForestMember):
            self.participation = member.compute_participation(data.X, is_training=True)
        elif member.frozen or not splits:
            self.participation = member.compute_participation(data.X)
        else:
            beliefs = np.zeros((1, len(data.y), len(member.classes)))
            for train_indices, validation_indices in splits:
                fold_model = self._fit_clone(train_indices)
                fold_member = ClassifierMember(member.name, fold_model, member.classes)
                X_validation = take_rows(data.X, validation_indices)
                beliefs[0, validation_indices] = fold_member.predict_beliefs(X_validation)
            self.participation = Participation.from_dense(beliefs)

    def split_participation(self, split: FoldIndices) -> list[Participation]:
        """Return the participation on the training rows of `split`, and on its validation rows."""
        member = self.member
        if not isinstance(member, ForestMember) or member.frozen:
            return [self.participation.take(row_indices) for row_indices in split]
        train_indices, _ = split
        fold_model = self._fit_clone(train_indices)
        fold_member = ForestMember(member.name, fold_model, member.classes, member.nodes.inner)
        return [
            fold_member.compute_participation(take_rows(self.data.X, row_indices))
            for row_indices in split
        ]

    def _fit_clone(self, row_indices: np.ndarray) -> Any:
        return fit_member(self.member.name, self.unfitted_model, self.data.take(row_indices))


def make_validation_folds(
    members: Sequence[CrossFittedMember],
    training_set: MarketTrainingSet,
    splits: Iterable[FoldIndices],
    groups: np.ndarray | None,
) -> list[Fold]:
    """Return the folds on which the number of epochs is chosen."""

    def make_subset(
        participations: Sequence[Participation], row_indices: np.ndarray
    ) -> MarketTrainingSet:
        labels = training_set.labels[row_indices]
        return MarketTrainingSet(
            concatenate_participations(participations), labels, training_set.weights[row_indices]
        )

    folds = []
    for split in splits:
        train_indices, validation_indices = split
        train_participations, validation_participations = zip(
            *(member.split_participation(split) for member in members), strict=True
        )
        train_set = make_subset(train_participations, train_indices)
        validation_set = make_subset(validation_participations, validation_indices)
        validation_groups = None if groups is None else groups[validation_indices]
        folds.append(Fold(train_set, validation_set, validation_groups))
    return folds
