"""A study that the config defines under `studies`, with the outputs of a benchmark paper."""
