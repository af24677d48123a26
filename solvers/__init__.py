"""Numerics only: arrays in, a fit out."""
