"""Gaussian process regression, with a learned length scale for each feature."""
