"""The market as a scikit-learn regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from apm.estimators.base import TableRegressor
from apm.estimators.forest import ForestRegressor
from apm.estimators.market.base import BaseMarket
from apm.estimators.market.regression_folds import CrossFittedMarket
from apm.estimators.market.regression_members import RegressionForestMember
from apm.estimators.member_fitting import fit_member
from apm.estimators.training_data import check_training_data
from apm.market.calibration import QuantileCalibration
from apm.market.densities import train_budgets
from apm.market.forecasts import Mixtures, compute_mixtures, concatenate_forecasts
from apm.market.validation import validate_market
from apm.utils.dataframe import apply_in_chunks
from apm.utils.estimator import rollback_on_error
from apm.utils.validation import check_quantiles


class MarketRegressor(BaseMarket, TableRegressor):
    """A regression market: participants bet on densities, and the price is their mixture.

    Parameters
    ----------
    estimator : forest, list of (str, regressor) or None, default=None
        The source of the participants. A forest is a `ForestRegressor` (the default), a
        `RandomForestRegressor` or an `ExtraTreesRegressor`, alone or at the end of a pipeline.
        In a list, a forest supplies its leaves and any other regressor is one participant. An
        estimator wrapped in `FrozenEstimator` is never refitted. Fit it on other rows than the
        market's, or the intervals will be too narrow.
    eta : float in (0, 1], default=0.1
        The learning rate: the fraction of each budget that is staked on a training row.
    epochs : int or "auto", default="auto"
        Passes over the shuffled training rows. "auto" chooses from 0 to 50 on held-out rows.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`. It then also calibrates the quantiles on ungrouped
        folds, and keeps the wider calibration.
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
        The held-out RMSE after 0, 1, ... epochs. Empty unless `epochs="auto"`.
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from apm import MarketRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> market = MarketRegressor(random_state=0).fit(X, y)
    >>> market.predict(X[:3]).shape, market.predict_quantiles(X[:3], [0.05, 0.95]).shape
    ((3,), (3, 2))
    """

    _forest_type = ForestRegressor

    def __init__(
        self,
        estimator: Any = None,
        *,
        eta: float = 0.1,
        epochs: int | str = "auto",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.eta = eta
        self.epochs = epochs
        self.duplicates = duplicates
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @rollback_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members, train the budgets, and calibrate the quantiles on inner folds.

        A row's weight, relative to the mean, scales its `eta` up to 1. No inner split divides a
        group. Weights and groups are passed to the members that are fitted.
        """
        self._check_common_parameters()
        rng = check_random_state(self.random_state)
        data = check_training_data(self, X, y, sample_weight, groups)
        grouped_data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        unfitted_members = self._make_unfitted_members(rng)
        row_order = rng.permutation(data.used_indices)
        self.estimators_ = [fit_member(name, model, data) for name, model in unfitted_members]

        cross_fit = partial(CrossFittedMarket, unfitted_members, self.estimators_, data)
        market = cross_fit(grouped_data, row_order)
        self._members = market.members
        self.epochs_, self.validation_scores_, calibration = validate_market(
            market.make_folds(), self.eta, None if isinstance(self.epochs, str) else self.epochs
        )
        if self.n_duplicates_ and self.duplicates == "auto":
            # A new row may repeat a training row's features, which no grouped fold simulates.
            ungrouped_folds = cross_fit(data, row_order).make_folds()
            ungrouped = validate_market(ungrouped_folds, self.eta, self.epochs_).calibration
            calibration = calibration.select_wider(ungrouped)
        self._calibration = self._limit_quantile_range(calibration, data.y[row_order])

        self.budgets_ = np.ones(sum(member.n_participants for member in self._members))
        if self.epochs_:
            training_set = market.make_training_set(row_order)
            train_budgets(self.budgets_, training_set, self.eta, self.epochs_, self._track_epochs)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of the price: the active participants' means, weighted by budget."""
        return self._apply_to_prices(lambda mixtures: mixtures.mean, X)

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Return calibrated quantiles of the target, with shape (rows, len(quantiles)).

        `quantiles` are levels in (0, 1), in any order. A higher level never has a lower result.
        """
        levels = check_quantiles(quantiles)
        return self._apply_to_prices(
            lambda mixtures: self._calibration.compute_quantiles(mixtures, levels), X
        )

    def _apply_to_prices(self, function: Callable[[Mixtures], np.ndarray], X: Any) -> np.ndarray:
        def process_chunk(chunk: Any) -> np.ndarray:
            parts = [member.compute_forecasts(chunk) for member in self._members]
            return function(compute_mixtures(concatenate_forecasts(parts), self.budgets_))

        return apply_in_chunks(process_chunk, self._check_rows(X), self.n_jobs)

    def _limit_quantile_range(
        self, calibration: QuantileCalibration, y: np.ndarray
    ) -> QuantileCalibration:
        """If all members are forests, which do not extrapolate, keep to their targets' range."""
        forests = [member for member in self._members if isinstance(member, RegressionForestMember)]
        if len(forests) < len(self._members):
            return calibration
        # A frozen forest has seen other targets than `y`.
        values = np.concatenate([y, *(member.nodes.forest.leaves.mean for member in forests)])
        return calibration._replace(
            lower_bound=float(values.min()), upper_bound=float(values.max())
        )
