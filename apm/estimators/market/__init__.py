"""`MarketClassifier` and its components."""
