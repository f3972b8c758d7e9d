"""The evaluation of one data set: its scores, a verdict in prose, and the page."""
