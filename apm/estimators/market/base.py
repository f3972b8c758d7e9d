"""What the classification and regression markets share: members, budgets and their checks."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from apm.estimators.base import track_progress
from apm.estimators.forest import BaseForest
from apm.estimators.market.members import is_forest
from apm.estimators.members import (
    EnsembleEstimator,
    Members,
    check_members,
    clone_with_seeds,
    set_duplicates,
)
from apm.utils.validation import (
    check_choice,
    check_fitted,
    check_fraction,
    check_n_jobs,
    check_rows,
)


class BaseMarket(EnsembleEstimator):
    """A market whose `estimator` parameter is None, a forest, or a list of members."""

    _members_parameter = "estimator"
    _forest_type: ClassVar[type[BaseForest]]  # of the default member
    epochs: int | str
    budgets_: np.ndarray

    def _check_common_parameters(self) -> None:
        check_fraction("eta", self.eta)
        check_n_jobs(self.n_jobs)
        if not (isinstance(self.epochs, Integral) and self.epochs >= 0):
            check_choice("epochs, if not a non-negative integer,", self.epochs, ("auto",))

    def _make_unfitted_members(self, rng: np.random.RandomState) -> Members:
        pairs = self.estimator
        if pairs is None:
            pairs = [("forest", self._forest_type(n_jobs=self.n_jobs, verbose=self.verbose))]
        elif is_forest(pairs):
            pairs = [("forest", pairs)]
        elif not isinstance(pairs, list | tuple):
            kind = self.task.estimator_type
            suffix = kind.capitalize()
            raise ValueError(
                f"estimator={pairs!r} cannot supply participants; expected a Forest{suffix}, a "
                f"RandomForest{suffix} or an ExtraTrees{suffix}, optionally at the end of a "
                f"Pipeline or in a FrozenEstimator, or a list of (name, {kind}) pairs."
            )
        # Pass an integer on, so that the default forest equals a forest with that seed.
        seed = self.random_state if isinstance(self.random_state, Integral) else rng.randint(2**31)
        members = clone_with_seeds(
            check_members(pairs, self.task, self.get_params(deep=False)), int(seed)
        )
        for _, member in members:
            set_duplicates(member, self.duplicates)
        return members

    def _check_fitted(self) -> None:
        check_fitted(self, "budgets_")
        # Users may assign `budgets_`, and the kernels do no bounds checking.
        expected_shape = (sum(member.n_participants for member in self._members),)
        shape = np.shape(self.budgets_)
        dtype = getattr(self.budgets_, "dtype", None)
        if shape != expected_shape or dtype != np.float64:
            raise ValueError(
                f"budgets_ must be a float64 array of shape {expected_shape}; "
                f"got {type(self.budgets_).__name__} with dtype {dtype} and shape {shape}."
            )

    def _check_rows(self, X: Any) -> Any:
        self._check_fitted()
        return check_rows(self, X, reset=False)

    def _track_epochs(self, epochs: range) -> Iterator[int]:
        return track_progress(epochs, len(epochs), "Training budgets", self.verbose)
