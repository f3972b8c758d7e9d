import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

import apm
from apm import AutoMarketRegressor
from apm.estimators.auto.registry import BUILT_IN_PARTICIPANTS
from apm.utils.tasks import Task

WEIGHT_FAILURE_REASON = "Repeating a row changes the folds and the bootstrap samples."
TRAIN_ROW_COUNT = 600

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@parametrize_with_checks(
    [AutoMarketRegressor(random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHT_FAILURE_REASON,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHT_FAILURE_REASON,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def fit(X, y, **metadata):
    return AutoMarketRegressor(random_state=0).fit(X, y, **metadata)


def fit_on_first_rows(X, y):
    return fit(X[:TRAIN_ROW_COUNT], y[:TRAIN_ROW_COUNT])


def compute_coverage(model, X, y):
    lower, upper = model.predict_quantiles(X, [0.05, 0.95]).T
    return np.mean((lower <= y) & (y <= upper))


RNG = np.random.default_rng(0)
X = RNG.normal(size=(3600, 4))
SIGNAL = 2 * X[:, 0] + 2 * np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3]
NOISE = RNG.normal(size=len(X))
Y = SIGNAL + NOISE
TEST = slice(TRAIN_ROW_COUNT, None)
# Each target, and its true center given the features.
TARGETS = {
    "normal": (Y, SIGNAL),
    "noiseless": (SIGNAL, SIGNAL),
    "right-skewed": (np.exp(Y / 3), np.exp(SIGNAL / 3 + 1 / 18)),
    "left-skewed": (-np.exp(Y / 3), -np.exp(SIGNAL / 3 + 1 / 18)),
    "heavy-tailed": (SIGNAL + RNG.standard_cauchy(len(X)) / 2, SIGNAL),
    "integer": (RNG.poisson(5 * np.exp(SIGNAL / 3)), 5 * np.exp(SIGNAL / 3)),
    "outlier": (np.append(1e30, Y[1:]), SIGNAL),
}


@pytest.fixture(scope="module")
def model():
    return fit_on_first_rows(X, Y)


@pytest.fixture(scope="module", params=TARGETS)
def target_fit(request):
    y, expected = TARGETS[request.param]
    return fit_on_first_rows(X, y), y[TEST], expected[TEST]


def test_predicts_the_center(target_fit):
    model, _, expected = target_fit
    constant_error = np.abs(expected - np.median(expected)).mean()
    assert np.abs(model.predict(X[TEST]) - expected).mean() < 0.35 * constant_error


def test_interval_has_nominal_coverage(target_fit):
    model, y, _ = target_fit
    assert 0.86 < compute_coverage(model, X[TEST], y) < 0.94


def test_quantiles_never_cross(target_fit):
    levels = np.random.default_rng(0).permutation([1e-9, *np.linspace(0.001, 0.999, 200), 1 - 1e-9])
    quantiles = target_fit[0].predict_quantiles(10 * X[:300], levels)
    assert (np.diff(quantiles[:, np.argsort(levels)]) >= 0).all()


def test_beats_untuned_boosting(model):
    boosting = HistGradientBoostingRegressor().fit(X[:TRAIN_ROW_COUNT], Y[:TRAIN_ROW_COUNT])
    assert model.score(X[TEST], Y[TEST]) > boosting.score(X[TEST], Y[TEST])


@pytest.mark.parametrize("name", BUILT_IN_PARTICIPANTS[Task.REGRESSION])
def test_each_participant_learns(name):
    model = AutoMarketRegressor(participants=[name], random_state=0).fit(X[:1500], Y[:1500])
    assert r2_score(SIGNAL[1500:], model.predict(X[1500:])) > 0.9


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e200), (0, 1e-200), (-1e12, 1)])
def test_target_units_do_not_matter(model, offset, scale):
    scaled_model = fit_on_first_rows(X, offset + scale * Y)
    quantiles = (scaled_model.predict_quantiles(X[TEST], [0.05, 0.5]) - offset) / scale
    assert np.abs(quantiles - model.predict_quantiles(X[TEST], [0.05, 0.5])).mean() < 0.1


def test_constant_target_is_exact():
    model = fit(X[:100], np.full(100, 7.3))
    assert (model.predict(X) == 7.3).all()
    assert (model.predict_quantiles(X, [0.05, 0.95]) == 7.3).all()


