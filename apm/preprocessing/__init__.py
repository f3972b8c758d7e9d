"""Encoders from a table's columns to float32 arrays, and duplicate detection."""
