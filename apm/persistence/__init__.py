"""Model files: the codec, the tag registry, validation and migrations."""
