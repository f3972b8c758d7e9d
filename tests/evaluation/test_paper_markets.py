"""The paper's four markets, by name, against the plain oracle."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from apm.evaluation.inputs import MethodInputs
from apm.studies.config import load_config
from apm.studies.paper.markets import make_paper_markets_spec

TREE_COUNT = 3
MIN_SAMPLES_SPLIT = 9
EPOCHS = 2
SEED = 5
TRAIN_ROWS = slice(30)
TEST_ROWS = slice(30, None)
BETTING_AND_ETA = {
    "RF": (naive.compute_constant_bet, 0.0),
    "CB": (naive.compute_constant_bet, 0.1),
    "LB": (naive.compute_linear_bet, 0.05),
    "AB": (naive.compute_aggressive_bet, 0.1),
}

X, y = make_classification(36, 4, n_redundant=0, n_informative=3, n_classes=3, random_state=0)
X = X.astype(np.float32)


@pytest.fixture(scope="module")
def prices():
    overrides = {
        "forest": "scikit-learn",
        "min_samples_split": MIN_SAMPLES_SPLIT,
        "epochs": EPOCHS,
        "linear_rate": 0.5,
    }
    spec = make_paper_markets_spec(load_config(overrides), TREE_COUNT)
    inputs = MethodInputs(X[TRAIN_ROWS], y[TRAIN_ROWS], X[TEST_ROWS], SEED)
    outputs = spec.create_method().fit_predict(inputs)
    return {name: output.predictions for name, output in zip(spec.names, outputs, strict=True)}


@pytest.fixture(scope="module")
def beliefs():
    """Shape (rows, nodes, classes), read from scikit-learn's trees."""
    forest = RandomForestClassifier(
        TREE_COUNT, criterion="entropy", min_samples_split=MIN_SAMPLES_SPLIT, random_state=SEED
    )
    forest.fit(X[TRAIN_ROWS], y[TRAIN_ROWS])
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return np.hstack(
        [np.eye(tree.node_count)[tree.apply(X)][:, :, None] * tree.value[:, 0] for tree in trees]
    )


@pytest.fixture(scope="module")
def expected_prices(beliefs):
    expected = {}
    for name, (bet, eta) in BETTING_AND_ETA.items():
        budgets = np.ones(beliefs.shape[1])
        rates = np.full(len(y[TRAIN_ROWS]), eta)
        for _ in range(EPOCHS if eta else 0):
            budgets = naive.train_budgets(budgets, beliefs[TRAIN_ROWS], y[TRAIN_ROWS], bet, rates)
        expected[name] = [naive.compute_price(budgets, row, bet) for row in beliefs[TEST_ROWS]]
    return expected


@pytest.mark.parametrize("name", BETTING_AND_ETA)
def test_market_matches_its_oracle(name, prices, expected_prices):
    assert_allclose(prices[name], expected_prices[name], atol=1e-6)


@pytest.mark.parametrize("name", BETTING_AND_ETA)
def test_oracle_distinguishes_markets(name, prices, expected_prices):
    for other_name in prices.keys() - {name}:
        assert np.abs(prices[other_name] - expected_prices[name]).max() > 1e-3
