"""Building trees, routing rows to leaves, and converting scikit-learn's forests."""
