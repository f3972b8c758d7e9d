"""A member gets the same input as it would outside an ensemble, and its output is validated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from problems import fit_clone
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator

import apm
from apm import AutoMarketClassifier, MarketClassifier, Specialist, WeightedVoteClassifier
from apm.estimators.members import predict_aligned_proba

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["net income", "age"])
y = (X["net income"] > 0).to_numpy()
CODES = np.random.default_rng(0).integers(20, size=600)
CATEGORICAL_FRAME = pd.DataFrame({"category": pd.Categorical([f"c{code:02}" for code in CODES])})
ENSEMBLE_FACTORIES = {
    "market": lambda member: MarketClassifier([("member", member)], epochs=1),
    "vote": lambda member: WeightedVoteClassifier([("member", member)], weights="majority"),
    "specialist": lambda member: Specialist(member, lambda X: np.ones(len(X), bool)),
}


def make_member(name):
    if name == "forest":
        return RandomForestClassifier(5, random_state=0)
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)


@pytest.mark.parametrize("ensemble_name", ENSEMBLE_FACTORIES)
@pytest.mark.parametrize("member_name", ["forest", "lightgbm"])
def test_frozen_column_order(ensemble_name, member_name):
    member = make_member(member_name).fit(X, y)
    reordered = X[["age", "net income"]]
    model = ENSEMBLE_FACTORIES[ensemble_name](FrozenEstimator(member)).fit(reordered, y)
    assert_array_equal(model.predict(reordered), member.predict(X))


def test_frozen_column_absent():
    member = FrozenEstimator(make_member("lightgbm").fit(X, y))
    with pytest.raises(ValueError, match="column 'age', which is not in X"):
        ENSEMBLE_FACTORIES["market"](member).fit(X.rename(columns={"age": "height"}), y)


def test_frozen_array_member():
    member = make_member("lightgbm").fit(X.to_numpy(), y)
    assert ENSEMBLE_FACTORIES["market"](FrozenEstimator(member)).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    "member",
    [
        RandomForestClassifier(10, max_depth=1, categorical_features="from_dtype"),
        HistGradientBoostingClassifier(max_iter=3, max_depth=1, learning_rate=1),
    ],
    ids=["forest", "boosting"],
)
@pytest.mark.parametrize(
    "make_ensemble",
    [
        ENSEMBLE_FACTORIES["market"],
        lambda member: AutoMarketClassifier(participants=[("member", member)]),
    ],
    ids=["market", "auto"],
)
def test_member_keeps_categories(member, make_ensemble, tmp_path):
    """A stump separates odd from even codes only if it splits them as categories."""
    apm.save(fit_clone(make_ensemble(member), CATEGORICAL_FRAME, CODES % 2), tmp_path / "model.apm")
    assert apm.load(tmp_path / "model.apm", trusted=True).score(CATEGORICAL_FRAME, CODES % 2) == 1


def test_unsupported_text_is_encoded():
    text_frame = CATEGORICAL_FRAME.astype(str)
    market = ENSEMBLE_FACTORIES["market"](HistGradientBoostingClassifier(max_iter=20))
    assert fit_clone(market, text_frame, CODES == 3).score(text_frame, CODES == 3) == 1


class FixedLabels(ClassifierMixin, BaseEstimator):
    def __init__(self, output):
        self.output = output

    def predict(self, X):
        return self.output


class FixedProbabilities(FixedLabels):
    def predict_proba(self, X):
        return self.output


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FixedProbabilities(np.ones((3, 1))), r"shape \(3, 1\); expected \(3, 2\)"),
        (FixedProbabilities(np.ones(2)), r"shape \(2,\); expected \(3, 2\)"),
        (FixedProbabilities(np.full((3, 2), -0.5)), "values from -0.5"),
        (FixedLabels([0, 0.7, 1]), "gave 0.7, which is not a class"),
        (FixedLabels([0, 1, 2]), "gave 2, which is not a class"),
        (FixedLabels([1]), r"shape \(1,\); expected \(3,\)"),
    ],
)
def test_invalid_output(model, message):
    with pytest.raises(ValueError, match=message):
        predict_aligned_proba(model, np.zeros((3, 1)), np.arange(2))
