"""Scheduling runs on a Dask cluster."""
