"""A dense layer for prediction. Unlike BLAS, its result does not depend on the batch."""

import math
from typing import NamedTuple, Self

import numpy as np

from apm.native.compilation import kernel
from apm.native.simd import broadcast_scalar, load_vector, store_vector

LANES = 64


class Dense(NamedTuple):
    weights: np.ndarray  # (inputs, outputs): float32, padded to whole blocks of `LANES` outputs
    bias: np.ndarray  # (outputs,): not padded

    @classmethod
    def from_parameters(cls, weights: np.ndarray, bias: np.ndarray) -> Self:
        padded_weights = np.zeros((len(weights), math.ceil(len(bias) / LANES) * LANES), np.float32)
        padded_weights[:, : len(bias)] = weights
        return cls(padded_weights, bias.astype(np.float32))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return `outputs[row, output]` for float32 rows."""
        if X.shape[1] != len(self.weights):
            raise ValueError(
                f"X has {X.shape[1]} features, but the layer expects {len(self.weights)}."
            )
        products = np.empty((len(X), self.weights.shape[1]), np.float32)
        _multiply_matrices(np.ascontiguousarray(X), self.weights, products)
        return products[:, : len(self.bias)] + self.bias


@kernel
def _multiply_matrices(X: np.ndarray, weights: np.ndarray, products: np.ndarray) -> None:
    """Write `X @ weights` to `products`.

    Shapes: `X` (rows, inputs), `weights` (inputs, width), `products` (rows, width), where the
    width is a multiple of `LANES`.
    """
    width = weights.shape[1]
    for first_output in range(0, width, LANES):
        for row in range(len(X)):
            sums = broadcast_scalar(np.float32(0), LANES)
            for i in range(X.shape[1]):
                sums += broadcast_scalar(X[row, i], LANES) * load_vector(
                    weights, i * width + first_output, LANES
                )
            store_vector(products, row * width + first_output, sums)
