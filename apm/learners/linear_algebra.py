"""Positive definite systems. On small ones, `scipy.linalg` spends most time outside LAPACK."""

import numpy as np
from scipy.linalg import lapack


def solve_positive_definite(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return `matrix^-1 @ targets` in double precision. `matrix` is overwritten."""
    _, solution, status = lapack.dposv(matrix.T, targets, lower=True, overwrite_a=True)
    _check_status(status)
    return solution


def invert_positive_definite(
    matrix: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `matrix^-1` and `matrix^-1 @ targets` in single precision. `matrix` is overwritten.

    The product of the inverse and `targets` would be far less accurate than this solution.
    """
    factor, status = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
    _check_status(status)
    solution, _ = lapack.spotrs(factor, targets, lower=True)
    lower_triangle, _ = lapack.spotri(factor, lower=True, overwrite_c=True)
    inverse = lower_triangle + lower_triangle.T
    inverse[np.diag_indices(len(inverse))] /= 2
    return inverse, solution


def _check_status(status: int) -> None:
    if status:
        raise np.linalg.LinAlgError(f"The matrix is not positive definite; LAPACK gave {status}.")
