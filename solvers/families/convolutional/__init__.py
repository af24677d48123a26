"""Convolutional networks. PyTorch trains them, and only `training.py` and the files it imports need it."""
