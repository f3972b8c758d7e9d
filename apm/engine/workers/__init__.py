"""The processes that isolate runs from the driver and from each other."""
