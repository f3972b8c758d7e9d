"""Binning of each column, so that splits are searched in a histogram."""

import math
from typing import NamedTuple

import numpy as np

MAX_BINS = 256
_SAMPLE_ROW_COUNT = 50_000


class Bins(NamedTuple):
    """A value exceeds `edges[feature, b]` if and only if its code exceeds `b`."""

    codes: np.ndarray  # (features, rows)
    edges: np.ndarray  # (features, MAX_BINS): infinite for the last bin and beyond
    n_bins: np.ndarray  # (features,)


def bin_columns(columns: np.ndarray) -> Bins:
    """Bin `columns[feature, row]`, whose rows are in random order and have no missing values."""
    max_bin_count = min(MAX_BINS, math.ceil(2.5 * math.sqrt(columns.shape[1])))
    codes = np.empty(columns.shape, np.uint8)
    edges = np.full((len(columns), MAX_BINS), np.inf, np.float32)
    for column, column_codes, column_edges in zip(columns, codes, edges, strict=True):
        values, counts = np.unique(column[:_SAMPLE_ROW_COUNT], return_counts=True)
        cut_indices = np.arange(len(values) - 1)
        if len(values) > max_bin_count:
            # Weighting by the square root of the counts gives a frequent value few of the bins.
            cumulative_mass = np.sqrt(counts).cumsum()
            quantiles = np.arange(1, max_bin_count) * cumulative_mass[-1] / max_bin_count
            cut_indices = np.unique(np.searchsorted(cumulative_mass[:-2], quantiles))
        lower_values = values[cut_indices]
        upper_values = values[cut_indices + 1]
        midpoints = lower_values / 2 + upper_values / 2
        edge_count = len(cut_indices)
        column_edges[:edge_count] = np.where(midpoints < upper_values, midpoints, lower_values)
        column_codes[:] = np.searchsorted(column_edges[:edge_count], column)
    return Bins(codes, edges, np.isfinite(edges).sum(axis=1) + 1)
