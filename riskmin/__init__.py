"""The `riskmin` command and the Python client."""
