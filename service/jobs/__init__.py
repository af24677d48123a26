"""Running jobs of every kind. `attempt.py` lists the kinds."""
