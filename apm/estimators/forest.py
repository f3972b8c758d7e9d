"""Random forests whose leaves can be the participants of a market."""

import math
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar

from apm.estimators.base import TableClassifier, TableEstimator, TableRegressor, track_progress
from apm.estimators.training_data import make_training_data
from apm.forest.averaging import average_leaves
from apm.forest.criterion import CriterionFactory
from apm.forest.entropy_criterion import EntropyCriterion
from apm.forest.ranking import rank_columns
from apm.forest.routing import Router
from apm.forest.sampling import BootstrapDistribution, draw_bootstrap_sample
from apm.forest.squared_error_criterion import RandomSquaredErrorCriterion, SquaredErrorCriterion
from apm.forest.tree_builder import TreeBuilderInputs, build_trees
from apm.forest.trees import (
    Forest,
    RegressionForest,
    TreeBatch,
    make_classification_forest,
    make_regression_forest,
)
from apm.market.markets import compute_mean_beliefs
from apm.market.nodes import NodeParticipants
from apm.native.dtypes import INDEX
from apm.preprocessing.table_encoder import TableEncoder
from apm.preprocessing.unseen_categories import route_with_substitutes
from apm.utils.dataframe import apply_in_chunks
from apm.utils.estimator import rollback_on_error
from apm.utils.threads import map_in_threads
from apm.utils.validation import (
    check_choice,
    check_fraction,
    check_n_jobs,
    check_rows,
)

MAX_DENSIFIED_ELEMENTS = 500_000_000
# The cost of a tree is its row count times `max_features`.
_TARGET_BATCH_COST = 1 << 17  # a few milliseconds
_MIN_LONG_RUNNING_COST = 1 << 16  # Such a tree can take a second if each split separates one row.


