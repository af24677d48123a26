"""Finding the files of a dataset in a folder."""
