"""The automatic markets and their parts."""
