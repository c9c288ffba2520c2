"""Fits a learner to a table in partitions, on this machine or on a Dask cluster."""
