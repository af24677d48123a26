"""The feature matrix, dense or sparse, and what is computed from it alone."""