class BaseForest(TableEstimator):
    """The parameters, sampling and routing that both forests share."""

    forest_: Forest[Any]
    _leaves: Router

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: str | float | None = "sqrt",
        min_samples_split: int = 5,
        splitter: str = "best",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.splitter = splitter
        self.duplicates = duplicates
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @rollback_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. A row's bootstrap probability is proportional to its `sample_weight`.

        The bootstrap samples whole `groups`.
        """
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_scalar(self.min_samples_split, "min_samples_split", Integral, min_val=2)
        check_choice("splitter", self.splitter, ("best", "random"))
        check_n_jobs(self.n_jobs)
        encoder = TableEncoder()
        X = encoder.fit_encode(check_densified_size(X))
        data = make_training_data(X, y, sample_weight, groups, self.task)
        data, self.n_duplicates_ = data.group_duplicates(self.duplicates)
        max_features = resolve_max_features(self.max_features, X.shape[1])

        rng = check_random_state(self.random_state)
        self._seeds = rng.randint(2**62, size=self.n_estimators, dtype=np.int64)
        self._bootstrap_distribution = BootstrapDistribution.from_weights(
            len(X), data.weights, data.groups
        )
        builder_inputs = TreeBuilderInputs(
            rank_columns(X, self.n_jobs),
            np.arange(len(X), dtype=np.uint32),
            self._bootstrap_distribution,
            max_features,
            int(self.min_samples_split),
            np.zeros(1, bool),
        )
        self._fit_trees(builder_inputs, data.y)
        self.encoder_ = encoder
        return self

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, numbered across the whole forest."""
        X = check_rows(self, X, reset=False)
        return apply_in_chunks(lambda chunk: self._find_leaves(chunk).T, X, self.n_jobs)

    def in_bag(self) -> np.ndarray:
        """Return whether each tree drew each training row or its group, as (trees, rows)."""
        group_ids = self._bootstrap_distribution.group
        masks = []
        for tree_index in range(len(self._seeds)):
            draw_counts = self._count_bootstrap_draws(tree_index)
            if len(group_ids):
                draw_counts = np.bincount(group_ids, draw_counts)[group_ids]
            masks.append(draw_counts > 0)
        return np.array(masks)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The indices of the training rows in each tree's bootstrap sample, with repeats."""
        row_indices = np.arange(self._bootstrap_distribution.n_rows, dtype=INDEX)
        return [
            np.repeat(row_indices, self._count_bootstrap_draws(tree_index))
            for tree_index in range(len(self._seeds))
        ]

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.encoder_.feature_names_in_

    def _fit_trees(self, builder_inputs: TreeBuilderInputs, y: np.ndarray) -> None:
        """Call `_grow_trees` with the task's criterion, and set `forest_` and `_leaves`."""
        raise NotImplementedError

    def _find_leaves(self, X: Any) -> np.ndarray:
        return route_with_substitutes(self._leaves, self.encoder_.encode(X), self.encoder_.unseen_)

    def _grow_trees(
        self, builder_inputs: TreeBuilderInputs, make_criterion: CriterionFactory
    ) -> list[TreeBatch]:
        tree_cost = len(builder_inputs.row_order) * builder_inputs.max_features
        seed_batches = self._split_seeds(tree_cost)
        trees = map_in_threads(
            partial(build_trees, builder_inputs, make_criterion),
            seed_batches,
            self.n_jobs,
            is_long_running=tree_cost >= _MIN_LONG_RUNNING_COST,
        )
        try:
            return list(track_progress(trees, len(seed_batches), "Growing trees", self.verbose))
        finally:
            builder_inputs.is_cancelled[0] = True  # Stops the kernels that still run after Ctrl-C.

    def _split_seeds(self, tree_cost: int) -> list[np.ndarray]:
        """Batch the seeds, since dispatching a small tree takes as long as growing it."""
        tree_count = len(self._seeds)
        thread_count = effective_n_jobs(self.n_jobs)
        batches_per_thread = math.ceil(tree_count * tree_cost / (thread_count * _TARGET_BATCH_COST))
        batch_count = min(batches_per_thread * thread_count, tree_count)
        return np.array_split(self._seeds, tree_count if self.verbose else batch_count)

    def _count_bootstrap_draws(self, tree_index: int) -> np.ndarray:
        draw_counts = np.zeros(self._bootstrap_distribution.n_rows, np.uint32)
        draw_bootstrap_sample(self._seeds[tree_index], self._bootstrap_distribution, draw_counts)
        return draw_counts


class ForestClassifier(TableClassifier, BaseForest):
    """A random forest: bootstrap samples, and exact splits by information gain.

    Each split learns which child gets missing values. Text and categorical columns are split as
    ordered codes.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : "sqrt", int, float or None, default="sqrt"
        The number of random features that each split considers: the square root of the feature
        count, a count, a fraction, or all. Roots and fractions are rounded up.
    min_samples_split : int, default=5
        The minimum number of distinct rows in a node that is split.
    splitter : {"best", "random"}, default="best"
        Whether to try every threshold of a feature, or one at random as extremely randomised
        trees do.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`.
    n_jobs : int, default=None
        Threads for fitting and prediction. They do not change the result.
    random_state : int, RandomState or None, default=None
        Seeds the trees.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    classes_ : ndarray
    forest_ : apm.forest.trees.Forest
    encoder_ : TableEncoder
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ForestClassifier(random_state=0).fit(X, y).predict_proba(X[:1])
    array([[1., 0., 0.]])
    """

    _leaves: NodeParticipants

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the mean of the leaves' class frequencies: the price of an untrained market."""
        X = check_rows(self, X, reset=False)

        def predict_chunk(chunk: Any) -> np.ndarray:
            return compute_mean_beliefs(self._leaves.make_participation(self._find_leaves(chunk)))

        return apply_in_chunks(predict_chunk, X, self.n_jobs, elements_per_row=len(self.classes_))

    def _fit_trees(self, builder_inputs: TreeBuilderInputs, y: np.ndarray) -> None:
        classes, labels = np.unique(y, return_inverse=True)
        is_random = self.splitter == "random"
        make_criterion = EntropyCriterion.make_factory(
            builder_inputs.columns, labels.astype(np.uint32), builder_inputs.max_features, is_random
        )
        rows_by_class = np.argsort(labels, kind="stable").astype(np.uint32)
        batches = self._grow_trees(builder_inputs._replace(row_order=rows_by_class), make_criterion)
        self.forest_ = make_classification_forest(batches, len(classes))
        self.classes_ = classes
        self._leaves = NodeParticipants(self.forest_)


