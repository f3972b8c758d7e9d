"""Experiments that the report runs itself: the paper's Figures 2 and 3, and the tutorial."""
