"""Combiners of predictions that were made in advance, as a study stores them.

`predictions` has the shape (members, rows, columns). For classification, the columns are the
classes' probabilities. For regression, the first is the predicted value, and any others are the
quantiles at `QUANTILE_LEVELS`. A combiner is fitted on out-of-fold predictions, whose rows are
those of `data`: in random order, with class indices or numbers as `y`.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from apm.estimators.linear_pool import LinearPool, fit_linear_pool
from apm.estimators.log_linear_pool import convert_to_scores, fit_pool, get_max_pool_rows
from apm.estimators.market.betting import Bet, resolve_betting
from apm.estimators.training_data import TrainingData
from apm.estimators.voting.weighting import WeightedVoteMixin
from apm.market.betting import Constant
from apm.market.markets import Markets
from apm.market.participants import Participation
from apm.market.rows import MarketTrainingSet
from apm.utils.losses import MIN_PROBABILITY
from apm.utils.regression_scores import compute_empirical_quantiles
from apm.utils.target_scale import TargetScale
from apm.utils.tasks import Task

_GREEDY_STEP_COUNT = 100
# A whole classifier bets on every row, so a rate as high as a leaf's would forget all but the last
# few rows. The default `eta` is this number over the row count.
_ETA_PER_EPOCH = 50.0
_MAX_DEFAULT_ETA = 0.1
_MIN_VARIANCE = 1e-12  # of a standardized target


class Combiner(Protocol):
    member_weights: np.ndarray  # (members,), after `fit`. A member with weight 0 has no effect.

    def fit(self, predictions: np.ndarray, data: TrainingData, /) -> None: ...

    def predict(self, predictions: np.ndarray, X: Any, /) -> np.ndarray: ...


class LogMarketCombiner:
    """The log-linear pool of `AutoMarketClassifier`."""

    def fit(self, probabilities: np.ndarray, data: TrainingData) -> None:
        class_count = probabilities.shape[2]
        class_weights = np.bincount(data.y, data.full_weights, class_count)
        rows = slice(get_max_pool_rows(class_count))
        self._pool = fit_pool(
            convert_to_scores(probabilities[:, rows].copy()),
            data.y[rows],
            data.normalized_weights[rows],
            class_weights / class_weights.sum(),
        )
        self.member_weights = self._pool.weights

    def predict(self, probabilities: np.ndarray, X: Any) -> np.ndarray:
        return self._pool(convert_to_scores(probabilities.copy()))


class MarketCombiner:
    """The paper's market, with each member as one participant. The weights are the budgets."""

    def __init__(self, betting: str | Bet, eta: float | None, epsilon: float, epochs: int) -> None:
        self._betting = resolve_betting(betting, epsilon)
        self._eta = eta
        self._epochs = epochs

    def fit(self, probabilities: np.ndarray, data: TrainingData) -> None:
        eta = self._eta or min(_ETA_PER_EPOCH / len(data.y), _MAX_DEFAULT_ETA)
        labels = data.y
        if isinstance(self._betting, Constant):
            # Its update depends only on the label's probability, so two classes are enough.
            label_probabilities = _select_label_probabilities(probabilities, data).clip(max=1)
            probabilities = np.stack([label_probabilities, 1 - label_probabilities], axis=2)
            labels = np.zeros_like(labels)
        participation = Participation.from_dense(probabilities)
        training_set = MarketTrainingSet(participation, labels, data.normalized_weights)
        self._market = Markets.with_equal_budgets([self._betting], len(probabilities))
        self._market.train(training_set, [eta], self._epochs)
        self.member_weights = self._market.budgets[:, 0] / len(probabilities)

    def predict(self, probabilities: np.ndarray, X: Any) -> np.ndarray:
        return self._market.compute_prices(Participation.from_dense(probabilities))[0]


class MeanCombiner:
    """For regression, it also averages each quantile."""

    def fit(self, probabilities: np.ndarray, data: TrainingData) -> None:
        self.member_weights = np.full(len(probabilities), 1 / len(probabilities))

    def predict(self, probabilities: np.ndarray, X: Any) -> np.ndarray:
        return np.einsum("j,jik->ik", self.member_weights, probabilities)


class GreedyCombiner(MeanCombiner):
    """Ensemble selection with replacement (Caruana and others, 2004), by log loss."""

    def fit(self, probabilities: np.ndarray, data: TrainingData) -> None:
        # Single precision speeds up the logarithms, which are most of the cost.
        label_probabilities = _select_label_probabilities(probabilities, data).astype(np.float32)
        label_probabilities = label_probabilities.clip(MIN_PROBABILITY)
        row_weights = data.normalized_weights.astype(np.float32)

        def compute_losses(sums: np.ndarray, size: int) -> np.ndarray:
            return np.log(size) - np.log(sums, out=sums) @ row_weights / len(data.y)

        self.member_weights = _select_greedily(label_probabilities, compute_losses)


