"""The `apm` command."""
