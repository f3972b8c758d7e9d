"""The comparison of the markets with other classifiers."""
