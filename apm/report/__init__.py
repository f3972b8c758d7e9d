"""The plotting and rendering that all studies share."""
