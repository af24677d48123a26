"""`auto`: the one family that knows of the others."""
