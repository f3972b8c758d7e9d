"""The order book, and the sparse beliefs that it is built from."""

import numpy as np
import pytest
from market.helpers import (
    draw_beliefs,
    make_market,
)
from numpy.testing import assert_allclose, assert_array_equal

from apm.market.book import make_book
from apm.market.participants import Participation
from apm.market.rows import MarketTrainingSet
from apm.native.sparse_probabilities import SparseProbabilities


@pytest.fixture
def example_participation():
    """The worked example in docs/design.md."""
    participation = Participation.from_dense(np.array([[[1, 0]], [[0.5, 0.5]], [[1, 0]]], float))
    start, _, label, share = participation.beliefs
    return participation._replace(beliefs=SparseProbabilities.from_entries(start, label, share))


def test_equal_shares_stored_once():
    rng = np.random.default_rng(0)
    for belief_type, max_pair_count in [("leaves", 3 * 4), ("peaked", 3 * 50_000)]:
        shares = draw_beliefs(rng, 50_000, 3, belief_type)
        start, _, label, share = SparseProbabilities.from_dense(shares)
        merged = SparseProbabilities.from_entries(start, label, share)
        assert len(merged.probability) <= max_pair_count
        assert_array_equal(merged.to_dense(np.arange(50_000), 3), shares)


def test_example_book_layout(example_participation):
    book = make_book(example_participation, include_zeros=False)
    assert book.segments.tolist() == [(0, 0, 2), (1, 2, 3)]
    assert book.share[:3].tolist() == [1, 0.5, 0.5]
    assert book.participant.tolist() == [0, 1, 1, 2]
    assert book.bid.tolist() == [0, 1, 2, 0]


def test_example_book_price(example_participation):
    market = make_market([1, 2, 1], "constant")
    assert_allclose(market.compute_prices(example_participation), [[[0.75, 0.25]]])


def test_example_book_budgets(example_participation):
    market = make_market([1, 2, 1], "constant")
    market.train(MarketTrainingSet(example_participation, np.array([1]), np.ones(1)), [0.1])
    assert_allclose(market.budgets[:, 0], [0.9, 2.2, 0.9])
