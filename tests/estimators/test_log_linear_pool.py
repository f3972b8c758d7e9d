import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from apm.estimators.log_linear_pool import PROBABILITY_OFFSET, convert_to_scores, fit_pool


def simulate_scores(source_count, row_count, seed):
    """The sources are correlated, and two of them are equal."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(row_count, 3)) + [1, 0, -1]
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    noise_levels = rng.uniform(0.2, 3, (source_count, 1, 1))
    noisy_logits = logits + noise_levels * rng.normal(size=(source_count, row_count, 3))
    noisy_logits[-1] = noisy_logits[0]
    scores = convert_to_scores(softmax(noisy_logits, axis=2))
    return scores, labels, rng.uniform(0.5, 1.5, row_count), np.bincount(labels) / row_count


def fit_oracle(scores, labels, row_weights, prior):
    """Return the probabilities at the documented objective's minimum."""
    source_count = len(scores)

    def compute_logits(parameters):
        *weights, prior_weight = parameters
        return np.tensordot(weights, scores, 1) + prior_weight * np.log(prior + PROBABILITY_OFFSET)

    def compute_objective(parameters):
        log_probabilities = log_softmax(compute_logits(parameters), axis=1)
        loss = -row_weights @ log_probabilities[range(len(labels)), labels]
        weight_penalty = source_count * ((parameters[:-1] - 1 / source_count) ** 2).sum()
        return loss + (weight_penalty + (parameters.sum() - 1) ** 2) / 2

    bounds = [(0, None)] * source_count + [(None, None)]
    result = minimize(
        compute_objective, np.zeros(source_count + 1), bounds=bounds, options={"ftol": 1e-14}
    )
    return softmax(compute_logits(result.x), axis=1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("source_count", "row_count"), [(1, 30), (12, 300), (4, 25_000)])
def test_pool_matches_oracle(source_count, row_count, dtype):
    scores, *arguments = simulate_scores(source_count, row_count, seed=source_count)
    pool = fit_pool(scores.astype(dtype), *arguments)
    np.testing.assert_allclose(pool(scores), fit_oracle(scores, *arguments), atol=2e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_equal_sources_survive_huge_weights(dtype):
    scores, labels, row_weights, prior = simulate_scores(5, 200, seed=0)
    huge, large = (
        fit_pool(scores.astype(dtype), labels, scale * row_weights, prior) for scale in (1e18, 1e4)
    )
    np.testing.assert_allclose(huge(scores), large(scores), atol=5e-3)
