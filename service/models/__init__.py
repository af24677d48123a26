"""Trained models, and what can be asked of them. Nothing here knows of HTTP or SQL."""
