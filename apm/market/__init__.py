"""Participants, betting, equilibrium prices and training, on NumPy arrays."""
