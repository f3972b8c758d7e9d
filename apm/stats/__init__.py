"""Confidence intervals and significance tests on frames of scores."""
