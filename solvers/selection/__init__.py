"""Choosing lambda: along a path by held-out rows, or to meet a constraint."""
