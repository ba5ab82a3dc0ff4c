"""Many catalogs searched as one, here or on a Dask cluster."""
