"""Plots and column importances of fitted classifiers."""
