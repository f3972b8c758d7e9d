"""A market's fitted members, which supply its participants: a forest's nodes, or a classifier."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from apm.estimators.forest import BaseForest
from apm.estimators.market.specialist import Specialist
from apm.estimators.members import (
    is_sklearn_forest,
    predict_aligned_proba,
    select_fitted_columns,
    unwrap_model,
)
from apm.forest.from_sklearn import convert_sklearn_forest, has_threshold_splits, route_with_sklearn
from apm.forest.routing import Router
from apm.market.nodes import NodeParticipants
from apm.market.participants import Participation
from apm.native.dtypes import INDEX
from apm.preprocessing.table_encoder import TableEncoder
from apm.preprocessing.unseen_categories import route_with_substitutes
from apm.utils.dataframe import CHUNK_ELEMENT_COUNT, iter_row_chunks


class BaseForestMember:
    """Routing through a fitted forest of either task, which may be frozen or end a pipeline."""

    nodes: Router

    def __init__(self, name: str, model: Any) -> None:
        self.name = name
        self.model = model
        self.steps, self.forest, self.frozen = unwrap_model(model)
        self.plain_splits = self.is_apm_forest or has_threshold_splits(self.forest)
        self.has_missing_values = np.zeros(self.forest.n_features_in_, bool)

    @property
    def is_apm_forest(self) -> bool:
        return isinstance(self.forest, BaseForest)

    @property
    def encoder(self) -> TableEncoder | None:
        """The encoder whose output the trees split, if there is one."""
        candidates = [*self.steps[-1:], getattr(self.forest, "encoder_", None)]
        return next((step for step in candidates if isinstance(step, TableEncoder)), None)

    def find_leaves(self, X: Any, is_training: bool = False) -> np.ndarray:
        """Return `leaves[tree, row]`."""
        if self.forest.n_features_in_ != len(self.has_missing_values):
            raise ValueError(
                f"The frozen member {self.name!r} was refitted on {self.forest.n_features_in_} "
                f"features; expected {len(self.has_missing_values)}. Fit the market again."
            )
        X = select_fitted_columns(self.model, X)
        for step in self.steps:
            X = step.transform(X)
        if not self.plain_splits:
            return route_with_sklearn(self.forest, self.nodes.forest, X)
        if sparse.issparse(X):  # Densify one chunk at a time, to bound memory.
            chunks = iter_row_chunks(X.tocsr(), CHUNK_ELEMENT_COUNT // X.shape[1] + 1)
        else:
            chunks = iter([X])
        unseen_categories = self.encoder.unseen_ if self.encoder else {}
        leaf_chunks = []
        for encoded in map(self._encode_rows, chunks):
            leaf_chunks.append(route_with_substitutes(self.nodes, encoded, unseen_categories))
            if is_training:  # A rule mentions missing values only if the training column has any.
                self.has_missing_values = self.has_missing_values | np.isnan(encoded).any(axis=0)
        return leaf_chunks[0] if len(leaf_chunks) == 1 else np.hstack(leaf_chunks)

    def _encode_rows(self, X: Any) -> np.ndarray:
        if self.is_apm_forest:
            return self.forest.encoder_.encode(X)
        options = {"accept_sparse": "csr", "dtype": np.float32, "ensure_all_finite": "allow-nan"}
        X = validate_data(self.forest, X, reset=False, **options)
        return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X)


class ForestMember(BaseForestMember):
    """The leaves, or all nodes, of a classification forest."""

    nodes: NodeParticipants

    def __init__(
        self, name: str, model: Any, classes: np.ndarray, include_inner_nodes: bool
    ) -> None:
        super().__init__(name, model)
        self.classes = classes
        trees = self.forest.forest_ if self.is_apm_forest else convert_sklearn_forest(self.forest)
        if not np.array_equal(classes, self.forest.classes_):
            class_indices = np.searchsorted(classes, self.forest.classes_).astype(INDEX)
            leaves = trees.leaves._replace(label=class_indices[trees.leaves.label])
            trees = trees._replace(leaves=leaves, n_classes=len(classes))
        self.nodes = NodeParticipants(trees, include_inner_nodes)
        self.n_participants = self.nodes.n_participants

    def compute_participation(self, X: Any, is_training: bool = False) -> Participation:
        return self.nodes.make_participation(self.find_leaves(X, is_training))


class ClassifierMember:
    """One classifier as one participant. A `Specialist` is active inside its domain only."""

    n_participants = 1

    def __init__(self, name: str, model: Any, classes: np.ndarray) -> None:
        self.name = name
        self.model = model
        self.classes = classes
        self.frozen = is_frozen(model)

    def compute_participation(self, X: Any) -> Participation:
        return Participation.from_dense(self.predict_beliefs(X)[None])

    def predict_beliefs(self, X: Any) -> np.ndarray:
        """Return the class probabilities of each row, or zeros if the classifier is inactive."""
        beliefs = predict_aligned_proba(self.model, X, self.classes)
        steps, last_step, _ = unwrap_model(self.model)
        if isinstance(last_step, Specialist):
            for step in steps:
                X = step.transform(X)
            beliefs[~last_step.covers(X)] = 0.0
        return beliefs


Member = ForestMember | ClassifierMember


def make_member(name: str, model: Any, classes: np.ndarray, include_inner_nodes: bool) -> Member:
    if is_forest(model):
        return ForestMember(name, model, classes, include_inner_nodes)
    return ClassifierMember(name, model, classes)


def is_frozen(model: Any) -> bool:
    _, last_step, has_frozen_wrapper = unwrap_model(model)
    return has_frozen_wrapper or (
        isinstance(last_step, Specialist) and is_frozen(last_step.estimator)
    )


def is_forest(model: Any) -> bool:
    _, last_step, _ = unwrap_model(model)
    return isinstance(last_step, BaseForest) or is_sklearn_forest(last_step)
