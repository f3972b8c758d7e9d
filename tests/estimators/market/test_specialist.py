"""`Specialist`, alone and as the only member of a market."""

import numpy as np
import pytest
from market_problems import (
    is_left,
    make_split,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from apm import MarketClassifier, Specialist

X, y, X_test, _ = make_split()
IS_IN_DOMAIN = is_left(X_test)


@pytest.fixture(scope="module")
def market():
    members = [("left", Specialist(GaussianNB(), is_left))]
    return MarketClassifier(members, random_state=0).fit(X, y)


def test_uncovered_rows_are_rejected(market):
    assert_array_equal(market.rejected(X_test), ~IS_IN_DOMAIN)


def test_uncovered_rows_get_class_prior(market):
    probabilities = market.predict_proba(X_test)
    assert_allclose(probabilities[~IS_IN_DOMAIN] - np.bincount(y) / 300, 0, atol=1e-15)


def test_uncovered_row_has_no_positions(market):
    assert market.explain(X_test[~IS_IN_DOMAIN][:1]) == []


def test_estimator_is_fitted_on_domain(market):
    reference = GaussianNB().fit(X[is_left(X)], y[is_left(X)])
    expected = reference.predict_proba(X_test[IS_IN_DOMAIN])
    assert_allclose(market.predict_proba(X_test)[IS_IN_DOMAIN], expected)


def test_standalone_specialist_matches_market(market):
    assert_allclose(market.estimators_[0].predict_proba(X_test), market.predict_proba(X_test))


def test_rule_names_domain_function(market):
    assert market.richest()[0].rule == "where is_left(X)"


def test_single_class_domain():
    specialist = Specialist(LogisticRegression(), is_left).fit(X, is_left(X))
    assert_array_equal(specialist.predict_proba(X)[is_left(X), 1], 1)


def test_refit_on_empty_domain():
    specialist = Specialist(LogisticRegression(), is_left).fit(X, is_left(X))
    with pytest.warns(UserWarning, match="contains no training row"):
        specialist.fit(np.abs(X), is_left(X))
    assert not specialist.covers(X).any()


@pytest.mark.parametrize(
    "domain", [lambda X: X[:, 0], lambda X: X > 0, "left"], ids=["floats", "matrix", "string"]
)
def test_invalid_domain_raises(domain):
    with pytest.raises(ValueError, match="domain"):
        Specialist(GaussianNB(), domain).fit(X, is_left(X))
