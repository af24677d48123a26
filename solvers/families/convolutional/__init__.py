"""Convolutional networks. PyTorch trains them, and only `training.py` and the files it imports need it."""

import os

# By default PyTorch's threads spin for milliseconds as they wait. On shared cores, that is 100 times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
