"""A classifier that bets only inside its domain."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from apm.estimators.base import TableClassifier
from apm.estimators.member_fitting import fit_member
from apm.estimators.members import check_members, merge_classes, predict_aligned_proba
from apm.estimators.training_data import check_training_data
from apm.utils.dataframe import take_rows
from apm.utils.estimator import rollback_on_error
from apm.utils.validation import check_rows


class Specialist(MetaEstimatorMixin, TableClassifier):
    """A classifier with a domain, outside which it is inactive in a market.

    Its `predict_proba` returns the class prior outside the domain.

    Parameters
    ----------
    estimator : classifier
        Fitted on the rows in the domain, unless it is a `FrozenEstimator`. If those rows are all
        of one class, the specialist gives that class probability 1.
    domain : callable
        `domain(X)` returns one boolean for each row.

    Attributes
    ----------
    estimator_ : classifier or None
        None if no training row was in the domain. The specialist then covers nothing.
    classes_ : ndarray
    class_prior_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, Specialist
    >>> X, y = load_iris(return_X_y=True)
    >>> long_petals = Specialist(ForestClassifier(), lambda X: X[:, 2] > 2.5).fit(X, y)
    >>> long_petals.covers(X[[0, 50]])
    array([False,  True])
    """

    def __init__(self, estimator: Any, domain: Callable[[Any], Any]) -> None:
        self.estimator = estimator
        self.domain = domain

    @rollback_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the estimator on the rows in the domain."""
        check_members([("estimator", self.estimator)], self.task)
        if not callable(self.domain):
            raise ValueError(f"domain must be a function of X; got {self.domain!r}.")
        data = check_training_data(self, X, y, sample_weight, groups)
        X, y, weights, *_ = data
        domain_indices = np.flatnonzero(self._evaluate_domain(X) & (data.full_weights > 0))

        self.classes_ = np.unique(y)
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = self.estimator
            self.classes_ = merge_classes([self.classes_, self.estimator.classes_])
        elif len(domain_indices):
            has_multiple_classes = len(np.unique(y[domain_indices])) > 1
            model = self.estimator if has_multiple_classes else DummyClassifier()
            self.estimator_ = fit_member("estimator", model, data.take(domain_indices))
        else:
            warnings.warn("The specialist's domain contains no training row.", stacklevel=2)
            self.estimator_ = None
        class_counts = np.bincount(np.searchsorted(self.classes_, y), weights, len(self.classes_))
        self.class_prior_ = class_counts / class_counts.sum()
        return self

    def covers(self, X: Any) -> np.ndarray:
        """Return whether the specialist bets on each row."""
        X = check_rows(self, X, reset=False)
        return self._evaluate_domain(X) & (self.estimator_ is not None)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's probabilities in the domain, and the class prior outside."""
        X = check_rows(self, X, reset=False)
        covered_indices = np.flatnonzero(self.covers(X))
        probabilities = np.tile(self.class_prior_, (X.shape[0], 1))
        if len(covered_indices):
            probabilities[covered_indices] = predict_aligned_proba(
                self.estimator_, take_rows(X, covered_indices), self.classes_
            )
        return probabilities

    def _evaluate_domain(self, X: Any) -> np.ndarray:
        is_in_domain = np.asarray(self.domain(X))
        if is_in_domain.dtype != bool or is_in_domain.shape != (X.shape[0],):
            raise ValueError(
                f"domain(X) must return one boolean for each of the {X.shape[0]} rows; "
                f"got {is_in_domain.dtype} of shape {is_in_domain.shape}."
            )
        return is_in_domain

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
