"""`WeightedVoteClassifier` and its parts."""
