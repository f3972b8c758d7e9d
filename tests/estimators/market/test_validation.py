"""Invalid parameters and inputs raise an error and leave the estimator unchanged."""

import numpy as np
import pytest
from market_problems import (
    is_left,
    make_market,
    make_split,
)
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from apm import ForestClassifier, Specialist


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"nodes": "inner"}, "nodes"),
        ({"betting": None}, "betting"),
        ({"eta": 5}, "eta"),
        ({"eta": np.nan}, "eta"),
        ({"epsilon": 0}, "epsilon"),
        ({"epochs": -1}, "epochs"),
        ({"epochs": 2.5}, "epochs"),
        ({"epochs": np.arange(2)}, "epochs"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "seed"}, "cannot be used to seed"),
        ({"estimator": GradientBoostingClassifier()}, "RandomForestClassifier .* or a list"),
        ({"estimator": ForestClassifier}, "cannot supply participants"),
        ({"estimator": []}, "non-empty list"),
        ({"estimator": [("eta", GaussianNB())]}, "taken by a parameter"),
        ({"estimator": ForestClassifier(0)}, "n_estimators"),
        ({"estimator": RandomForestClassifier(max_depth=0)}, "max_depth"),
        ({"estimator": [("line", LogisticRegression(alpha=-1))]}, "member 'line'"),
        ({"estimator": [("knn", KNeighborsClassifier())]}, "'knn' does not accept sample_weight"),
        ({"estimator": FrozenEstimator(RandomForestClassifier())}, "not fitted"),
    ],
    ids=str,
)
def test_invalid_parameter_rolls_back(params, message):
    X, y, *_ = make_split(row_count=40)
    market = make_market(epochs=1).fit(X, y)
    valid_params = market.get_params(deep=False)
    expected = market.predict_proba(X)
    unfitted_market = clone(market)
    for model in (unfitted_market, market):
        with pytest.raises((ValueError, TypeError), match=message):
            model.set_params(**params).fit(X[:, :2], y, np.ones(40))
    with pytest.raises(NotFittedError):
        unfitted_market.predict(X)
    assert_array_equal(market.set_params(**valid_params).predict_proba(X), expected)


@pytest.mark.parametrize(
    "model", [ForestClassifier(3), make_market(), Specialist(GaussianNB(), is_left)]
)
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sample_weight": np.full(40, np.nan)}, "NaN"),
        ({"sample_weight": np.full(40, np.inf)}, "infinity"),
        ({"sample_weight": -np.ones(40)}, "Negative"),
        ({"sample_weight": np.zeros(40)}, "non-zero"),
        ({"sample_weight": np.ones(3)}, "shape"),
        ({"X": np.full((40, 2), -np.inf)}, "infinity"),
        ({"y": np.linspace(0, 1, 40)}, "continuous"),
        ({"y": np.arange(39) % 2}, "inconsistent"),
    ],
)
def test_invalid_input_rolls_back(model, overrides, message):
    X, y, *_ = make_split(row_count=40)
    model = clone(model).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X[:, :2], "y": y} | overrides)
    assert_array_equal(model.predict_proba(X), expected)


def test_wrong_budget_shape_raises():
    X, y, *_ = make_split(row_count=40)
    market = make_market(epochs=0).fit(X, y)
    market.budgets_ = market.budgets_[:3]
    for method in (market.predict, market.rejected, lambda X: market.partial_fit(X, y)):
        with pytest.raises(ValueError, match="budgets_ must"):
            method(X)
