"""Plots in the style of scikit-learn's Display classes. They need matplotlib."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.validation import check_is_fitted

from apm.estimators.members import encode_labels
from apm.utils.losses import compute_brier_scores


class EpochCurveDisplay:
    """A market's learning curve: the validation Brier score or RMSE against the number of epochs.

    Parameters
    ----------
    scores : array-like of shape (n_epochs + 1,)
        The score after 0, 1, ... epochs.
    chosen : int, default=None
        A number of epochs to mark.
    score_name : str, default="Brier score"
        What the vertical axis shows.
    name : str, default=None
        The curve's label.

    Attributes
    ----------
    line_ : matplotlib Line2D
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import EpochCurveDisplay, MarketClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> display = EpochCurveDisplay.from_estimator(MarketClassifier(random_state=0).fit(X, y))
    >>> display.figure_.savefig("epochs.png")
    """

    score_name = "Brier score"  # Release 0.2 pickled displays without it.

    def __init__(
        self,
        scores: ArrayLike,
        *,
        chosen: int | None = None,
        score_name: str = score_name,
        name: str | None = None,
    ) -> None:
        self.score_name = score_name
        self.scores = np.asarray(scores)
        self.chosen = chosen
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Plot the `validation_scores_` of a fitted market, or of a pipeline that ends in one."""
        market = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        check_is_fitted(market)
        if not len(getattr(market, "validation_scores_", [])):
            raise ValueError(
                f"estimator ({type(market).__name__}) has no validation_scores_; expected a market "
                "that was fitted with epochs='auto' and enough rows for a validation split."
            )
        score_name = "RMSE" if is_regressor(market) else cls.score_name
        display = cls(
            market.validation_scores_, chosen=market.epochs_, score_name=score_name, name=name
        )
        return display.plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        staged_y_prob: Iterable[ArrayLike],
        *,
        classes: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot from the probabilities after 0, 1, ... epochs.

        `classes` names their columns; by default, the sorted labels in `y_true`.
        """
        stages = (_check_predictions(y_true, y_prob, classes) for y_prob in staged_y_prob)
        scores = [compute_brier_scores(y_prob, labels).mean() for labels, y_prob in stages]
        return cls(scores, name=name).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. Keyword arguments go to matplotlib's `plot`."""
        ax = _ensure_axes(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        (self.line_,) = ax.plot(self.scores, **{"marker": ".", "label": self.name} | kwargs)
        if self.chosen is not None:
            style = {"markersize": 11, "fillstyle": "none", "color": self.line_.get_color()}
            label = f"Chosen: {self.chosen}"
            ax.plot(self.chosen, self.scores[self.chosen], "o", label=label, **style)
        ax.set(xlabel="Epochs", ylabel=f"Held-out {self.score_name}")
        ax.locator_params(axis="x", integer=True)
        _add_legend(ax, "best")
        return self


class ReliabilityDisplay:
    """A class's observed frequency against its predicted probability.

    Two classes give the curve of the second. With more, every row's probability of every class
    is pooled into one curve. `pos_label` selects one class instead.

    Parameters
    ----------
    prob_true : array-like of shape (n_bins,)
        The fraction of each bin's predictions whose class is the true one.
    prob_pred : array-like of shape (n_bins,)
        Each bin's mean prediction.
    counts : array-like of shape (n_bins,)
        The number of predictions in each bin. A marker's area grows with its logarithm.
    name : str, default=None
        The curve's label.

    Attributes
    ----------
    line_ : matplotlib Line2D
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, ReliabilityDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = ForestClassifier(random_state=0).fit(X[::2], y[::2])
    >>> display = ReliabilityDisplay.from_estimator(forest, X[1::2], y[1::2])
    >>> display.figure_.savefig("reliability.png")
    """

    def __init__(
        self,
        prob_true: ArrayLike,
        prob_pred: ArrayLike,
        counts: ArrayLike,
        *,
        name: str | None = None,
    ) -> None:
        self.prob_true = np.asarray(prob_true)
        self.prob_pred = np.asarray(prob_pred)
        self.counts = np.asarray(counts)
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, *, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Plot a fitted classifier's reliability. Keyword arguments go to `from_predictions`."""
        name = type(estimator).__name__ if name is None else name
        y_prob = estimator.predict_proba(X)
        return cls.from_predictions(y, y_prob, classes=estimator.classes_, name=name, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_prob: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        pos_label: Any = None,
        n_bins: int = 10,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot from a column of probabilities for each class, in `n_bins` bins of equal width.

        `classes` names the columns; by default, the sorted labels in `y_true`.
        """
        check_scalar(n_bins, "n_bins", Integral, min_val=1)
        classes = np.unique(y_true) if classes is None else np.asarray(classes)
        labels, probabilities = _check_predictions(y_true, y_prob, classes)
        is_true_class = labels[:, None] == np.arange(len(classes))
        if pos_label is not None or len(classes) == 2:
            column = 1 if pos_label is None else _find_class_columns(classes, [pos_label])[0]
            is_true_class = is_true_class[:, column]
            probabilities = probabilities[:, column]
        bin_indices = np.minimum(probabilities.ravel() * n_bins, n_bins - 1).astype(int)
        counts = np.bincount(bin_indices)
        is_nonempty = counts > 0
        counts = counts[is_nonempty]
        prob_true = np.bincount(bin_indices, is_true_class.ravel())[is_nonempty] / counts
        prob_pred = np.bincount(bin_indices, probabilities.ravel())[is_nonempty] / counts
        return cls(prob_true, prob_pred, counts, name=name).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. Keyword arguments go to matplotlib's `plot`."""
        ax = _ensure_axes(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        diagonal_label = "Perfectly reliable"
        if diagonal_label not in ax.get_legend_handles_labels()[1]:
            ax.plot([0, 1], [0, 1], "k:", linewidth=1, label=diagonal_label)
        (self.line_,) = ax.plot(self.prob_pred, self.prob_true, **{"label": self.name} | kwargs)
        areas = 8 * np.log1p(self.counts)
        ax.scatter(self.prob_pred, self.prob_true, areas, color=self.line_.get_color())
        ax.set(xlabel="Predicted probability", ylabel="Observed frequency", aspect="equal")
        _add_legend(ax, "lower right")
        return self


def _check_predictions(
    y_true: ArrayLike, y_prob: ArrayLike, classes: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column index of each row's true class, and the validated probabilities."""
    labels = column_or_1d(y_true)
    probabilities = check_array(y_prob, input_name="y_prob")
    check_consistent_length(labels, probabilities)
    classes = np.unique(labels) if classes is None else np.asarray(classes)
    if probabilities.shape[1] != len(classes):
        raise ValueError(
            f"y_prob has {probabilities.shape[1]} columns for {len(classes)} classes; "
            "pass the class of each column in classes."
        )
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError(
            "y_prob must contain probabilities from 0 to 1; "
            f"got values from {probabilities.min()} to {probabilities.max()}."
        )
    return _find_class_columns(classes, labels), probabilities


def _find_class_columns(classes: np.ndarray, labels: ArrayLike) -> np.ndarray:
    """Return each label's index in `classes`, which need not be sorted."""
    order = np.argsort(classes)
    return order[encode_labels(classes[order], labels)]


def _ensure_axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _add_legend(ax: Any, location: str) -> None:
    if ax.get_legend_handles_labels()[1]:
        for text in ax.legend(loc=location).get_texts():
            text.set_parse_math(False)  # Dollar signs in a name must not start mathtext.
