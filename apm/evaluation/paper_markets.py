"""Markets on the leaves of the paper's forest, which share its routing and its order book."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.forest import ForestClassifier, resolve_max_features
from apm.estimators.market.betting import resolve_betting
from apm.evaluation.inputs import IndicatorEncoder, MethodInputs
from apm.evaluation.measurement import Timer
from apm.evaluation.method_spec import FitInterface
from apm.evaluation.methods import MethodOutput, warm_up
from apm.forest.from_sklearn import convert_sklearn_forest
from apm.market.markets import Markets, compute_mean_beliefs
from apm.market.nodes import NodeParticipants
from apm.market.rows import MarketTrainingSet
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.dataframe import apply_in_chunks


class _PaperIndicatorEncoder(IndicatorEncoder):
    _indicates_missing = False


@dataclass
class SharedForestMarkets:
    """The forest depends only on the split's seed, so all markets get the same one."""

    forest_library: str
    tree_count: int
    min_samples_split: int
    category_encoding: str
    epochs: int
    epsilon: float
    includes_untrained: bool  # whether the untrained market comes first among the outputs
    betting_functions: Sequence[str | Callable[..., Any]]  # one for each trained market
    etas: Sequence[float]

    def __post_init__(self) -> None:
        self._bettings = [resolve_betting(item, self.epsilon) for item in self.betting_functions]

    def check(self) -> FitInterface:
        return FitInterface()

    def prepare(self) -> None:
        warm_up(replace(self, tree_count=2))

    def fit_predict(self, inputs: MethodInputs) -> Iterator[MethodOutput]:
        X_train, X_test = self._encode(inputs)
        if self.forest_library == "apm":  # In the paper's protocol, a missing value is the lowest.
            X_train = np.fmax(X_train, np.finfo(X_train.dtype).min)
            X_test = np.fmax(X_test, np.finfo(X_test.dtype).min)
        classes, labels = np.unique(inputs.y_train, return_inverse=True)

        timer = Timer()
        leaves = self._fit_forest(X_train, labels, inputs.weights, inputs.seed)
        forest_time = timer.restart()
        markets = Markets.with_equal_budgets(self._bettings, leaves.n_participants)
        weights = np.ones(len(labels)) if inputs.weights is None else inputs.weights
        weights = weights / weights.mean()
        training_set = MarketTrainingSet(leaves.compute_participation(X_train), labels, weights)
        markets.train(training_set, list(self.etas), self.epochs)
        del training_set  # Frees its memory before the test rows are routed.
        fit_times = [forest_time + timer.restart()] * len(self.etas)
        if self.includes_untrained:
            fit_times.insert(0, forest_time)

        def compute_prices(chunk: np.ndarray) -> np.ndarray:
            participation = leaves.compute_participation(chunk)
            # Computed as in the forest itself, so that rounding breaks tied votes the same way.
            untrained = [compute_mean_beliefs(participation)] if self.includes_untrained else []
            return np.stack([*untrained, *markets.compute_prices(participation)], axis=1)

        prices = apply_in_chunks(compute_prices, X_test, 1, len(fit_times) * len(classes))
        predict_time = timer.restart()
        for market_index, fit_time in enumerate(fit_times):
            yield MethodOutput(classes, prices[:, market_index], fit_time, predict_time)

    def _encode(self, inputs: MethodInputs) -> tuple[np.ndarray, np.ndarray]:
        """In the paper's protocol, an unseen category is a missing value."""
        X_train, X_test = _extract_features(inputs)
        if self.category_encoding == "one-hot":
            indicator_encoder = _PaperIndicatorEncoder(None).fit(X_train)
            return indicator_encoder.transform(X_train), indicator_encoder.transform(X_test)
        encoder = TableEncoder()
        X_train = encoder.fit_encode(X_train)
        encoder.unseen_.clear()
        return X_train, encoder.encode(X_test)

    def _fit_forest(
        self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int
    ) -> NodeParticipants:
        params: dict[str, Any] = {
            "n_estimators": self.tree_count,
            "max_features": resolve_max_features("sqrt", X.shape[1]),
            "min_samples_split": self.min_samples_split,
            "random_state": seed,
        }
        if self.forest_library == "apm":
            # The paper's bootstrap draws single rows, also where some are duplicates.
            forest = ForestClassifier(duplicates="independent", **params).fit(X, labels, weights)
            return NodeParticipants(forest.forest_)
        from sklearn.ensemble import RandomForestClassifier

        sklearn_forest = RandomForestClassifier(criterion="entropy", **params).fit(
            X, labels, weights
        )
        return NodeParticipants(convert_sklearn_forest(sklearn_forest))


def _extract_features(inputs: MethodInputs) -> tuple[Any, Any]:
    """Only dates and free text get features. The paper's data sets have neither."""
    if isinstance(inputs.X_train, np.ndarray):
        return inputs.X_train, inputs.X_test
    extractor = FeatureExtractor(
        integers=False,
        keep_identifiers=True,
        duplicates=inputs.duplicates,
        random_state=inputs.seed,
    )
    X_train = extractor.fit_transform(inputs.X_train, inputs.y_train, inputs.weights, inputs.groups)
    return X_train, extractor.transform(inputs.X_test)
