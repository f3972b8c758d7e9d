"""An additive model, a small network, boosted trees and a Gaussian process, on NumPy arrays."""