def test_logarithm_keeps_the_mean():
    y = np.exp(X[:, 0] / 2 + NOISE)
    model = AutoMarketRegressor(participants=["additive boosting"], random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_non_negative_target_stays_non_negative():
    model = fit_on_first_rows(X, np.maximum(Y, 0))
    assert model.predict_quantiles(X, [0.01]).min() == 0
    assert model.predict(X).min() >= 0


def test_width_follows_the_noise():
    is_noisy = X[:, 3] > 0
    y = X[:, 0] + NOISE * np.where(is_noisy, 2, 0.5)
    model = fit(X[:1500], y[:1500])
    for rows in (is_noisy, ~is_noisy):
        assert 0.85 < compute_coverage(model, X[rows][800:], y[rows][800:]) < 0.96


def test_wide_noise_gives_honest_scores():
    wide_X = np.random.default_rng(0).normal(size=(1150, 80))
    model = fit(wide_X[:150], NOISE[:150])
    assert model.out_of_fold_scores_["r2"] < 0.08
    assert compute_coverage(model, wide_X[150:], NOISE[150:1150]) > 0.85


def test_out_of_fold_scores_match_test_scores(model):
    expected = root_mean_squared_error(Y[TEST], model.predict(X[TEST]))
    assert model.out_of_fold_scores_["rmse"] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("rows_per_group", [5, 15])
def test_groups_keep_scores_honest(rows_per_group):
    groups = np.repeat(np.arange(100), rows_per_group)
    grouped_X = X[groups] + 0.01 * X[-len(groups) :]
    assert fit(grouped_X, NOISE[groups]).out_of_fold_scores_["r2"] > 0.8
    assert fit(grouped_X, NOISE[groups], groups=groups).out_of_fold_scores_["r2"] < 0.15


def test_validates_groups_with_separate_targets():
    groups = np.repeat(np.arange(4), 50)
    assert fit(X[:200], 100 * groups + NOISE[:200], groups=groups).out_of_fold_scores_["rmse"] > 50


def test_weights_select_the_target():
    is_heavy = np.arange(1000) % 2 == 0
    y = np.where(is_heavy, X[:1000, 0], -X[:1000, 0])
    model = fit(X[:1000], y, sample_weight=np.where(is_heavy, 9e20, 1e20))
    assert r2_score(0.8 * X[1000:, 0], model.predict(X[1000:])) > 0.9


def test_ignores_zero_weight_rows():
    weights = np.arange(100) < 60
    expected = fit(X[:100], Y[:100], sample_weight=weights).predict(X)
    model = fit(X[:100], np.where(weights, Y[:100], -1e9), sample_weight=weights)
    assert_array_equal(model.predict(X), expected)


def test_result_independent_of_n_jobs(model):
    parallel = AutoMarketRegressor(n_jobs=2, random_state=0)
    parallel.fit(X[:TRAIN_ROW_COUNT], Y[:TRAIN_ROW_COUNT])
    assert_array_equal(parallel.predict_quantiles(X, [0.1]), model.predict_quantiles(X, [0.1]))


def test_result_independent_of_batch(model):
    row_quantiles = [model.predict_quantiles(row[None], [0.1])[0] for row in X[:20]]
    assert_array_equal(row_quantiles, model.predict_quantiles(X, [0.1])[:20])


@pytest.mark.parametrize("row_count", [1, 5, 19])
def test_tiny_table_gives_finite_quantiles(row_count):
    model = fit(X[:row_count], 1000 + Y[:row_count])
    assert np.abs(model.predict_quantiles(X, [0.05, 0.95]) - 1000).max() < 20
    assert model.out_of_fold_scores_ == {}


def test_constant_features_predict_the_mean():
    model = AutoMarketRegressor(duplicates="independent").fit(np.ones((200, 2)), Y[:200])
    assert_allclose(model.predict(np.ones((1, 2))), Y[:200].mean(), atol=0.2)


def test_pools_user_regressors():
    counts = np.random.default_rng(0).poisson(np.exp(2 + X[:500, 0]))
    participants = [("poisson", PoissonRegressor()), ("mean", DummyRegressor())]
    model = AutoMarketRegressor(participants=participants, random_state=0).fit(X[:500], counts)
    assert model.pool_weights_["mean", "trained"] == 0
    assert model.score(X[:500], counts) > 0.9


def test_rejects_a_classifier():
    with pytest.raises(ValueError, match="'logistic' must be an instance of a scikit-learn regr"):
        AutoMarketRegressor(participants=[("logistic", LogisticRegression())]).fit(X, Y)


@pytest.mark.parametrize("quantiles", [[], [0], [5, 95], [np.nan], [[0.5]], "median"])
def test_rejects_invalid_levels(model, quantiles):
    with pytest.raises(ValueError, match="quantiles must be a non-empty list of numbers in"):
        model.predict_quantiles(X, quantiles)


@pytest.fixture(scope="module")
def mixed_fit():
    """A model, its test rows and their expected targets. Each column adds a third of the signal."""
    rng = np.random.default_rng(0)
    shops = rng.integers(60, size=1500)
    sent = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=1500), unit="D")
    is_urgent = rng.random(1500) < 0.5
    words = rng.choice([f"word{index}" for index in range(300)], size=(1500, 5))
    table = pd.DataFrame(
        {
            "shop": shops,
            "sent": sent,
            "message": [
                " ".join([*row, "urgent" if urgent else "later"])
                for row, urgent in zip(words, is_urgent, strict=True)
            ],
            "color": rng.choice(["red", "green", None], 1500),
        }
    )
    signal = rng.normal(size=60)[shops] + 2 * (sent.day_of_week > 4) + 2 * is_urgent
    model = fit(table[:1000], (signal + 0.3 * NOISE[:1500])[:1000])
    return model, table[1000:], signal[1000:]


def test_learns_ids_dates_and_text(mixed_fit):
    model, table, expected = mixed_fit
    assert model.feature_extractor_.column_types_ == {0: "number", 1: "date", 2: "free text"}
    assert r2_score(expected, model.predict(table)) > 0.95


def test_predicts_unseen_categories(mixed_fit):
    model, table, expected = mixed_fit
    assert r2_score(expected, model.predict_quantiles(table.assign(color="blue"), [0.5])) > 0.95


def test_model_file_round_trip(mixed_fit, tmp_path):
    model, table, _ = mixed_fit
    apm.save(model, tmp_path / "model.apm")
    expected = model.predict_quantiles(table, [0.05, 0.95])
    for loaded in (apm.load(tmp_path / "model.apm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(loaded.predict_quantiles(table, [0.05, 0.95]), expected)
