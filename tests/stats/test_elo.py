import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from apm.stats.elo import compute_elo_ratings, rate_challenger


def simulate_losses(split_counts, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (rng.normal(size=(count, 4)) + [0, 0.5, 1, 3] + rng.normal(size=4) / 2).round(1)
        for count in split_counts
    ]


def fit_logistic_oracle(losses):
    """Each game is two weighted rows. Each pair also has a third of a tied game."""
    mean_split_count = np.mean([len(loss) for loss in losses])
    games = [(np.zeros(4), 1 / 3)]
    games += [(split, mean_split_count / len(loss)) for loss in losses for split in loss]
    rows = [
        (np.eye(4)[i] - np.eye(4)[j], is_win, weight * (rate if is_win else 1 - rate))
        for split, weight in games
        for i in range(4)
        for j in range(i)
        for rate in [(1 + np.sign(split[j] - split[i])) / 2]
        for is_win in (False, True)
    ]
    X, y, weights = map(np.array, zip(*rows, strict=True))
    model = LogisticRegression(alpha=0, fit_intercept=False, tol=1e-12).fit(X[:, 1:], y, weights)
    return 1000 + 400 / np.log(10) * np.append(0, model.coef_)


@pytest.mark.parametrize("seed", range(3))
def test_ratings_match_logistic_regression(seed):
    losses = simulate_losses([3, 10, 30, 5], seed)
    np.testing.assert_allclose(
        compute_elo_ratings(losses, 0).ratings, fit_logistic_oracle(losses), atol=0.01
    )


def test_ratings_ignore_dataset_scales():
    losses = simulate_losses([5] * 6)
    scaled = [loss * 10.0**index + index for index, loss in enumerate(losses)]
    np.testing.assert_allclose(compute_elo_ratings(scaled, 1), compute_elo_ratings(losses, 1))


def test_undefeated_method_has_finite_rating():
    ratings = compute_elo_ratings([np.tile([1.0, 0.0], (10, 1))] * 5, 0).ratings
    assert ratings == pytest.approx([1000, 1000 + 400 * np.log10(50.5 / 0.5)])


def test_intervals_cover_true_ratings():
    def subtract_mean_rating(values, ratings):
        return values - ratings.mean()

    truth = compute_elo_ratings(simulate_losses([5] * 3000, seed=99), 0).ratings
    is_covered = []
    for seed in range(50):
        ratings, low, high = compute_elo_ratings(simulate_losses([5] * 30, seed), 0)
        true_ratings = subtract_mean_rating(truth, truth)
        is_covered += list(
            (subtract_mean_rating(low, ratings) <= true_ratings)
            & (true_ratings <= subtract_mean_rating(high, ratings))
        )
    assert 0.87 < np.mean(is_covered) < 0.99


def test_single_dataset_has_no_interval():
    assert np.isnan(compute_elo_ratings(simulate_losses([5]), 0).low).all()


def test_challenger_equals_its_twin():
    losses = simulate_losses([3, 10, 5])
    ratings = compute_elo_ratings(losses, 0).ratings
    rating = rate_challenger([loss[:, 2] for loss in losses], losses, ratings)
    assert rating == pytest.approx(ratings[2])
