"""Solvers that step after every row, or every few."""
