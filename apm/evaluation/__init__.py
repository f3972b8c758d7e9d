"""What one run does: splitters, methods and metrics."""
