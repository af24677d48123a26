"""Text columns, as word n-grams."""
