"""A vote among classifiers, weighted by their accuracy overall or near each input."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, check_random_state, check_scalar
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from apm.estimators.base import TableClassifier
from apm.estimators.inner_cv import split_holdout
from apm.estimators.member_fitting import fit_member
from apm.estimators.members import (
    EnsembleEstimator,
    Members,
    check_members,
    clone_with_seeds,
    encode_labels,
    merge_classes,
    predict_class_indices,
    set_duplicates,
)
from apm.estimators.prefit_shrinkage import estimate_loss_bounds, shrink_prefit_votes
from apm.estimators.training_data import TrainingData, check_training_data
from apm.estimators.voting.weighting import WeightedVoteMixin
from apm.utils.dataframe import apply_in_chunks
from apm.utils.estimator import rollback_on_error
from apm.utils.validation import check_choice, check_fraction, check_n_jobs, check_rows


class WeightedVoteClassifier(WeightedVoteMixin, EnsembleEstimator, TableClassifier):
    """Combine classifiers by a vote whose weights come from validation rows.

    If every member is a `FrozenEstimator`, all rows given to `fit` are validation rows.
    Otherwise a stratified fraction is held out to evaluate the members, and those that are not
    frozen are then refitted on all rows.

    Parameters
    ----------
    estimators : list of (str, classifier)
        The members. They need only `predict`.
    weights : {"local-accuracy", "log-odds", "majority"}, default="local-accuracy"
        "majority" gives each member one vote. "log-odds" gives it `log((K - 1) p / (1 - p))`,
        for K classes and `p = (correct + 0.5) / (rows + 1)` on the validation rows.
        "local-accuracy" measures p on the validation rows nearest to each input.
    n_neighbors : int, default=4
        The number of validation rows per local accuracy; all of them if there are fewer.
    prune : bool, default=False
        Whether to keep only the members whose vote is most accurate on the validation rows.
    validation_fraction : float, default=0.3
        The fraction of each class to hold out, unless all members are frozen.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`.
    n_jobs : int, default=None
        The number of members that are fitted in parallel, and of threads that predict.
    random_state : int, RandomState or None, default=None
        Seeds the validation split, and gives a different seed to each member that has none.

    Attributes
    ----------
    classes_ : ndarray
        The classes of `y` and of the frozen members.
    estimators_ : list of classifiers
        The fitted members that vote.
    named_estimators_ : Bunch
        The same, by name.
    weights_ : ndarray of shape (len(estimators_),)
        Their weights. For "local-accuracy", whose weights vary by input, their overall log-odds.
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, WeightedVoteClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn.naive_bayes import GaussianNB
    >>> members = [("forest", ForestClassifier()), ("bayes", GaussianNB())]
    >>> WeightedVoteClassifier(members, random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _members_parameter = "estimators"

    def __init__(
        self,
        estimators: Members,
        *,
        weights: str = "local-accuracy",
        n_neighbors: int = 4,
        prune: bool = False,
        validation_fraction: float = 0.3,
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.n_neighbors = n_neighbors
        self.prune = prune
        self.validation_fraction = validation_fraction
        self.duplicates = duplicates
        self.n_jobs = n_jobs
        self.random_state = random_state

    @rollback_on_error
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the members that are not frozen, and compute the weights of all members.

        `sample_weight` is passed to the members' `fit`, and acts as a validation row's repeat
        count. Rows with the same value in `groups` stay on one side of every internal split.
        """
        rng = check_random_state(self.random_state)
        members = clone_with_seeds(self._check_parameters(), rng.randint(2**31))
        for _, member in members:
            set_duplicates(member, self.duplicates)
        data = check_training_data(self, X, y, sample_weight, groups)
        if len(data.used_indices) < len(data.y):
            data = data.take(data.used_indices)
        observed_classes = np.unique(data.y)
        class_arrays = [
            member.classes_ for _, member in members if isinstance(member, FrozenEstimator)
        ]
        if len(class_arrays) < len(members):
            class_arrays.append(observed_classes)
        self.classes_ = merge_classes(class_arrays)
        encode_labels(self.classes_, observed_classes)  # Raises for a label not in `classes_`.
        if len(self.classes_) < 2:
            raise ValueError(
                f"y must have at least two classes; got one class, {self.classes_.tolist()}."
            )

        self.weights_ = np.ones(len(members))
        grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        if self.weights != "majority" or self.prune:
            member_indices = self._fit_weights(members, data, grouped_data, rng)
            members = [members[index] for index in member_indices]
        members = self._fit_members(members, data)
        self.estimators_ = [member for _, member in members]
        self.named_estimators_ = Bunch(**dict(members))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities whose argmax is the vote's winner.

        With weights="majority", return each class's fraction of the votes.
        """
        return self._apply_in_chunks(self._predict_chunk, X)

    @available_if(lambda self: self.weights == "local-accuracy")
    def local_accuracy(self, X: Any) -> np.ndarray:
        """Return the smoothed accuracy near each row, one column for each of `estimators_`."""
        return self._apply_in_chunks(
            lambda chunk: self._compute_local_accuracy(self._find_neighbors(chunk)).T, X
        )

    def _check_parameters(self) -> Members:
        check_choice("weights", self.weights, ("local-accuracy", "log-odds", "majority"))
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(self.prune, "prune", (bool, np.bool_))
        check_fraction("validation_fraction", self.validation_fraction)
        check_n_jobs(self.n_jobs)
        return check_members(self.estimators, self.task, reserved=self.get_params(deep=False))

    def _fit_members(self, members: Members, data: TrainingData) -> Members:
        models = Parallel(self.n_jobs)(delayed(fit_member)(*pair, data) for pair in members)
        return [(name, model) for (name, _), model in zip(members, models, strict=True)]

    def _fit_weights(
        self,
        members: Members,
        data: TrainingData,
        grouped_data: TrainingData,
        rng: np.random.RandomState,
    ) -> list[int]:
        """Evaluate the members on validation rows, and return the indices of those that vote."""
        is_frozen = np.array([isinstance(member, FrozenEstimator) for _, member in members])
        training_data = None
        validation_rows = grouped_data.used_indices
        if not is_frozen.all():
            order = np.argsort(rng.permutation(len(data.y)))
            training_rows, validation_rows = split_holdout(
                grouped_data, order, self.validation_fraction
            )
            training_data = data.take(training_rows)
            validation_rows = validation_rows[grouped_data.full_weights[validation_rows] > 0]
        validation_data = grouped_data
        if len(validation_rows) < len(data.y):
            validation_data = grouped_data.take(validation_rows)
        labels = encode_labels(self.classes_, validation_data.y)
        self._set_validation_rows(validation_data)
        if training_data is not None:
            members = self._fit_members(members, training_data)

        votes = self._predict_votes([member for _, member in members], validation_data.X)
        # The seed is fixed, so that a vote of frozen members is reproducible without random_state.
        fixed_rng = np.random.default_rng(0)
        if is_frozen.any():
            order = fixed_rng.permutation(grouped_data.used_indices)
            min_error_rate = estimate_loss_bounds(grouped_data, order, self.duplicates).error
            votes = shrink_prefit_votes(votes, labels, self._row_weights, is_frozen, min_error_rate)
        return self._fit_votes(votes, validation_data._replace(y=labels), fixed_rng)

    def _apply_in_chunks(self, function: Callable[[Any], np.ndarray], X: Any) -> np.ndarray:
        X = check_rows(self, X, reset=False)
        elements_per_row = max(2 * len(self.classes_), len(self.estimators_) * self.n_neighbors)
        return apply_in_chunks(function, X, self.n_jobs, elements_per_row)

    def _predict_chunk(self, X: Any) -> np.ndarray:
        return self._combine_votes(self._predict_votes(self.estimators_, X), X)

    def _predict_votes(self, members: list[Any], X: Any) -> np.ndarray:
        return np.array([predict_class_indices(member, X, self.classes_) for member in members])
