"""Participants that are markets themselves: the leaves of a forest, with constant betting."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from apm.estimators.auto.features import Features
from apm.estimators.auto.participant import FitContext, FitResult
from apm.estimators.forest import ForestClassifier
from apm.market.betting import Constant
from apm.market.epochs import Fold, choose_epochs
from apm.market.markets import Markets, compute_mean_beliefs
from apm.market.nodes import NodeParticipants
from apm.market.participants import Participation
from apm.market.rows import MarketTrainingSet
from apm.preprocessing.feature_expansion import FeatureExpansion

_ETA = 0.1
# The tree count is _TREE_COUNT_SCALE / sqrt(row count), clipped to [_MIN_TREES, _MAX_TREES].
_TREE_COUNT_SCALE = 5000
_MIN_TREES = 16
_MAX_TREES = 100
# min_samples_split is at least the row count divided by this, which bounds a tree's size.
_MIN_SAMPLES_SPLIT_DIVISOR = 8000


class ForestMarket(NamedTuple):
    feature_expansion: FeatureExpansion
    leaves: NodeParticipants
    market: Markets | None  # None if train_budgets=False

    def predict_stages(self, features: Features) -> list[np.ndarray]:
        X = self.feature_expansion(features.target_encoded)
        return _compute_stage_prices(self.market, self.leaves.compute_participation(X))


class ForestParticipant(NamedTuple):
    """A forest that is fitted only once: validation rows are priced by their out-of-bag trees."""

    expansion_type: type[FeatureExpansion]
    splitter: str
    min_samples_split: int
    # Of d features, a split samples min(d / 2, 6 sqrt(d)) if true, and sqrt(d) if false.
    samples_half_of_features: bool

    def fit(self, context: FitContext, rng: np.random.RandomState) -> FitResult:
        expansion = self.expansion_type(
            context.features.target_encoded, rng, context.extracted_columns
        )
        X = expansion(context.features.target_encoded)
        forest = self._fit_forest(X, context, rng)
        leaves = NodeParticipants(forest.forest_)
        stages = ["untrained", "trained"] if context.train_budgets else ["untrained"]
        market = _make_equal_budget_market(leaves) if context.train_budgets else None
        model = ForestMarket(expansion, leaves, market)
        if not context.validation_folds:
            empty_prices = np.empty((0, context.class_count))
            return FitResult(model, dict.fromkeys(stages, empty_prices), epochs=0)

        data = MarketTrainingSet(leaves.compute_participation(X), context.y, context.full_weights)
        is_out_of_bag = ~forest.in_bag()
        folds = [
            Fold(data.exclude_rows(rows), data.take(rows).mask_slots(is_out_of_bag[:, rows]))
            for rows in context.validation_folds
        ]
        epochs = 0
        fold_markets: Sequence[Markets | None] = [None] * len(folds)
        if market is not None:
            search = choose_epochs(Constant(), _ETA, folds)
            # Use every epoch of the search: the pool can fall back on the untrained price.
            epochs = len(search.validation_scores) - 1
            fold_markets = search.markets
            market.train(data, [_ETA], epochs)
        fold_prices = [
            _compute_stage_prices(fold_market, fold.validation.participation)
            for fold_market, fold in zip(fold_markets, folds, strict=True)
        ]
        prices = np.hstack(fold_prices)  # shape (stages, rows, classes)
        return FitResult(model, dict(zip(stages, prices, strict=True)), epochs)

    def _fit_forest(
        self, X: np.ndarray, context: FitContext, rng: np.random.RandomState
    ) -> ForestClassifier:
        return ForestClassifier(
            **choose_forest_parameters(X, self.min_samples_split, self.samples_half_of_features),
            splitter=self.splitter,
            n_jobs=context.n_jobs,
            random_state=rng,
        ).fit(X, context.y, context.weights, context.groups)


def choose_forest_parameters(
    X: np.ndarray, min_samples_split: int, samples_half_of_features: bool
) -> dict[str, Any]:
    """Return the parameters that depend on the shape of `X`."""
    row_count, feature_count = X.shape
    tree_count = round(_TREE_COUNT_SCALE / math.sqrt(row_count))
    max_features = math.sqrt(feature_count)
    if samples_half_of_features:
        max_features = min(feature_count / 2, 6 * max_features)
    return {
        "n_estimators": min(max(tree_count, _MIN_TREES), _MAX_TREES),
        "max_features": math.ceil(max_features),
        "min_samples_split": max(min_samples_split, row_count // _MIN_SAMPLES_SPLIT_DIVISOR),
    }


def _make_equal_budget_market(leaves: NodeParticipants) -> Markets:
    return Markets.with_equal_budgets([Constant()], leaves.n_participants)


def _compute_stage_prices(market: Markets | None, participation: Participation) -> list[np.ndarray]:
    """Return the prices with equal budgets and, unless `market` is None, with its budgets."""
    prices = [compute_mean_beliefs(participation)]
    if market is not None:
        prices.append(market.compute_prices(participation)[0])
    return prices
