"""A network of rectified linear units."""
