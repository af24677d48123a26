"""One fit on a Dask cluster. Only `connection.py` can be imported without the extra `cluster`."""