class ForestRegressor(TableRegressor, BaseForest):
    """A random forest: bootstrap samples, and exact splits by squared error.

    Each split learns which child gets missing values. Text and categorical columns are split as
    ordered codes. The offset and the scale of the target do not affect the trees.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : "sqrt", int, float or None, default=0.5
        The number of random features that each split considers: the square root of the feature
        count, a count, a fraction, or all. Roots and fractions are rounded up.
    min_samples_split : int, default=5
        The minimum number of distinct rows in a node that is split.
    splitter : {"best", "random"}, default="best"
        Whether to try every threshold of a feature, or one at random as extremely randomised
        trees do.
    duplicates : {"auto", "group", "independent"}, default="auto"
        How to treat rows with equal features. "group" keeps them on one side of every internal
        split, and "independent" does not. "auto" groups them if chance does not explain them,
        unless `groups` is passed to `fit`.
    n_jobs : int, default=None
        Threads for fitting and prediction. They do not change the result.
    random_state : int, RandomState or None, default=None
        Seeds the trees.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    forest_ : apm.forest.trees.RegressionForest
        `forest_.leaves.mean[model.apply(X)]` is each tree's prediction for each row.
    encoder_ : TableEncoder
    n_duplicates_ : int
        The number of training rows that were grouped with an earlier, equal row.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when the columns have names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from apm import ForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ForestRegressor(random_state=0).fit(X, y).predict(X[:3]).shape
    (3,)
    """

    forest_: RegressionForest

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: str | float | None = 0.5,
        min_samples_split: int = 5,
        splitter: str = "best",
        duplicates: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            min_samples_split=min_samples_split,
            splitter=splitter,
            duplicates=duplicates,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )

    def predict(self, X: Any) -> np.ndarray:
        """Return the average of the means of the leaves that each row reaches."""
        X = check_rows(self, X, reset=False)
        return apply_in_chunks(
            lambda chunk: average_leaves(self._leaves.forest, self._find_leaves(chunk)),
            X,
            self.n_jobs,
        )

    def _fit_trees(self, builder_inputs: TreeBuilderInputs, y: np.ndarray) -> None:
        is_random = self.splitter == "random"
        criterion_type = RandomSquaredErrorCriterion if is_random else SquaredErrorCriterion
        make_criterion = criterion_type.make_factory(builder_inputs.columns, y)
        self.forest_ = make_regression_forest(self._grow_trees(builder_inputs, make_criterion))
        self._leaves = Router(self.forest_)


def check_densified_size(X: Any) -> Any:
    """Return `X`, or raise ValueError if it is sparse and too large to densify."""
    if sparse.issparse(X) and math.prod(X.shape) > MAX_DENSIFIED_ELEMENTS:
        raise ValueError(
            f"X is sparse with shape {X.shape}, but apm's trees need dense input, with a limit of "
            f"{MAX_DENSIFIED_ELEMENTS:,} elements. scikit-learn's forests do not densify X."
        )
    return X


def resolve_max_features(max_features: Any, n_features: int) -> int:
    """Resolve `max_features` to the number of features that each split considers."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        check_choice("max_features", max_features, ("sqrt",))
        return math.ceil(math.sqrt(n_features))
    if isinstance(max_features, Integral):
        check_scalar(max_features, "max_features", Integral, min_val=1)
        return min(int(max_features), n_features)
    check_fraction("max_features", max_features)
    return math.ceil(max_features * n_features)
