"""Data sources, and the Table that each of them is read into."""
