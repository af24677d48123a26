"""Solvers that climb the dual objective."""
