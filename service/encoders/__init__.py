"""Pretrained networks that turn a text or a picture into a row of features."""
