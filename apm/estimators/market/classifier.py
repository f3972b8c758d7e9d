"""The market as a scikit-learn classifier."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar, column_or_1d

from apm.estimators.base import TableClassifier
from apm.estimators.forest import ForestClassifier
from apm.estimators.inner_cv import iter_inner_folds
from apm.estimators.market.base import BaseMarket
from apm.estimators.market.betting import Bet, resolve_betting
from apm.estimators.market.cross_fitting import CrossFittedMember, make_validation_folds
from apm.estimators.market.inspection import (
    Participant,
    Position,
    describe_participant,
    to_class_dict,
)
from apm.estimators.market.members import is_forest, is_frozen, make_member
from apm.estimators.member_fitting import fit_member
from apm.estimators.members import (
    encode_labels,
    merge_classes,
)
from apm.estimators.prefit_shrinkage import (
    estimate_loss_bounds,
    find_trained_fraction,
    shrink_budgets,
)
from apm.estimators.training_data import TrainingData, check_training_data
from apm.market.betting import Betting
from apm.market.epochs import choose_epochs
from apm.market.markets import Markets
from apm.market.participants import ABSENT, Participation, concatenate_participations
from apm.market.prices import compute_bets
from apm.market.rows import MarketTrainingSet
from apm.utils.dataframe import apply_in_chunks
from apm.utils.estimator import rollback_on_error
from apm.utils.validation import (
    check_choice,
)

_MIN_FRACTION_WITHOUT_WARNING = 0.9  # of the trained budgets; see `shrink_budgets`


class MarketClassifier(BaseMarket, TableClassifier):
    """An artificial prediction market: participants bet, and the price is the probability.

    Parameters
    ----------
    estimator : forest, list of (str, classifier) or None, default=None
        The source of the participants. A forest is a `ForestClassifier` (the default), a
        `RandomForestClassifier` or an `ExtraTreesClassifier`, alone or at the end of a pipeline.
        In a list, a forest supplies its nodes and any other classifier, such as a `Specialist`, is
        one participant. An estimator wrapped in `FrozenEstimator` is never refitted or changed.
    nodes : {"leaves", "all"}, default="leaves"
        Which nodes of a forest are participants.
    betting : {"constant", "linear", "aggressive"} or callable, default="constant"
        A callable is a scalar `bet(h, c)` that numba can compile: the fraction of its budget that
        a participant with belief `h` in a class bets on it at price `c`. It must lie in [0, 1], and
        be continuous in `c`, and `bet(h, c) / c` must decrease in `c`.
    eta : float in (0, 1], default=0.1
        The learning rate: the fraction of each bet that is staked on a training row.
    epsilon : float in (0, 1], default=0.01
        How far the price must be below a belief for aggressive betting to bet the whole budget.
    epochs : int or "auto", default="auto"
        Passes over the shuffled training rows. "auto" chooses from 0 to 50 on held-out rows.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`.
    n_jobs : int, default=None
        Threads for the default forest and for prediction. They do not change the result.
    random_state : int, RandomState or None, default=None
        Shuffles the rows, and gives a different seed to each member that has none.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    budgets_ : ndarray of shape (n_participants,)
        All start at 1, and their sum never changes.
    estimators_ : list
        The fitted members.
    epochs_ : int
        The epochs that `fit` trained for.
    validation_scores_ : ndarray
        The held-out Brier score after 0, 1, ... epochs. Empty unless `epochs="auto"`.
    classes_ : ndarray
    class_count_ : ndarray
        The training weight of each class.
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    References
    ----------
    N. Lay and A. Barbu, "Supervised Aggregation of Classifiers using Artificial Prediction
    Markets", ICML 2010.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import MarketClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> market = MarketClassifier(betting="linear", epochs=5, random_state=0).fit(X, y)
    >>> market.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _forest_type = ForestClassifier

    def __init__(
        self,
        estimator: Any = None,
        *,
        nodes: str = "leaves",
        betting: str | Bet = "constant",
        eta: float = 0.1,
        epsilon: float = 0.01,
        epochs: int | str = "auto",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.nodes = nodes
        self.betting = betting
        self.eta = eta
        self.epsilon = epsilon
        self.epochs = epochs
        self.duplicates = duplicates
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @rollback_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members and train the budgets.

        A row's weight scales its `eta`, up to where a budget would turn negative. No inner split
        divides a group. Weights and groups are passed to the members that are fitted.
        """
        betting = self._check_parameters()
        rng = check_random_state(self.random_state)
        data = check_training_data(self, X, y, sample_weight, groups)
        grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        if self.n_duplicates_:  # Restore the mean weight, so that merging does not raise `eta`.
            weights = (
                grouped_data.full_weights * len(grouped_data.used_indices) / len(data.used_indices)
            )
            grouped_data = grouped_data._replace(weights=weights)
        members, participation, row_order = self._initialize_market(data, grouped_data, rng)
        training_set = self._make_training_set(participation, grouped_data)
        if isinstance(self.epochs, str):
            trained_fraction = self._choose_epochs(
                members, training_set, grouped_data, row_order, betting
            )
        else:
            self.epochs_ = self.epochs
            trained_fraction = 1.0
        self._update_class_counts(data)
        self._train_budgets(training_set.take(row_order), betting, self.epochs_)
        if trained_fraction < 1:
            self.budgets_ = shrink_budgets(self.budgets_, trained_fraction)
        return self

    @rollback_on_error
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train the budgets once on each row, in the given order.

        Unless the members are frozen, the first batch also fits them. `classes` lists all classes
        of the stream, and is needed only if the first batch may lack some.
        """
        betting = self._check_parameters()
        is_first_batch = not hasattr(self, "budgets_")
        data = check_training_data(self, X, y, sample_weight, None, reset=is_first_batch)
        if is_first_batch:
            rng = check_random_state(self.random_state)
            grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
            _, participation, _ = self._initialize_market(data, grouped_data, rng, classes)
        else:
            self._check_fitted()
            if classes is not None:
                encode_labels(self.classes_, classes)  # Raises for an unknown class.
            participation = self._compute_participation(data.X)
        training_set = self._make_training_set(participation, data).take(data.used_indices)
        self._update_class_counts(data)
        self.budgets_ = np.require(self.budgets_, requirements=("C", "W"))
        # Training modifies `budgets_` in place, so the rollback needs a copy. For a small batch,
        # copy only the budgets of the active participants.
        is_small_batch = participation.active.size < len(self.budgets_)
        saved_indices = participation.owner[participation.active] if is_small_batch else slice(None)
        saved_budgets = self.budgets_[saved_indices].copy()
        try:
            self._train_budgets(training_set, betting, 1)
        except BaseException:
            self.budgets_[saved_indices] = saved_budgets
            raise
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the equilibrium prices, or the class prior where no participant is active."""
        X = self._check_rows(X)
        betting = resolve_betting(self.betting, self.epsilon)
        market = Markets((betting,), self.budgets_.reshape(-1, 1))

        def predict_chunk(chunk: Any) -> np.ndarray:
            prices = market.compute_prices(self._compute_participation(chunk))[0]
            prices[~prices.any(axis=1)] = self.class_count_ / self.class_count_.sum()
            return prices

        elements_per_row = len(self.classes_) * len(self._members)
        return apply_in_chunks(predict_chunk, X, self.n_jobs, elements_per_row)

    def rejected(self, X: Any) -> np.ndarray:
        """Return whether each row is outside the domain of every participant."""
        X = self._check_rows(X)

        def is_rejected(chunk: Any) -> np.ndarray:
            return (self._compute_participation(chunk).active == ABSENT).all(axis=0)

        return apply_in_chunks(is_rejected, X, self.n_jobs)

    def richest(self, n: int = 10) -> list[Participant]:
        """Return the `n` participants with the largest budgets, each with a readable rule."""
        self._check_fitted()
        check_scalar(n, "n", Integral, min_val=1)
        indices = np.argsort(-self.budgets_, kind="stable")[:n].tolist()
        return [
            describe_participant(self._members, index, self.budgets_[index]) for index in indices
        ]

    def explain(self, X: Any) -> list[Position]:
        """Return each active participant's stakes on the single row of `X`, largest first."""
        X = self._check_rows(X)
        if X.shape[0] != 1:
            raise ValueError(f"X must have exactly one row in explain; got {X.shape[0]} rows.")
        price = self.predict_proba(X)[0]
        betting = resolve_betting(self.betting, self.epsilon)
        active, beliefs, owners, _, class_count = self._compute_participation(X)
        active = active[active != ABSENT]
        active_beliefs = beliefs.to_dense(active, class_count)
        positions = []
        for index, belief in zip(owners[active], active_beliefs, strict=True):
            participant = describe_participant(self._members, int(index), self.budgets_[index])
            stakes = participant.budget * compute_bets(betting, belief, price)
            positions.append(
                Position(
                    participant.participant,
                    participant.member,
                    participant.rule,
                    participant.budget,
                    to_class_dict(self.classes_, belief),
                    to_class_dict(self.classes_, stakes),
                )
            )
        return sorted(positions, key=lambda position: -sum(position.stakes.values()))

    def _check_parameters(self) -> Betting:
        check_choice("nodes", self.nodes, ("leaves", "all"))
        self._check_common_parameters()
        return resolve_betting(self.betting, self.epsilon)

    def _initialize_market(
        self,
        data: TrainingData,
        grouped_data: TrainingData,
        rng: np.random.RandomState,
        classes: Any = None,
    ) -> tuple[list[CrossFittedMember], Participation, np.ndarray]:
        """Fit the members on `data`, and set all budgets to 1.

        `grouped_data`, in which duplicates are grouped, determines the folds. Return the members,
        their participation on the training rows, and the shuffled row indices.
        """
        unfitted_members = self._make_unfitted_members(rng)
        row_order = rng.permutation(data.used_indices)
        self.estimators_ = [fit_member(name, model, data) for name, model in unfitted_members]
        label_sets = [model.classes_ for model in self.estimators_]
        if classes is not None:
            label_sets.append(column_or_1d(classes))
        self.classes_ = merge_classes(label_sets)
        encode_labels(self.classes_, data.y)  # Raises for a class that no member predicts.

        splits = []
        if not all(is_forest(model) or is_frozen(model) for _, model in unfitted_members):
            splits = list(iter_inner_folds(grouped_data, row_order, np.inf))
        self._members = []
        cross_fitted_members = []
        for (name, model), fitted_model in zip(unfitted_members, self.estimators_, strict=True):
            member = make_member(name, fitted_model, self.classes_, self.nodes == "all")
            self._members.append(member)
            cross_fitted_members.append(CrossFittedMember(member, model, data, splits))
        participation = concatenate_participations(
            [member.participation for member in cross_fitted_members]
        )

        self.budgets_ = np.ones(participation.n_participants)
        self.class_count_ = np.zeros(len(self.classes_))
        self.epochs_ = 0
        self.validation_scores_ = np.empty(0)
        return cross_fitted_members, participation, row_order

    def _choose_epochs(
        self,
        members: list[CrossFittedMember],
        training_set: MarketTrainingSet,
        data: TrainingData,
        row_order: np.ndarray,
        betting: Betting,
    ) -> float:
        """Set `epochs_` and `validation_scores_`. Return the fraction for `shrink_budgets`."""
        splits = iter_inner_folds(data, row_order)
        folds = make_validation_folds(members, training_set, splits, data.groups)
        if not folds:
            return 1.0
        search = choose_epochs(betting, self.eta, folds)
        trained_fraction = 1.0
        if search.best_epoch_count and any(member.frozen for member in self._members):
            loss_bounds = estimate_loss_bounds(data, row_order, self.duplicates)
            trained_fraction = find_trained_fraction(search, folds, loss_bounds.brier)
        if trained_fraction < _MIN_FRACTION_WITHOUT_WARNING:
            warnings.warn(
                "The frozen members have such a low loss on these rows that they may have been "
                f"fitted on them, so budgets move {trained_fraction:.0%} of the way from equal to "
                "trained. If they were fitted on other rows, set epochs to an integer.",
                stacklevel=4,
            )
        self.epochs_ = search.best_epoch_count if trained_fraction else 0
        self.validation_scores_ = search.validation_scores
        return trained_fraction

    def _compute_participation(self, X: Any) -> Participation:
        return concatenate_participations(
            [member.compute_participation(X) for member in self._members]
        )

    def _make_training_set(
        self, participation: Participation, data: TrainingData
    ) -> MarketTrainingSet:
        labels = encode_labels(self.classes_, data.y)
        return MarketTrainingSet(participation, labels, data.full_weights)

    def _update_class_counts(self, data: TrainingData) -> None:
        labels = np.searchsorted(self.classes_, data.y)
        batch_counts = np.bincount(labels, data.full_weights, len(self.classes_))
        self.class_count_ = self.class_count_ + batch_counts  # A new array, for the rollback.

    def _train_budgets(
        self, training_set: MarketTrainingSet, betting: Betting, epochs: int
    ) -> None:
        market = Markets((betting,), self.budgets_.reshape(-1, 1))
        market.train(training_set, [self.eta], epochs, self._track_epochs)
