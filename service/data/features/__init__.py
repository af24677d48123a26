"""From a dataset's rows, or a request's instances, to the numbers that a model reads."""
