"""Solvers that look at every row before each step."""
