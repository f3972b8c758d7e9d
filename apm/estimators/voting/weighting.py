"""Weighting and calibrating votes. Whose votes they are does not matter here."""

from typing import Any

import numpy as np
from scipy import sparse

from apm.estimators.log_linear_pool import get_max_pool_rows
from apm.estimators.training_data import TrainingData
from apm.estimators.voting.calibration import apply_calibration, fit_calibration
from apm.estimators.voting.neighbors import NeighborIndex
from apm.estimators.voting.tally import (
    compute_log_odds,
    compute_smoothed_accuracy,
    select_best_subset,
    sum_votes,
)
from apm.preprocessing.table_encoder import TableEncoder
from apm.utils.dataframe import apply_in_chunks, take_rows

_MAX_DENSE_ELEMENTS = 10**8
_MAX_CALIBRATION_ROWS = 2000
# The number of extra neighbors to query for a validation row, to replace those in its group.
_MAX_EXTRA_NEIGHBORS = 64


class WeightedVoteMixin:
    """The attributes are those of `WeightedVoteClassifier`. `votes` has shape (members, rows)."""

    weights: str
    n_neighbors: int
    prune: bool
    classes_: np.ndarray
    weights_: np.ndarray

    def _set_validation_rows(self, data: TrainingData) -> None:
        self._row_weights = data.full_weights.copy()
        if self.weights == "local-accuracy":
            self._build_neighbor_index(data.X)

    def _fit_votes(
        self, votes: np.ndarray, data: TrainingData, rng: np.random.Generator
    ) -> list[int]:
        """Set the weights, and return the indices of the members that vote.

        `data` has the rows of `_set_validation_rows`, with class indices as `y`.
        """
        labels = data.y
        class_count = len(self.classes_)
        self._correct_weights = (votes == labels) * self._row_weights
        if self.weights != "majority":
            accuracy = compute_smoothed_accuracy(
                self._correct_weights.sum(axis=1), self._row_weights.sum()
            )
            self.weights_ = compute_log_odds(accuracy, class_count)

        member_indices = list(range(len(votes)))
        if self.prune:
            weights = self._compute_validation_weights(data, np.arange(len(labels)))
            member_indices = select_best_subset(
                votes, weights, labels, self._row_weights, class_count
            )
        self._correct_weights = self._correct_weights[member_indices]
        self.weights_ = self.weights_[member_indices]

        if self.weights != "majority":
            max_row_count = min(_MAX_CALIBRATION_ROWS, get_max_pool_rows(class_count))
            rows = rng.permutation(len(labels))[:max_row_count]
            weights = self._compute_validation_weights(data, rows)
            scores = self._compute_scores(votes[member_indices][:, rows], weights)
            class_weights = np.bincount(labels, self._row_weights, class_count)
            self._pool = fit_calibration(
                scores, labels[rows], self._row_weights[rows], class_weights
            )
        return member_indices

    def _combine_votes(self, votes: np.ndarray, X: Any) -> np.ndarray:
        """Return the probabilities of the rows `X`."""
        if self.weights == "local-accuracy":
            accuracy = self._compute_local_accuracy(self._find_neighbors(X))
            weights = compute_log_odds(accuracy, len(self.classes_))
        else:
            weights = self._repeat_global_weights(votes.shape[1])
        scores = self._compute_scores(votes, weights)
        if self.weights == "majority":
            return scores[0] / len(votes)
        return apply_calibration(self._pool, scores)

    def _build_neighbor_index(self, X: Any) -> None:
        row_count, column_count = X.shape
        if sparse.issparse(X) and row_count * column_count > _MAX_DENSE_ELEMENTS:
            raise ValueError(
                "weights='local-accuracy' converts the validation rows of sparse X to a dense "
                f"array, and {row_count:,} x {column_count:,} exceeds the limit of "
                f"{_MAX_DENSE_ELEMENTS:,} elements. Use weights='log-odds', or fewer columns."
            )
        self._encoder = TableEncoder()
        encoded_X = self._encoder.fit_encode(X)
        self._neighbor_index = NeighborIndex(encoded_X, self._encoder.categories_)

    def _compute_validation_weights(self, data: TrainingData, rows: np.ndarray) -> np.ndarray:
        """Return `weights[member, row]` for `rows`, which index the validation set `data`.

        Neighbors in a row's group, including the row itself, are excluded: they leak its label.
        """
        if self.weights != "local-accuracy":
            return self._repeat_global_weights(len(rows))
        groups = np.arange(len(data.y)) if data.groups is None else data.groups
        max_group_size = int(np.bincount(groups).max())
        neighbor_count = self.n_neighbors + min(max_group_size, _MAX_EXTRA_NEIGHBORS)

        def compute_chunk_accuracy(chunk_rows: np.ndarray) -> np.ndarray:
            queries = self._encoder.encode(take_rows(data.X, chunk_rows[:, 0]))
            neighbors = self._neighbor_index.find_nearest(queries, neighbor_count)
            is_same_group = groups[neighbors] == groups[chunk_rows]
            ranks = np.argsort(is_same_group, axis=1, kind="stable")[:, : self.n_neighbors]
            neighbors = np.take_along_axis(neighbors, ranks, axis=1)
            is_included = np.take_along_axis(~is_same_group, ranks, axis=1)
            return self._compute_local_accuracy(neighbors, is_included).T

        elements_per_row = max(data.X.shape[1], neighbor_count * len(self._correct_weights))
        accuracy = apply_in_chunks(compute_chunk_accuracy, rows[:, None], 1, elements_per_row)
        return compute_log_odds(accuracy.T, len(self.classes_))

    def _compute_scores(self, votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return `scores[source, row, class]`.

        Source 0 sums `weights`. With weights="local-accuracy", source 1 sums the global weights.
        """
        class_count = len(self.classes_)
        sums = [sum_votes(votes, weights, class_count)]
        if self.weights == "local-accuracy":
            global_weights = self._repeat_global_weights(votes.shape[1])
            sums.append(sum_votes(votes, global_weights, class_count))
        return np.array(sums).transpose(0, 2, 1)

    def _repeat_global_weights(self, row_count: int) -> np.ndarray:
        return np.repeat(self.weights_[:, None], row_count, axis=1)

    def _find_neighbors(self, X: Any) -> np.ndarray:
        return self._neighbor_index.find_nearest(self._encoder.encode(X), self.n_neighbors)

    def _compute_local_accuracy(
        self, neighbors: np.ndarray, is_included: np.ndarray | None = None
    ) -> np.ndarray:
        """Return `accuracy[member, row]` on the validation rows `neighbors[row, rank]`."""
        correct_weights = self._correct_weights.take(neighbors.T, axis=1)
        row_weights = self._row_weights.take(neighbors.T)
        if is_included is not None:
            correct_weights = correct_weights * is_included.T
            row_weights = row_weights * is_included.T
        return compute_smoothed_accuracy(correct_weights.sum(axis=1), row_weights.sum(axis=0))
