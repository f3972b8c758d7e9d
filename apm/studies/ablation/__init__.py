"""The effect of each reconstructed setting on the gaps to the published numbers."""
