"""The log-linear pool, which combines several scores per class into calibrated probabilities.

The pool is `softmax(sum_j w[j] * score[j] + v * log(prior))`, where a score is on the scale of a
log-probability and no `w` is negative. The weights' sum is an inverse temperature. If it is zero
and `v = 1`, the pool equals the class prior.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.special import log_softmax, softmax

PROBABILITY_OFFSET = (
    0.005  # added before the logarithm, so that one zero price cannot exclude a class
)
_MAX_ELEMENT_COUNT = 1 << 21  # rows times classes; sufficient to fit a few weights
_MAX_HESSIAN_ELEMENTS = 30_000  # rows times classes. A sample only slows the convergence.
_MAX_NEWTON_STEPS = 50
_TOLERANCE = 1e-7  # on the predicted decrease of the objective, relative to its value


class LogLinearPool(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray  # `v * log(prior)`

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return probabilities for `scores` of shape (sources, rows, classes)."""
        return softmax(np.einsum("j,jik->ik", self.weights, scores) + self.bias, 1)


def convert_to_scores(prices: np.ndarray) -> np.ndarray:
    """Overwrite `prices` with the scores `log(prices + PROBABILITY_OFFSET)`, and return them."""
    return np.log(np.add(prices, PROBABILITY_OFFSET, out=prices), out=prices)


def get_max_pool_rows(n_classes: int) -> int:
    """Return the maximum number of rows to fit a pool on."""
    return _MAX_ELEMENT_COUNT // n_classes + 1


def fit_pool(
    scores: np.ndarray, labels: np.ndarray, row_weights: np.ndarray, prior: np.ndarray
) -> LogLinearPool:
    """Minimize the log loss of validation `scores`, of shape (sources, rows, classes).

    An L2 penalty with the weight of about one row shrinks the weights `w` towards equal ones with
    sum 1, and `v` towards `1 - sum(w)`. It dominates when there are few rows.
    """
    objective = _PoolObjective(scores, labels, row_weights, np.log(prior + PROBABILITY_OFFSET))
    parameters = objective.initial_parameters
    value, probabilities = objective.evaluate(parameters)
    # The sources are strongly correlated, so a first-order method would need hundreds of steps.
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = objective.compute_gradient(parameters, probabilities)
        hessian = objective.compute_hessian(probabilities)
        # The minimum of the quadratic model over non-negative parameters, as least squares.
        factor = np.linalg.cholesky(hessian)
        targets = solve_triangular(factor, hessian @ parameters - gradient, lower=True)
        step = nnls(factor.T, targets, maxiter=100 * len(targets))[0] - parameters
        min_decrease = _TOLERANCE * max(value, 1)
        while -gradient @ step > min_decrease:
            next_value, probabilities = objective.evaluate(parameters + step)
            if next_value < value:
                break
            step /= 2
        else:
            break
        parameters = parameters + step
        value = next_value
    return objective.make_pool(parameters)


class _PoolObjective:
    """The penalized log loss. Its parameters are `w`, then `sum(w) + v`, and none is negative.

    Products with the scores keep their precision, so that float32 scores are never copied whole.
    """

    def __init__(
        self, scores: np.ndarray, labels: np.ndarray, row_weights: np.ndarray, log_prior: np.ndarray
    ) -> None:
        source_count, row_count, class_count = scores.shape
        self._flat_scores = scores.reshape(source_count, row_count * class_count)
        self._dtype = scores.dtype
        self._label_index = (np.arange(row_count), labels)
        self._row_weights = row_weights
        self._log_prior = log_prior
        self.initial_parameters = np.append(np.full(source_count, 1 / source_count), 1.0)
        # The penalty's coefficient for each squared distance from an initial parameter.
        self._penalty = np.append(np.full(source_count, source_count), 1.0)

        self._sample_stride = max(1, row_count * class_count // _MAX_HESSIAN_ELEMENTS)
        sampled_scores = scores[:, :: self._sample_stride]
        # The logits' derivatives by each parameter, on the Hessian's sample of the rows.
        self._features = np.empty((source_count + 1, *sampled_scores.shape[1:]), scores.dtype)
        np.subtract(sampled_scores, log_prior, out=self._features[:-1])
        self._features[-1] = log_prior

    def make_pool(self, parameters: np.ndarray) -> LogLinearPool:
        weights = parameters[:-1]
        return LogLinearPool(weights, (parameters[-1] - weights.sum()) * self._log_prior)

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective, and the pool's probabilities."""
        weights, bias = self.make_pool(parameters)
        weighted_sums = weights.astype(self._dtype) @ self._flat_scores
        logits = weighted_sums.reshape(-1, len(bias)) + bias
        log_probabilities = log_softmax(logits, axis=1)
        penalty = self._penalty @ (parameters - self.initial_parameters) ** 2 / 2
        loss = -self._row_weights @ log_probabilities[self._label_index]
        return loss + penalty, np.exp(log_probabilities)

    def compute_gradient(self, parameters: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        residuals = probabilities * self._row_weights[:, None]
        residuals[self._label_index] -= self._row_weights
        prior_gradient = residuals.sum(axis=0) @ self._log_prior
        weight_gradient = self._flat_scores @ residuals.ravel().astype(self._dtype) - prior_gradient
        penalty_gradient = self._penalty * (parameters - self.initial_parameters)
        return np.append(weight_gradient, prior_gradient) + penalty_gradient

    def compute_hessian(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the features' covariance under `probabilities`, summed over the rows."""
        stride = self._sample_stride
        probabilities = probabilities[::stride].astype(self._dtype)
        means = np.einsum("jik,ik->ji", self._features, probabilities)
        deviations = self._features - means[:, :, None]
        deviations *= np.sqrt(probabilities * (stride * self._row_weights[::stride, None]))
        deviations = deviations.reshape(len(deviations), -1)
        hessian = deviations @ deviations.T
        # With very large row weights, rounding could outweigh the penalty.
        rounding_bound = 10 * len(hessian) * np.finfo(self._dtype).eps * hessian.diagonal()
        return hessian + np.diag(self._penalty + rounding_bound)
