"""Learning on the workers of a Dask cluster. It needs the `dask` extra."""
