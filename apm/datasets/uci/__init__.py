"""Data sets that are downloaded in the format of the UCI repository."""
