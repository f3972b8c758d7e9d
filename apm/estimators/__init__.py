"""The scikit-learn interface. Input is validated at this layer, not in the kernels."""
