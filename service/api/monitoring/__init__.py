"""What the log of an alias shows: by period on its route, and for recent windows to Prometheus."""
