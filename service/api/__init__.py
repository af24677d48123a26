"""HTTP: thin routes, one file for each resource."""
