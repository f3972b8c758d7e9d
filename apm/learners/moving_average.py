"""The moving average of Adam, which the network and the Gaussian process use."""

import numpy as np


def update_average(average: np.ndarray, value: np.ndarray, decay: float, update_count: int) -> None:
    """Add `value` to a bias-corrected exponential moving average, in place."""
    average += (value - average) * ((1 - decay) / (1 - decay**update_count))
