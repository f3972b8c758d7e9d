"""`MarketRegressor`: accuracy, quantiles, difficult targets, members and input checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_problems import AFFINE_MAPS, TARGET_TRANSFORMS, compute_rmse, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import apm
from apm import ForestClassifier, ForestRegressor, MarketRegressor

INTERVAL = [0.05, 0.95]


def make_market(estimator=None, **params):
    estimator = ForestRegressor(30) if estimator is None else estimator
    return MarketRegressor(estimator, random_state=0, **params)


def make_members():
    return [("forest", ForestRegressor(10)), ("neighbors", KNeighborsRegressor())]


def compute_coverage(market, X, y):
    lower, upper = market.predict_quantiles(X, INTERVAL).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.fixture(scope="module")
def train():
    return make_regression(600, noise=0.1)


@pytest.fixture(scope="module")
def holdout():
    return make_regression(3000, noise=0.1, seed=1)


@pytest.fixture(scope="module")
def market(train):
    return make_market().fit(*train)


def test_training_improves_forest(market, holdout):
    X, y = holdout
    forest_rmse = compute_rmse(market.estimators_[0].predict(X), y)
    assert compute_rmse(market.predict(X), y) < 0.9 * forest_rmse


def test_budgets_are_conserved(market):
    assert market.budgets_.std() > 0.1
    assert market.budgets_.mean() == pytest.approx(1)


def test_validation_scores_are_rmse(market, holdout):
    X, y = holdout
    expected = compute_rmse(market.predict(X), y)
    assert market.validation_scores_[market.epochs_] == pytest.approx(expected, rel=0.2)


def test_fixed_epochs_match_chosen_epochs(market, train, holdout):
    fixed = make_market(epochs=market.epochs_).fit(*train)
    assert_array_equal(
        *(model.predict_quantiles(holdout[0], INTERVAL) for model in (market, fixed))
    )


def test_noise_gets_zero_epochs():
    assert make_market().fit(*make_regression(600, noise=10)).epochs_ == 0


@pytest.mark.parametrize(
    "forest",
    [
        ForestRegressor(5),
        RandomForestRegressor(5),
        ExtraTreesRegressor(5, criterion="absolute_error"),
    ],
    ids=str,
)
def test_untrained_market_is_its_forest(forest, train, holdout):
    market = make_market(forest, epochs=0).fit(*train)
    assert_allclose(
        market.predict(holdout[0]), market.estimators_[0].predict(holdout[0]), atol=1e-12
    )


@pytest.mark.parametrize("target", TARGET_TRANSFORMS)
def test_interval_coverage(target):
    market = make_market().fit(*make_regression(1500, target))
    assert 0.87 < compute_coverage(market, *make_regression(3000, target, seed=1)) < 0.93


def test_interval_covers_rows_with_repeated_features():
    X, y = make_regression(500, noise=0)
    rng = np.random.default_rng(0)
    train_rows, test_rows = rng.integers(500, size=(2, 1000))
    market = make_market().fit(X[train_rows], y[train_rows] + rng.normal(size=1000))
    assert market.n_duplicates_
    assert compute_coverage(market, X[test_rows], y[test_rows] + rng.normal(size=1000)) > 0.87


def test_interval_covers_new_groups():
    def make_groups(seed):
        X, y = make_regression(200, noise=1, seed=seed)
        noise = np.random.default_rng(seed).normal(0, 0.01, (1000, 4))
        return X.repeat(5, axis=0) + noise, y.repeat(5)

    market = make_market().fit(*make_groups(0), groups=np.arange(1000) // 5)
    assert compute_coverage(market, *make_regression(3000, noise=1, seed=1)) > 0.85


def test_interval_width_follows_noise():
    X, y = make_regression(1500, noise=0)
    is_noisy = X[:, 3] > 0
    y += 2 * is_noisy * np.random.default_rng(1).normal(size=1500)
    widths = np.diff(make_market().fit(X, y).predict_quantiles(X, INTERVAL))
    assert widths[is_noisy].mean() > 1.5 * widths[~is_noisy].mean()


def test_quantiles_never_cross(market, holdout):
    levels = np.random.default_rng(0).permutation(np.r_[1e-12, 1:200, 200 - 1e-9, 7] / 200)
    quantiles = market.predict_quantiles(holdout[0], levels)
    assert (np.diff(quantiles[:, levels.argsort()]) >= 0).all()
    assert_array_equal(quantiles[:, :1], market.predict_quantiles(holdout[0], levels[:1]))


def test_forest_quantiles_stay_in_target_range():
    X, y = make_regression(600, "skewed")
    assert make_market().fit(X, y).predict_quantiles(X, [0.001]).min() == y.min()


@pytest.mark.parametrize("estimator", [None, make_members()], ids=["forest", "members"])
@pytest.mark.parametrize("name", AFFINE_MAPS)
def test_affine_target_maps_quantiles(name, estimator, train, holdout):
    scale, offset = AFFINE_MAPS[name]
    X, y = train
    market = make_market(estimator)
    expected = market.fit(X, y).predict_quantiles(holdout[0], INTERVAL)
    actual = market.fit(X, scale * y + offset).predict_quantiles(holdout[0], INTERVAL)
    assert np.median(np.abs((actual - offset) / scale - expected)) < 0.01


@pytest.mark.parametrize("estimator", [None, make_members()], ids=["forest", "members"])
def test_constant_target(estimator, train):
    market = make_market(estimator).fit(train[0], np.full(600, 7.0))
    assert_array_equal(market.predict(train[0]), 7)
    assert_array_equal(market.predict_quantiles(train[0], INTERVAL), 7)


def test_outlier_affects_few_rows(train, holdout):
    X, y = train
    market = make_market().fit(X, np.r_[1e9, y[1:]])
    assert np.median(np.abs(market.predict(holdout[0]) - holdout[1])) < 0.3
    assert np.median(np.diff(market.predict_quantiles(holdout[0], INTERVAL))) < 2


@pytest.mark.parametrize("row_count", [1, 2, 19, 20])
def test_few_rows(row_count):
    X, y = make_regression(row_count)
    assert np.isfinite(make_market().fit(X, y).predict_quantiles(X, INTERVAL)).all()


def test_best_regressor_wins_out_of_fold():
    X, y = make_regression(600, noise=1)
    members = [
        ("linear", LinearRegression()),
        ("memorizing", KNeighborsRegressor(1)),
        ("constant", DummyRegressor()),
    ]
    market = make_market(members).fit(X, y)
    assert market.budgets_[0] > 2
    assert 0.86 < compute_coverage(market, *make_regression(3000, noise=1, seed=1)) < 0.94


def test_frozen_members_are_not_refitted(train, holdout):
    models = [model.fit(*holdout) for _, model in make_members()]
    members = [(f"m{index}", FrozenEstimator(model)) for index, model in enumerate(models)]
    market = make_market(members, epochs=0).fit(train[0], np.zeros(600))
    expected = np.average([model.predict(holdout[0]) for model in models], 0, [10, 1])
    assert_allclose(market.predict(holdout[0]), expected, atol=1e-12)


def test_weight_scale_is_irrelevant(train):
    weights = np.arange(600) % 3
    first, second = (make_market().fit(*train, scale * weights) for scale in (1, 1024))
    assert first.epochs_
    assert_array_equal(first.budgets_, second.budgets_)


def test_zero_weight_rows_are_ignored(train):
    X, y = train
    weights = np.arange(600) % 3
    first, second = (
        make_market().fit(X, targets, weights).predict_quantiles(X, INTERVAL)
        for targets in (y, np.where(weights, y, 1e9))
    )
    assert_array_equal(first, second)


def test_results_are_independent_of_n_jobs(train, holdout):
    serial, parallel = (
        MarketRegressor(n_jobs=n_jobs, random_state=0).fit(*train).predict(holdout[0])
        for n_jobs in (1, 3)
    )
    assert_array_equal(serial, parallel)


def test_save_and_pickle_keep_quantiles(train, tmp_path):
    X = pd.DataFrame({"number": train[0][:, 0], "shop": np.where(train[0][:, 1] > 0, "a", None)})
    market = make_market([("forest", ForestRegressor(5)), ("inner", make_market())]).fit(
        X, train[1]
    )
    apm.save(market, tmp_path / "market.apm")
    for copy in apm.load(tmp_path / "market.apm"), pickle.loads(pickle.dumps(market)):
        assert_array_equal(*(model.predict_quantiles(X, INTERVAL) for model in (market, copy)))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"eta": 0}, "eta must be"),
        ({"epochs": -1}, "epochs"),
        ({"estimator": LinearRegression()}, "expected a ForestRegressor"),
        ({"estimator": ForestClassifier()}, "scikit-learn regressor"),
    ],
)
def test_invalid_parameter(params, message, train):
    with pytest.raises(ValueError, match=message):
        MarketRegressor(**params).fit(*train)


def test_invalid_quantiles(market, train):
    with pytest.raises(ValueError, match="quantiles must be"):
        market.predict_quantiles(train[0], [0.5, 1])
