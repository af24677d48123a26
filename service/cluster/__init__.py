"""One fit on a Dask cluster. Only `connection.py` may be imported without the extra `cluster`."""