class VoteCombiner(WeightedVoteMixin):
    """The vote of `WeightedVoteClassifier`. Each member votes for its most probable class."""

    n_neighbors = 4
    prune = False

    def __init__(self, weights: str) -> None:
        self.weights = weights

    def fit(self, probabilities: np.ndarray, data: TrainingData) -> None:
        self.classes_ = np.arange(probabilities.shape[2])
        self.weights_ = np.ones(len(probabilities))
        if self.weights != "majority":
            data = data._replace(weights=data.normalized_weights)
            self._set_validation_rows(data)
            self._fit_votes(probabilities.argmax(axis=2), data, np.random.default_rng(0))
        self.member_weights = self.weights_

    def predict(self, probabilities: np.ndarray, X: Any) -> np.ndarray:
        return self._combine_votes(probabilities.argmax(axis=2), X)


class LinearPoolCombiner:
    """The linear pool of `AutoMarketRegressor`: the log-linear pool of Gaussian densities.

    Its quantiles are its prediction plus those of its residuals on the validation rows.
    """

    def fit(self, predictions: np.ndarray, data: TrainingData) -> None:
        values = predictions[:, :, 0]
        self._pool = self._fit_pool(values, data)
        self.member_weights = self._pool.weights
        residuals = data.y - self._pool(values)
        self._offsets = np.append(0, compute_empirical_quantiles(residuals, data.weights))

    def predict(self, predictions: np.ndarray, X: Any) -> np.ndarray:
        return self._pool(predictions[:, :, 0])[:, None] + self._offsets

    def _fit_pool(self, values: np.ndarray, data: TrainingData) -> LinearPool:
        return fit_linear_pool(values, data.y, data.full_weights)


class GreedyRegressionCombiner(LinearPoolCombiner):
    """Ensemble selection with replacement, by squared error."""

    def _fit_pool(self, values: np.ndarray, data: TrainingData) -> LinearPool:
        target_scale = TargetScale.fit(data.y, data.weights)
        residuals = target_scale.standardize(values) - target_scale.standardize(data.y)
        row_weights = data.normalized_weights

        def compute_losses(sums: np.ndarray, size: int) -> np.ndarray:
            return np.square(sums, out=sums) @ row_weights / size**2

        return LinearPool(_select_greedily(residuals, compute_losses), target_scale.center)


class MarketRegressionCombiner(LinearPoolCombiner):
    """A market of densities with constant betting. It predicts the mean of the price.

    Each member believes a Gaussian around its prediction. All have the variance of the best
    member's residuals, so that only the accuracy of their means decides the budgets.
    """

    def __init__(self, **options: Any) -> None:
        self._market = MarketCombiner(**options)

    def _fit_pool(self, values: np.ndarray, data: TrainingData) -> LinearPool:
        target_scale = TargetScale.fit(data.y, data.weights)
        errors = np.square(target_scale.standardize(values) - target_scale.standardize(data.y))
        variance = np.average(errors, axis=1, weights=data.weights).min()
        # The update depends only on the ratios of a row's densities, so the largest can be 1.
        densities = np.exp((errors.min(axis=0) - errors) / (2 * max(variance, _MIN_VARIANCE)))
        self._market.fit(densities[:, :, None], data._replace(y=np.zeros(len(data.y), int)))
        budgets = self._market.member_weights
        return LinearPool(budgets / budgets.sum(), target_scale.center)


# By task, and by the values of an ensemble's key `combiner`.
COMBINERS: dict[Task, dict[str, type[Combiner]]] = {
    Task.CLASSIFICATION: {
        "log-market": LogMarketCombiner,
        "market": MarketCombiner,
        "greedy": GreedyCombiner,
        "mean": MeanCombiner,
        "vote": VoteCombiner,
    },
    Task.REGRESSION: {
        "log-market": LinearPoolCombiner,
        "market": MarketRegressionCombiner,
        "greedy": GreedyRegressionCombiner,
        "mean": MeanCombiner,
    },
}


def _select_greedily(
    values: np.ndarray, compute_losses: Callable[[np.ndarray, int], np.ndarray]
) -> np.ndarray:
    """Return the members' weights after the best step. `values` has the shape (members, rows).

    Each step adds the member that gives the mean its lowest loss. `compute_losses` gets each
    candidate ensemble's sum of `values`, which it may overwrite, and their number of members.
    """
    selected_sums = np.zeros_like(values[0])
    sums = np.empty_like(values)
    selected_members = []
    step_losses = []
    for size in range(1, _GREEDY_STEP_COUNT + 1):
        losses = compute_losses(np.add(values, selected_sums, out=sums), size)
        selected_members.append(losses.argmin())
        step_losses.append(losses.min())
        selected_sums += values[selected_members[-1]]
    best_size = int(np.argmin(step_losses)) + 1
    return np.bincount(selected_members[:best_size], minlength=len(values)) / best_size


def _select_label_probabilities(probabilities: np.ndarray, data: TrainingData) -> np.ndarray:
    """Return each member's probability of each row's label, with shape (members, rows)."""
    return np.take_along_axis(probabilities, data.y[None, :, None], axis=2)[:, :, 0]
