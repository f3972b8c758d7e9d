"""Losses of predicted probabilities, used for model selection and for evaluation."""

import numpy as np

MIN_PROBABILITY = 1e-4  # Log loss clips at this value, so that one zero cannot dominate it.


def compute_brier_scores(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's squared error, summed over classes. `labels` are column indices."""
    residuals = np.array(probabilities, np.float64)
    residuals[np.arange(len(residuals)), labels] -= 1.0
    return np.einsum("ij,ij->i", residuals, residuals)


def compute_clipped_log_losses(
    probabilities: np.ndarray, labels: np.ndarray, clip: float = MIN_PROBABILITY
) -> np.ndarray:
    """Return minus the log of each row's probability of its label, which is at least `clip`."""
    return -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], clip))
