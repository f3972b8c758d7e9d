"""The paper's experiments, and the subset of them that needs no download."""
