"""A network with two hidden ReLU layers, trained by AdamW with weight averaging."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from apm.learners.dense import LANES, Dense
from apm.learners.folds import FoldData
from apm.learners.moving_average import update_average
from apm.learners.stopping import TrainingSteps, train_with_early_stopping

_HIDDEN_LAYER_SIZES = (LANES, LANES)
_LEARNING_RATE = 0.007
_WEIGHT_DECAY = 0.1
_GROUP_LASSO_PENALTY = 1.0  # on each input's weights, so that uninformative columns get zeros
_FIRST_MOMENT_DECAY = 0.9
_SECOND_MOMENT_DECAY = 0.99
_AVERAGING_DECAY = 0.99
_TARGET_BATCHES_PER_EPOCH = 40
_MIN_BATCH_SIZE = 32
_MAX_BATCH_SIZE = 256
_MIN_BATCHES_PER_STEP = 10
_MAX_BATCHES_PER_STEP = 400
_MAX_STEPS = 40
_N_ITER_NO_CHANGE = 3

Layer = tuple[np.ndarray, np.ndarray]  # weights[input, output] and bias


class Networks(NamedTuple):
    """One network per fold. Their outputs are averaged."""

    folds: list[list[Dense]]

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        fold_outputs = (_predict_outputs(layers, X) for layers in self.folds)
        return reduce(np.add, fold_outputs) / len(self.folds)


def fit_networks(folds: Sequence[FoldData], n_jobs: int | None) -> tuple[Networks, np.ndarray]:
    """Return the folds' networks, and the outputs of the validation rows."""
    steps = [_iter_training_steps(fold) for fold in folds]
    models, outputs = train_with_early_stopping(folds, steps, _N_ITER_NO_CHANGE, n_jobs)
    return Networks(models), outputs


def _predict_outputs(layers: Sequence[Dense], X: np.ndarray) -> np.ndarray:
    for layer in layers[:-1]:
        X = layer(X)
        np.maximum(X, 0, out=X)
    return layers[-1](X).T


def _iter_training_steps(fold: FoldData) -> TrainingSteps[list[Dense]]:
    """Yield the averaged network after each step, which is one epoch within the batch limits."""
    train_indices = fold.train_indices
    sizes = [fold.X.shape[1], *_HIDDEN_LAYER_SIZES, len(fold.targets)]
    parameter_count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    state = np.zeros((5, parameter_count), np.float32)
    parameters, gradient, first_moment, second_moment, average = state
    layers = _split_into_layers(parameters, sizes)
    layer_gradients = _split_into_layers(gradient, sizes)
    for weights, _ in layers[:-1]:
        weights[:] = fold.rng.normal(scale=len(weights) ** -0.5, size=weights.shape)
    output_weights, output_bias = layers[-1]
    output_weights[:] = fold.rng.normal(scale=0.01, size=output_weights.shape)
    prior_outputs = fold.loss.compute_prior(
        fold.targets[:, train_indices], fold.weights[train_indices]
    )
    output_bias[:] = prior_outputs[:, 0]

    batch_size = len(train_indices) // _TARGET_BATCHES_PER_EPOCH
    batch_size = min(max(batch_size, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
    batch_count = math.ceil(len(train_indices) / batch_size)
    batch_count = min(max(batch_count, _MIN_BATCHES_PER_STEP), _MAX_BATCHES_PER_STEP)
    X_validation = fold.X[fold.validation_indices]
    update_count = 0
    for _ in range(_MAX_STEPS):
        for rows in np.resize(fold.rng.permutation(train_indices), (batch_count, batch_size)):
            update_count += 1
            _compute_gradients(layers, fold, rows, layer_gradients)
            gradient += 1e-12  # A dead unit's moments would decay to slow, subnormal numbers.
            update_average(first_moment, gradient, _FIRST_MOMENT_DECAY, update_count)
            update_average(second_moment, gradient * gradient, _SECOND_MOMENT_DECAY, update_count)
            adam_direction = first_moment / (np.sqrt(second_moment) + 1e-6)
            parameters -= _LEARNING_RATE * (adam_direction + _WEIGHT_DECAY * parameters)
            _shrink_rows(layers[0][0], _GROUP_LASSO_PENALTY * _LEARNING_RATE)
            update_average(average, parameters, _AVERAGING_DECAY, update_count)
        model = [Dense.from_parameters(*layer) for layer in _split_into_layers(average, sizes)]
        yield model, _predict_outputs(model, X_validation)


def _shrink_rows(weights: np.ndarray, threshold: float) -> None:
    """Reduce each row's Euclidean norm by `threshold`, to no less than zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", weights, weights)) + 1e-9
    weights *= np.maximum(1 - threshold / norms, 0)[:, None]


def _split_into_layers(parameters: np.ndarray, sizes: Sequence[int]) -> list[Layer]:
    """Return each layer's weights and bias as views of the flat array `parameters`."""
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)])
    parts = zip(np.split(parameters, ends[:-1]), sizes[1:], strict=True)
    return [(part[:-width].reshape(-1, width), part[-width:]) for part, width in parts]


def _compute_gradients(
    layers: list[Layer],
    fold: FoldData,
    rows: np.ndarray,
    layer_gradients: list[Layer],
) -> None:
    """Write the gradient of the summed loss of `rows` to `layer_gradients`, by backpropagation."""
    inputs = [fold.X[rows]]
    for weights, bias in layers[:-1]:
        inputs.append(np.maximum(inputs[-1] @ weights + bias, 0))
    outputs = layers[-1][0].T @ inputs[-1].T + layers[-1][1][:, None]
    errors = ((fold.loss.compute_means(outputs) - fold.targets[:, rows]) * fold.weights[rows]).T
    for depth in reversed(range(len(layers))):
        np.matmul(inputs[depth].T, errors, out=layer_gradients[depth][0])
        errors.sum(axis=0, out=layer_gradients[depth][1])
        if depth:
            errors = np.dot(errors, layers[depth][0].T) * (inputs[depth] > 0)
