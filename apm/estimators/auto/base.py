"""What the automatic markets share: preprocessing, folds, and fitting the participants."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from apm.estimators.auto.features import Features, fit_preprocessor
from apm.estimators.auto.participant import FitContext, FitResult, Model, Participant
from apm.estimators.base import TableEstimator, track_progress
from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.forest import check_densified_size
from apm.estimators.inner_cv import iter_inner_folds
from apm.estimators.linear_pool import LinearPool
from apm.estimators.log_linear_pool import LogLinearPool
from apm.estimators.training_data import TrainingData, check_training_data
from apm.preprocessing.table_encoder import TableEncoder
from apm.preprocessing.target_encoder import TrainingTargets
from apm.preprocessing.unseen_categories import predict_with_substitutes
from apm.utils.dataframe import apply_in_chunks, take_rows
from apm.utils.seeding import derive_seed
from apm.utils.validation import check_choice, check_n_jobs

MAX_VALIDATION_ROWS = 20_000
_TARGET_VALIDATION_ROWS = 6000
_MIN_WEIGHT_FRACTION = 0.05  # A participant with less of the pool's total weight is dropped.


class AutoMarket(TableEstimator):
    """A subclass prepares the targets, and pools the participants' predictions."""

    feature_extractor: FeatureExtractor | str | None
    duplicates: str
    n_jobs: int | None
    verbose: int
    _models: list[Model]

    def _check_input(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingData:
        check_n_jobs(self.n_jobs)
        if not isinstance(self.feature_extractor, FeatureExtractor):
            check_choice(
                "feature_extractor, unless a FeatureExtractor,",
                self.feature_extractor,
                ("auto", None),
            )
        return check_training_data(self, check_densified_size(X), y, sample_weight, groups)

    def _shuffle_rows(
        self, raw_data: TrainingData, rng: np.random.RandomState
    ) -> tuple[Any, TrainingData]:
        """Return the used rows in random order: as they were passed, and encoded and grouped."""
        self._encoder = TableEncoder()
        data = raw_data._replace(X=self._encoder.fit_encode(raw_data.X))
        data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        order = rng.permutation(data.used_indices)
        return take_rows(raw_data.X, order), data.take(order)

    def _make_context(self, raw_X: Any, data: TrainingData, max_validation_rows: int) -> FitContext:
        """Fit the preprocessor on the results of `_shuffle_rows`, and choose the folds."""
        folds = [
            rows for _, rows in iter_inner_folds(data, data.used_indices, target_row_count=np.inf)
        ]
        features = self._fit_features(
            raw_X, data.X, TrainingTargets(data.y, data.normalized_weights, folds, self.task)
        )
        extractor = self.feature_extractor_
        retained_count = extractor.count_retained_columns() if extractor else self.n_features_in_
        return FitContext(
            features=features,
            y=data.y,
            weights=data.weights,
            # With groups, even of one row, every row is out of bag for some trees, at any weight.
            groups=np.arange(len(data.y)) if data.groups is None else data.groups,
            task=self.task,
            validation_folds=_select_validation_folds(folds, max_validation_rows),
            n_jobs=self.n_jobs,
            extracted_columns=range(retained_count, features.encoded.shape[1]),
        )

    def _fit_features(
        self, raw_X: Any, encoded_X: np.ndarray, targets: TrainingTargets
    ) -> Features:
        """`encoded_X` is the encoding of `raw_X`, which is kept if no feature is extracted."""
        self.feature_extractor_ = None
        if self.feature_extractor is not None:
            extractor = (
                FeatureExtractor()
                if self.feature_extractor == "auto"
                else clone(self.feature_extractor)
            )
            extracted_X = extractor.fit_extract(raw_X, lambda: targets)
            if extractor.column_types_:
                self.feature_extractor_ = extractor
                encoded_X = self._encoder.fit_encode(extracted_X)
        self._preprocessor, features = fit_preprocessor(
            raw_X, encoded_X, self._encoder.categories_, targets
        )
        return features

    def _fit_participants(
        self, participants: dict[str, Participant], context: FitContext, rng: np.random.RandomState
    ) -> dict[str, FitResult]:
        seed = rng.randint(2**31)
        results = {}
        progress = track_progress(participants.items(), len(participants), "Fitting", self.verbose)
        for name, participant in progress:
            # The seed depends on the name, so that omitting a participant changes no other.
            participant_rng = np.random.RandomState(derive_seed(seed, name) % 2**32)
            result = participant.fit(context, participant_rng)
            if result is not None:
                results[name] = result
        return results

    def _select_participants[Pool: (LinearPool, LogLinearPool)](
        self, results: dict[str, FitResult], fit_pool: Callable[[list[np.ndarray]], Pool]
    ) -> tuple[Pool, list[np.ndarray]]:
        """Fit the pool, then refit it without the participants below `_MIN_WEIGHT_FRACTION`.

        Also return the out-of-fold predictions of the stages that remain.
        """
        predictions = {
            (name, stage): stage_predictions
            for name, result in results.items()
            for stage, stage_predictions in result.out_of_fold_predictions.items()
        }
        self.pool_weights_ = dict.fromkeys(predictions, 0.0)
        pool = fit_pool(list(predictions.values()))
        names = np.array([name for name, _ in predictions])
        min_weight = _MIN_WEIGHT_FRACTION * pool.weights.sum()
        selected_names = [
            name for name in results if pool.weights[names == name].sum() >= min_weight
        ]
        if len(selected_names) < len(results):
            predictions = {key: predictions[key] for key in predictions if key[0] in selected_names}
            pool = fit_pool(list(predictions.values()))
        self._models = [results[name].model for name in selected_names]
        self.pool_weights_.update(zip(predictions, pool.weights.tolist(), strict=True))
        return pool, list(predictions.values())

    def _predict_pooled(
        self,
        X: Any,
        combine: Callable[[list[np.ndarray], Features], np.ndarray],
        output_count: int,
    ) -> np.ndarray:
        """Return `combine(stage_predictions, features)`, of shape (rows, `output_count`)."""

        def predict_chunk(chunk: Any) -> np.ndarray:
            def predict_encoded(encoded_X: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
                is_whole_chunk = len(row_indices) == chunk.shape[0]
                raw_X = chunk if is_whole_chunk else take_rows(chunk, row_indices)
                features = self._preprocessor(raw_X, encoded_X)
                predictions = [
                    stage for model in self._models for stage in model.predict_stages(features)
                ]
                return combine(predictions, features)

            extractor = self.feature_extractor_
            encoded_X = self._encoder.encode(extractor.transform(chunk) if extractor else chunk)
            return predict_with_substitutes(predict_encoded, encoded_X, unseen)

        # A target-encoded column needs no substitutes: an unseen category has a count of zero.
        unseen = self._encoder.unseen_.copy()
        for encoding in self._preprocessor.target_encodings:
            unseen.pop(encoding.column, None)
        elements_per_row = len(self.pool_weights_) * output_count
        return apply_in_chunks(predict_chunk, X, self.n_jobs, elements_per_row)


def _select_validation_folds(folds: Sequence[np.ndarray], max_row_count: int) -> list[np.ndarray]:
    """Take folds until they have `_TARGET_VALIDATION_ROWS` rows, and truncate at the row limit."""
    selected_folds = []
    row_count = 0
    for rows in folds:
        if row_count < min(_TARGET_VALIDATION_ROWS, max_row_count):
            selected_folds.append(rows[: max_row_count - row_count])
            row_count += len(rows)
    return selected_folds
